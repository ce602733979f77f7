#pragma once

// The JSON of every command. The files in schema/ describe it, and the tests refuse a field that they lack.

#include <string>
#include <vector>

#include "diagnosis/behaviour.hpp"
#include "diagnosis/diagnosis.hpp"
#include "diagnosis/scaling.hpp"
#include "store/store.hpp"

namespace culprit::report {

struct Exported {
  std::string format, path;
  std::vector<std::string> warnings;
};

struct Check {
  std::string name;
  std::string status;  ///< ok, limited or failed.
  std::string detail;
};

struct Recorded {
  std::string id;
  std::string recording;
  double wall_s = 0;
  bool complete = false;
  std::optional<int> exit_status;
  std::uint64_t bytes = 0;
  std::vector<std::string> warnings;
};

std::string to_json(const diagnosis::Diagnosis& diagnosis);
/// For --plan.
std::string to_json(const diagnosis::Search& search);
std::string to_json(const diagnosis::Behaviour& behaviour);
std::string to_json(const diagnosis::Scaling& scaling);
std::string to_json(const diagnosis::Comparison& comparison);
std::string to_json(const std::vector<store::StoredClaim>& claims);
std::string to_json(const Recorded& recorded);
std::string to_json(const Exported& exported);
std::string to_json(const std::vector<store::StoredRun>& runs, const std::vector<store::Note>& notes);
std::string to_json(const std::vector<Check>& checks);

}  // namespace culprit::report
