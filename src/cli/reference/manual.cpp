#include <fmt/format.h>

#include <span>

#include "base/text.hpp"
#include "cli/reference/reference.hpp"

namespace culprit::cli {
namespace {

/// As roff, in which dashes and quotes stay those that a shell takes.
std::string roff(std::string_view text) {
  std::string escaped = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    escaped += letter == '-' ? "\\-" : letter == '\'' ? "\\(aq" : letter == '\\' ? "\\e" : std::string(1, letter);
  }
  return escaped;
}

/// A command line, which hangs if it is too long.
std::string command_line(std::string_view line) { return fmt::format(".in +4n\n.ti -4n\n{}\n.in\n", roff(trim(line))); }

std::string section_for(const CommandHelp& command) {
  std::string text = fmt::format(".SS {}\n{}.\n.PP\n", command.name, roff(command.summary));
  for (const std::string_view line : split(command.usage, '\n')) text += ".ft B\n" + command_line(line) + ".ft\n";
  text += ".PP\n";
  std::string examples;
  for (const std::string_view line : split(command.footer, '\n')) {
    if (line.starts_with("  ")) {
      examples += command_line(line);
    } else if (!line.empty() && line != "Examples:") {
      text += roff(line) + "\n";
    }
  }
  if (text.ends_with(".PP\n")) text.resize(text.size() - 4);
  for (const OptionHelp& option : command.options) {
    if (option.name == "help") continue;
    text += fmt::format(".TP\n\\fB{}\\fR{}\n{}\n",
                        roff((option.letter.empty() ? "" : "-" + option.letter + ", ") + "--" + option.name),
                        option.value.empty() ? "" : " \\fI" + roff(option.value) + "\\fR", roff(option.summary));
  }
  return examples.empty() ? text : text + ".PP\nExamples:\n.RS\n" + examples + ".RE\n";
}

}  // namespace

std::string manual_part(const Commands& commands) {
  std::string text;
  for (const CommandHelp& command : std::span(commands).subspan(1)) text += section_for(command);
  return text;
}

}  // namespace culprit::cli
