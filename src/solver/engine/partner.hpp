#pragma once

// The user's part in a search, over standard input and standard error.

#include <optional>
#include <string>
#include <vector>

namespace culprit::solver {

/// Nothing at the end of the input. It reads no further than the line, since the program may need the rest.
std::optional<std::string> ask(const std::string& question);

struct Reply {
  enum class Kind : std::uint8_t { choice, goal, intervals, accept, leave };
  Kind kind = Kind::choice;
  std::size_t choice = 0;
  std::string goal, subject;
  std::vector<std::pair<double, double>> intervals;  ///< In seconds.
};

/// Shows the options, of which the rules want the first.
Reply consult(const std::string& question, const std::vector<std::string>& options);

}  // namespace culprit::solver
