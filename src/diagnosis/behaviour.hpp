#pragma once

// A model of how a program, or anything else, goes from state to state. Times are seconds.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace culprit::diagnosis {

struct State {
  std::string name;
  std::int64_t visits = 0;
  double occupancy = 0;   ///< The share of the time that was spent in it.
  double stationary = 0;  ///< The share that the model gives it in the long run.
  double mean_holding_s = 0;
  double deviation_s = 0;
  std::vector<double> deciles_s;  ///< From the shortest holding time to the longest.
  std::string distribution;       ///< "constant", "exponential", "gamma", "lognormal", "uniform" or "empirical".
};

struct Transition {
  std::size_t from = 0;
  std::size_t to = 0;
  std::int64_t count = 0;
  double probability = 0;
};

struct Chain {
  std::vector<State> states;  ///< Largest occupancy first.
  std::vector<Transition> transitions;
  /// The chance of as much dependence on the state before, if there were none. Empty if that cannot be tested.
  std::optional<double> memoryless_p;
  double occupancy_error = 0;  ///< The share of the time that the model puts in other states than the data do.
  bool fits = true;
};

struct Phase {
  double from_s = 0;
  double to_s = 0;
  Chain chain;
};

/// A leaf of a decision tree.
struct Predictor {
  std::string target;  ///< "next_state" or "long_wait".
  std::string state;
  std::vector<std::string> conditions;
  std::string outcome;
  double probability = 0;
  double usual = 0;  ///< The same, without the conditions.
  std::int64_t cases = 0;
};

/// Whether several runs could come from one model.
struct Kinship {
  double p = 1;
  bool belong_together = true;
  std::string outlier;  ///< The run that differs most.
};

/// One sequence as a picture. States are indices into the chain's, and -1 is none.
struct Strip {
  std::string name;
  std::vector<int> by_time;   ///< The state with most of each equal interval.
  std::vector<int> by_event;  ///< The first visits.
};

struct Band {
  double hertz = 0;
  double power = 0;  ///< As a share of that in the strongest band.
};

/// A sequence, visit by visit, for a page that transforms it further.
struct Track {
  std::string name;
  std::vector<std::int64_t> times_ns;  ///< When each visit begins, and then when the last ends.
  std::vector<int> states;             ///< Indices into the chain's.
};

struct Behaviour {
  std::vector<std::string> inputs;
  std::string kind;  ///< What its states are.
  std::vector<std::string> transforms;
  std::size_t sequences = 0;
  double from_s = 0;
  double to_s = 0;
  Chain chain;
  std::optional<double> period_s;
  std::optional<Kinship> kinship;
  std::vector<Phase> phases;  ///< None if it is steady.
  std::vector<Predictor> predictors;
  std::vector<Strip> strips;
  std::vector<Band> spectrum;
  std::vector<std::string> warnings;

  std::vector<Track> tracks;  ///< Empty unless they were asked for. Of a long run, only some.
  bool has_all_tracks = true;
  bool is_joint = false;
  /// The command that makes this model again, in the parts before and after where more transforms would go.
  std::vector<std::string> options, operands;
};

}  // namespace culprit::diagnosis
