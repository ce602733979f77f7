#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/exchange.hpp"
#include "base/files.hpp"
#include "diagnosis/diagnosis.hpp"
#include "formats/export/writers.hpp"
#include "solver/knowledge.hpp"
#include "wire/plan.hpp"

namespace culprit::solver {

struct Request {
  /// If given, it is run once and recorded into `recording`. Otherwise `recording` already holds a run.
  std::vector<std::string> command;
  wire::Plan plan;
  Path recording;
  std::size_t partitions = 0;  ///< 0 chooses by the size of the trace.
  std::vector<Path> knowledge = knowledge_files();
  /// Told the name of each transformation as it starts.
  std::function<void(const std::string&)> progress;
  std::vector<Path> more_traces;  ///< After `recording`, where each rank has a file.
  Exchange* job = nullptr;        ///< If the work is spread over processes. Only the first gets a diagnosis.
  /// Given the trace and its waits at the end.
  std::function<void(const formats::exports::Subject&)> export_to;
};

/// Posts the goal of explaining the run's time, and carries out the transformations that the rules ask for until the
/// goal is achieved.
diagnosis::Diagnosis diagnose(const Request& request);

}  // namespace culprit::solver
