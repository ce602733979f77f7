#include <fmt/format.h>

#include <span>
#include <utility>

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

/// A name, and after it what it is for.
std::string list_item(std::string_view line) {
  const std::size_t gap = std::min(line.find(' '), line.size());
  return fmt::format(".TP 10n\n\\fB{}\\fR\n{}\n", roff(line.substr(0, gap)), roff(trim(line.substr(gap))));
}

std::string section_for(const CommandHelp& command) {
  std::string text = fmt::format(".SS {}\n{}.\n.PP\n", command.name, roff(command.summary));
  for (const std::string_view line : split(command.usage, '\n')) text += ".ft B\n" + command_line(line) + ".ft\n";
  text += ".PP\n";
  std::string examples;
  bool is_in_examples = false;
  bool is_in_list = false;
  for (const std::string_view line : split(command.footer, '\n')) {
    is_in_examples |= line == "Examples:";
    if (line.empty() || line == "Examples:") continue;
    if (is_in_examples) {
      examples += command_line(line);
    } else if (line.starts_with("  ")) {
      text += list_item(trim(line));
      is_in_list = true;
    } else {
      text += (std::exchange(is_in_list, false) ? ".PP\n" : "") + roff(line) + "\n";
    }
  }
  if (text.ends_with(".PP\n")) text.resize(text.size() - 4);
  for (const OptionHelp& option : command.options) {
    if (option.name == "help") continue;
    text += fmt::format(".TP 7n\n\\fB{}\\fR{}\n{}\n",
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
