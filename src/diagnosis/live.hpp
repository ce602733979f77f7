#pragma once

// What watching and steering give, as plain data. Times are seconds from the start of watching.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace culprit::diagnosis {

/// A process that is watched.
struct Member {
  std::string host, name;
  int process = 0;
  int rank = -1;
  std::vector<int> threads;
};

/// Where thread time has gone lately.
struct Resource {
  std::string activity, function, object;
  double seconds = 0;
};

struct ProbeCost {
  std::string name;
  std::string state;  ///< "in", "rationed" or "sampled".
  double calls = 0;
  double predicted_ns = 0;            ///< For each call.
  std::optional<double> measured_ns;  ///< The same, once enough samples have fallen in it.
};

struct Series {
  std::string name;
  std::optional<double> mean;
  std::vector<std::optional<double>> values;
};

struct Watched {
  std::vector<std::string> command;
  std::vector<Member> members;
  double wall_s = 0;
  std::optional<int> exit_status;  ///< If the program has ended, and this is known.
  std::string death;               ///< How the program died, in a sentence or two. Empty if it did not.
  bool has_ended = false;
  std::vector<double> times_s;  ///< At which the series' intervals end.
  std::vector<Series> metrics;
  std::vector<Resource> resources;  ///< Largest first.
  std::vector<ProbeCost> probes;
  double overhead = 0;
  std::vector<std::string> warnings;
};

struct Shift {
  std::string metric;
  std::optional<double> before, after;
};

/// One action that was taken, or in a dry run would have been.
struct Deed {
  double time_s = 0;
  std::string rule, action;
  std::string old_value, new_value;       ///< Empty if it has none.
  std::vector<std::string> by_process;    ///< "rank 1: 3 -> 4", where the processes differ.
  std::optional<std::int64_t> iteration;  ///< At whose safe point it lands.
  bool is_pending = false;                ///< It had yet to reach that when Culprit stopped waiting.
  bool is_dry = false;
  std::string failure;
  std::vector<Shift> effects;
};

/// The end of one search for the best setting.
struct Tuning {
  double time_s = 0;
  std::vector<std::pair<std::string, double>> setting;
  std::optional<double> before, best;
  int trials = 0;
  bool is_finished = false;
};

struct Steered {
  Watched watched;
  std::vector<Deed> deeds;
  std::string objective;
  std::vector<Tuning> tunings;
};

}  // namespace culprit::diagnosis
