#pragma once

// Remedies are fixes that need no rebuild. The rules in knowledge/remedies.clp choose them, from the findings and from
// the settings that the command has (here). trials.cpp runs them in turn with the original, and outputs.hpp checks that
// the result is the same.

#include <string>
#include <vector>

#include "record/child.hpp"

namespace culprit::solver {

/// An option with its value, as in "-j 4", "-j4" or "--jobs=4", or a variable that is set in the command.
struct CommandSetting {
  std::string name, value;
  std::size_t word = 0;    ///< Among the command's. It may be shell text.
  std::size_t offset = 0;  ///< Of the value in that word.
};

std::vector<CommandSetting> find_settings(const std::vector<std::string>& command);

struct Variant {
  std::vector<std::string> command;
  record::Variables variables;

  bool operator==(const Variant&) const = default;
  /// As it would be typed, with its secrets masked.
  [[nodiscard]] std::string text() const;
};

/// Each change is NAME=VALUE. It replaces the command's settings of that name. With none, a variable goes into the
/// environment, unless it has that value already.
Variant apply_changes(Variant variant, const std::vector<std::string>& changes);

}  // namespace culprit::solver
