#pragma once

// From a Request to a diagnosis. The rules in knowledge/ say which goal to pursue and how, and engine/ carries their
// choices out by calling transformations, which add to a Workspace. workspace.hpp lists them all, so read that next.
// experiments/ gets and analyses runs, conclude.cpp makes findings of them, and keeping/ stores the result. The other
// folders each hold the transformations of one kind of search.

#include <functional>
#include <string>
#include <vector>

#include "base/exchange.hpp"
#include "base/files.hpp"
#include "diagnosis/diagnosis.hpp"
#include "findings/knowledge.hpp"
#include "formats/export/writers.hpp"
#include "wire/plan.hpp"

namespace culprit::solver {

/// How to go about it. Any names must be known to the rules.
struct SearchOptions {
  std::string methodology = "auto";
  std::vector<std::string> requirements;
  std::vector<Path> knowledge;  ///< The user's own.
  int max_runs = 0;             ///< 0 allows one, or as many as the parameter and the serial command need.
  std::string parameter;        ///< With its values, in the command as {NAME} or else in the environment.
  std::vector<std::string> values;
  std::vector<std::string> serial_command;
  Path views;
  bool only_plans = false;
  bool is_interactive = false;
  bool may_reuse = true;
  bool runs_scripts = true;
  std::vector<std::string> hypotheses;  ///< The user's own, as expressions.
  bool verifies = false;
  bool tries = false;                 ///< The remedies that need no rebuild.
  std::vector<std::string> suspects;  ///< Functions to verify besides the findings.
  std::optional<double> max_overhead;
  std::string progress;              ///< A function, each call of which is a unit of work.
  std::string latency;               ///< A function, each call of which is timed.
  std::vector<std::string> clients;  ///< The names of processes that only make the load.
  bool may_probe = false;  ///< Whether an attached program may be patched in functions that the user did not name.
  bool lists_waits = false;
  double page_share = 0;  ///< Above 0, the diagnosis has a picture that suits this share of a visual report.
  std::vector<std::string> variables;  ///< To be sampled.
  std::vector<std::string> patterns;   ///< In place of recognising them, outermost first. "none" ends the list.
};

struct Request {
  /// If given, it is run and recorded into `recording`, or into the store if that is empty. Otherwise `recording`
  /// already holds a run.
  std::vector<std::string> command;
  wire::Plan plan;
  Path recording;
  std::size_t partitions = 0;  ///< 0 chooses by the size of the trace.
  std::vector<Path> knowledge = findings::knowledge_files();
  std::vector<Path> more_traces;  ///< After `recording`, where each rank has a file.
  Exchange* job = nullptr;        ///< If the work is spread over processes. Only the first gets a diagnosis.
  /// Given the trace and its waits at the end.
  std::function<void(const formats::exports::Subject&)> export_to;
  SearchOptions search;
  Path store;                                                    ///< Where the search is kept, if anywhere.
  std::string run_id;                                            ///< Of `recording` in it, if known.
  std::vector<std::pair<std::string, std::string>> environment;  ///< To add for the program.
  pid_t process = 0;  ///< If given, it is attached to, and recorded as a command would be.
};

/// Posts the goal of diagnosing the run, and pursues it as the rules say.
diagnosis::Diagnosis diagnose(const Request& request);

/// What a plan measures, in words.
std::string describe(const wire::Plan& plan);

}  // namespace culprit::solver
