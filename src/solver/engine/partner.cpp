#include "solver/engine/partner.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <sstream>

#include "base/files.hpp"
#include "base/text.hpp"

namespace culprit::solver {
namespace {

constexpr std::size_t longest_answer = 4096;
constexpr const char* help =
    "  Enter takes the first, and a number another. 'goal NAME [SUBJECT]' posts a goal. 'when FROM TO...' gives the\n"
    "  intervals to test, in seconds. 'accept' ends the search with what it has. 'go' asks no more.\n";

std::optional<Reply> understand(const std::string& line, std::size_t options) {
  std::istringstream words(line);
  std::string first;
  if (!(words >> first)) return Reply{};
  if (first == "accept") return Reply{Reply::Kind::accept};
  if (first == "go") return Reply{Reply::Kind::leave};
  if (Reply reply{Reply::Kind::goal}; first == "goal" && words >> reply.goal) {
    words >> reply.subject;
    return reply;
  }
  if (Reply reply{Reply::Kind::intervals}; first == "when") {
    for (double from = 0, to = 0; words >> from;) {
      if (!(words >> to) || from < 0 || to <= from) return std::nullopt;
      reply.intervals.emplace_back(from, to);
    }
    return words.eof() && !reply.intervals.empty() ? std::optional(reply) : std::nullopt;
  }
  const std::size_t number = std::strtoul(first.c_str(), nullptr, 10);
  return number >= 1 && number <= options ? std::optional(Reply{.choice = number - 1}) : std::nullopt;
}

}  // namespace

std::optional<std::string> ask(const std::string& question) {
  write_all(STDERR_FILENO, printable(question) + " ");
  std::string line;
  char byte = 0;
  ssize_t count = 0;
  while (line.size() < longest_answer && (count = read(STDIN_FILENO, &byte, 1)) == 1 && byte != '\n') line += byte;
  if (isatty(STDIN_FILENO) == 0 || count != 1) write_all(STDERR_FILENO, printable(line) + "\n");
  return count == 1 || !line.empty() ? std::optional(std::string(trim(line))) : std::nullopt;
}

Reply consult(const std::string& question, const std::vector<std::string>& options) {
  std::string text = printable(question) + "\n";
  for (std::size_t i = 0; i < options.size(); ++i) text += fmt::format("  {}. {}\n", i + 1, printable(options[i]));
  write_all(STDERR_FILENO, text);
  while (const std::optional<std::string> line = ask("[Enter, a number, or ?]")) {
    if (const std::optional<Reply> reply = understand(*line, options.size())) return *reply;
    write_all(STDERR_FILENO, help);
  }
  return {Reply::Kind::leave};
}

}  // namespace culprit::solver
