#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "diagnosis/diagnosis.hpp"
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
};

/// Posts the goal of explaining the run's time, and carries out the transformations that the rules ask for until the
/// goal is achieved.
diagnosis::Diagnosis diagnose(const Request& request);

}  // namespace culprit::solver
