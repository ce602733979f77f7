#pragma once

#include <map>
#include <memory>
#include <string>

#include "analysis/causes/explain.hpp"
#include "analysis/predict/predict.hpp"
#include "diagnosis/diagnosis.hpp"

namespace culprit::analysis {

/// Numbers for the rules, by the names of their slots in knowledge/vocabulary.clp.
using Measures = std::map<std::string, double>;

/// One possible fix, with its evidence. Whether it is a finding, and of which kind, is for the rules to say.
struct Candidate {
  std::string shape;  ///< One of those in knowledge/vocabulary.clp.
  StackId symptom;
  StackId cause;
  ObjectId object;
  std::vector<LocationId> locations;
  std::vector<LocationId> waiters;
  std::vector<Cause> breakdown;
  Ns from = 0;
  Ns to = 0;
  Ns lost = 0;
  Prediction prediction;
  std::string phase;  ///< That the program was mostly in, if it names its phases.
  Measures measures;
  Fix fix;
  std::map<std::string, std::string> words;  ///< More for the rules.
  Profile late_path, early_path;             ///< What the latecomers and the waiters did before the waits.
};

/// A location that was waiting when it was killed, or when the recording ended.
struct Stuck {
  LocationId location;
  StackId stack;
  ObjectId object;
  std::vector<LocationId> on;  ///< The holders, the thread that it joins, or those that have yet to arrive or send.
  StackId taken_at;            ///< Where the first holder took the lock.
  Ns since = 0;
  Ns until = 0;
  bool is_hung = false;  ///< Nothing was going to end the wait.
  bool in_cycle = false;
};

/// Threads that a library keeps for itself.
struct LibraryPool {
  std::string library;
  int threads = 0;
  int callers = 0;  ///< Other threads that spend time in it.
};

/// Candidates, by index, that gain more together than apart.
struct FixSet {
  std::vector<std::size_t> members;
  Ns gain = 0;
};

/// Waiting, by the function that causes it and by how.
struct Loss {
  StackId stack;
  const char* kind;  ///< "lock_contention", "serial_section" or "load_imbalance".
  Ns time = 0;
};

/// Wall time in which a core that the program could have used was not doing its work.
struct Waste {
  std::string state;  ///< What the workers were doing: one of those in knowledge/account.clp.
  Ns time = 0;
  StackId stack;  ///< Where most of it was, if that is known.
  std::vector<LocationId> locations;
};

/// Those with more than a trifle of the whole, in order of id.
std::vector<LocationId> notable(const std::map<LocationId, Ns>& times);

/// What the slowest requests spend a share of their time on: a call, or with no stack their own work.
struct SlowPart {
  StackId stack;
  ObjectId object;
  LocationId peer;  ///< Who holds the lock, or ends the wait.
  StackId doing;    ///< What that one is in meanwhile, or else the caller itself.
  double share = 0;
};

struct Sketch;

struct Analysis {
  std::vector<Candidate> candidates;
  std::vector<Candidate> spares;  ///< Fixes that can only be of use together.
  std::vector<FixSet> fix_sets;   ///< Left for the solver to find.
  std::vector<Loss> losses;
  Table<LocationId, Profile> profiles;
  std::vector<CallTotal> calls;
  Measures measures;  ///< Of the whole run.
  StackId spin_site;
  StackId unknown_site;  ///< Of the calls that may be waits for all that the trace says.
  std::vector<Stuck> stuck;
  std::vector<SlowPart> slow_parts;  ///< Largest first.
  std::vector<LibraryPool> pools;
  std::vector<Waste> waste;  ///< Largest first.
  std::vector<diagnosis::CoreTime> core_time;
  std::vector<diagnosis::Device> devices;
  std::optional<diagnosis::Steps> steps;
  std::optional<diagnosis::Table> time_by_location;  ///< For a trace with no dependencies.

  diagnosis::Efficiencies efficiency;
  std::vector<diagnosis::Episode> phases, states;
  std::vector<diagnosis::Region> regions;
  std::vector<diagnosis::Wait> waits;
  std::vector<diagnosis::Share> blame;
  std::vector<diagnosis::Share> critical_path;
  std::vector<diagnosis::Effect> effects;

  std::vector<diagnosis::LocationTimes> locations;
  Table<LocationId, Column<trace::StatedWait>> wait_lists;  ///< Empty unless they were asked for.
  std::vector<trace::Total> totals;                         ///< With those.

  std::shared_ptr<const Sketch> sketch;  ///< Null unless it was asked for.
  std::shared_ptr<const Model> model;    ///< For asking about several fixes together. It refers to the trace.
};

/// What if the work in each of these functions, by their names, took that share of its time, as it does alone? Adds
/// that candidate, and lets the others allow for it.
void add_inflation(const Trace& trace, const Table<LocationId, Profile>& profiles, const Model& model,
                   const std::map<std::string, double>& shares_left, std::vector<Candidate>& candidates);

/// What if the work in a function, and in all that it calls, took `factor` of its time?
Candidate speed_up(const Trace& trace, const Table<LocationId, Profile>& profiles, const Model& model,
                   std::string_view function, double factor);

}  // namespace culprit::analysis
