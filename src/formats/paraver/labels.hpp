#pragma once

#include <map>
#include <string>

#include "base/files.hpp"

namespace culprit::formats::paraver {

/// The names of states and of events' values, from a trace's .pcf file.
class Labels {
 public:
  Labels() = default;
  explicit Labels(const Path& path);

  // These are empty if the file has no such name.
  [[nodiscard]] std::string_view state(std::uint64_t number) const { return value(no_type, number); }
  [[nodiscard]] std::string_view value(std::uint64_t type, std::uint64_t value) const;

 private:
  static constexpr std::uint64_t no_type = ~std::uint64_t{0};

  std::map<std::uint64_t, std::size_t> lists_;  ///< Several types can share one.
  std::map<std::pair<std::size_t, std::uint64_t>, std::string> names_;
};

/// The full name in "short..name [full name]".
std::string function_in(std::string_view label);
/// The file and the line in "92 (solver.c, libsolver.so)". The line is 0 if there is none.
std::pair<std::string, int> line_in(std::string_view label);

}  // namespace culprit::formats::paraver
