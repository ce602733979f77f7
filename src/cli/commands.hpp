#pragma once

// The command line. arguments.cpp parses it into Arguments and calls one of the commands below, most of which have a
// file of their name. Each takes its arguments as typed and returns the exit status. What several share is in
// common.hpp.

#include <string>
#include <vector>

namespace culprit::cli {

inline constexpr int failed_around_program = 125;
inline constexpr int failed = 2;

struct Arguments {
  std::string json, html;
  std::vector<std::string> command;  ///< After "--".
  std::vector<std::string> words;    ///< The positional arguments before it.
  bool keeps_command = false;        ///< Passwords and tokens in it are not masked.

  std::string output;
  std::string sampler = "auto";
  std::string delay;
  std::string duration;
  std::string max_size;

  std::string fail_above;
  std::size_t partitions = 0;
  std::string memory_limit;
  bool is_distributed = false;

  std::string methodology = "auto";
  std::vector<std::string> requirements, knowledge, patterns;
  int max_runs = 0;
  std::string parameter, serial, views;
  bool only_plans = false;
  bool is_interactive = false;
  bool is_fresh = false;

  std::vector<std::string> hypotheses, suspects;
  bool verifies = false;
  bool tries = false;
  std::string max_overhead;

  std::string states, variable;
  std::vector<std::string> locations;
  bool is_joint = false;
  std::vector<std::pair<std::string, std::string>> transforms;  ///< In the order given.
  int repeats = 0;
  std::vector<std::string> parameters, predictions;
  std::string from;
  std::string before, after, fail_slower;

  int process = 0;
  bool may_probe = false;
  std::vector<std::string> clients;
  std::string progress, latency, interval, only, stream_descriptors;
  bool streams = false;
  std::vector<std::string> metrics, actions, bounds, knobs;
  std::string when, hold, cooldown, window, policy, maximize, minimize;
  int times = 0;
  bool is_dry = false;

  std::vector<std::string> line;  ///< All of them, as typed.
  std::string retried;            ///< The hypothesis that this tries again.

  std::string format;
  std::string kind, matching, since;
  std::string older_than;
  int kept_runs = -1;  ///< Negative unless --keep is given.
  std::string mpi_compiler;
};

int diagnose(const Arguments& arguments);
int record(const Arguments& arguments);
int model(const Arguments& arguments);
int scale(const Arguments& arguments);
int compare(const Arguments& arguments);
int watch(const Arguments& arguments);
int steer(const Arguments& arguments);
int explain(const Arguments& arguments);
int export_trace(const Arguments& arguments);
int runs(const Arguments& arguments);
int doctor(const Arguments& arguments);

/// Parses the command line, runs the command, and turns any failure into one message.
int run(std::vector<std::string> words, const std::string& retried = "");

}  // namespace culprit::cli
