#pragma once

// Questions that take several runs, or another view of one: Chitra's models (model.cpp), scaling over a Sweep of
// parameters (sweep.cpp), and its strong hypothesis, that one command is faster than another (compare.cpp). The solver
// gets the runs, and models/ has the statistics.

#include "diagnosis/behaviour.hpp"
#include "diagnosis/scaling.hpp"
#include "solver/solver.hpp"

namespace culprit::studies {

/// Told what is about to run, or with "" that nothing is.
using Announce = std::function<void(const std::string&)>;

struct Modelling {
  std::string states;  ///< Empty for those that suit the trace.
  std::string variable;
  std::vector<std::string> locations;  ///< By name or number. Empty for all that work.
  bool is_joint = false;
  std::vector<std::pair<std::string, std::string>> transforms;  ///< Each option and its value, in order.
  bool keeps_tracks = false;
};

/// Each request is a table of states, a trace or a command. `exit_status` gets that of a command that fails.
diagnosis::Behaviour model_behaviour(const std::vector<solver::Request>& inputs, const Modelling& modelling,
                                     int& exit_status);

struct Sweep {
  std::vector<std::pair<std::string, std::vector<std::string>>> parameters;
  int repeats = 3;
  std::vector<std::string> predictions;  ///< As "NAME=V,NAME=V".
  bool draws_curves = false;
};

diagnosis::Scaling run_sweep(const solver::Request& request, const Sweep& sweep, const Announce& announce);
diagnosis::Scaling study_file(const Path& path, const Sweep& sweep);

struct Budget {
  int runs = 0;  ///< 0 for the usual.
  Ns time = 0;
  std::optional<double> slower;  ///< The limit of a gate, which the interval should decide too.
};

/// Both are commands, or both are traces.
diagnosis::Comparison compare(const solver::Request& before, const solver::Request& after, const Budget& budget,
                              const Announce& announce);

}  // namespace culprit::studies
