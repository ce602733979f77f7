#pragma once

#include <string>
#include <vector>

namespace culprit::diagnosis {

/// A place in the user's code: the innermost frame outside the language runtimes and threading libraries.
struct Site {
  std::string function;  ///< Empty if unknown.
  std::string file;      ///< Empty, with line 0, if unknown.
  int line = 0;
  std::vector<std::string> stack;  ///< Innermost first, from `function` outward.
  std::string source;              ///< The text of the line, as it was at the time of the run.
  std::string module;
  std::string calling;  ///< For a function with no name, the library function that it is in.
  std::string within;   ///< For a function with no name, its nearest caller that has one.
  std::string within_module;
  std::string native;  ///< For a line of Python or the like, or a library's entry point: the function beneath it.

  bool operator==(const Site&) const = default;
};

}  // namespace culprit::diagnosis
