#include <fmt/format.h>

#include <span>

#include "base/text.hpp"
#include "cli/reference/reference.hpp"

namespace culprit::cli {
namespace {

bool is_keyword(std::string_view word) {
  return !word.empty() && word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == std::string_view::npos;
}

/// The values of an option whose summary is a list, as in "auto, perf or timer (...)". Empty for any other.
std::string choices_of(const OptionHelp& option) {
  const std::string list = option.summary.substr(0, option.summary.find(" ("));
  const std::vector<std::string_view> words = split(list, ' ');
  if (words.size() < 3 || words[words.size() - 2] != "or") return "";
  std::string choices;
  for (std::size_t i = 0; i + 2 < words.size(); ++i) {
    const bool has_comma = i + 3 < words.size();
    const std::string_view word = words[i].substr(0, words[i].size() - (has_comma ? 1 : 0));
    if (has_comma != words[i].ends_with(',') || !is_keyword(word)) return "";
    choices += fmt::format("{} ", word);
  }
  return is_keyword(words.back()) ? choices + std::string(words.back()) : "";
}

/// The keywords that begin the alternatives of a usage, as in "[list | show RUN]".
std::string verbs_of(const CommandHelp& command) {
  std::vector<std::string_view> verbs;
  std::string_view before;
  for (std::string_view word : split(command.usage, ' ')) {
    const bool begins = word.starts_with('[') || before == "|";
    before = word;
    if (word.starts_with('[')) word.remove_prefix(1);
    if (begins && is_keyword(word) && !word.starts_with('-')) verbs.push_back(word);
  }
  return fmt::format("{}", fmt::join(verbs, " "));
}

enum class Takes : std::uint8_t { nothing, text, choice, file, program, process };

Takes takes(const OptionHelp& option) {
  const std::string& value = option.value;
  if (value.empty()) return Takes::nothing;
  if (value == "FILE" || value == "DIR" || value == "PATH") return Takes::file;
  if (value == "MPICC" || value == "'COMMAND'") return Takes::program;
  if (value == "PID") return Takes::process;
  return choices_of(option).empty() ? Takes::text : Takes::choice;
}

/// With a backslash before each of `special`.
std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char letter : text) {
    if (letter == '\\' || special.find(letter) != std::string_view::npos) result += '\\';
    result += letter;
  }
  return result;
}

/// As one word for any of the shells.
std::string in_quotes(std::string_view text) { return '"' + escaped(text, "\"$") + '"'; }

std::vector<std::string> spellings(const OptionHelp& option) {
  if (option.letter.empty()) return {"--" + option.name};
  return {"--" + option.name, "-" + option.letter};
}

std::string bash_action(const OptionHelp& option) {
  switch (takes(option)) {
    case Takes::choice: return "words=" + in_quotes(choices_of(option));
    case Takes::file: return "kind=file";
    case Takes::program: return "kind=program";
    case Takes::process: return "kind=process";
    default: return "kind=text";
  }
}

std::string zsh_action(const OptionHelp& option) {
  switch (takes(option)) {
    case Takes::choice: return "(" + choices_of(option) + ")";
    case Takes::file: return "_files";
    case Takes::program: return "_command_names -e";
    case Takes::process: return "_pids";
    default: return " ";
  }
}

std::string fish_action(const OptionHelp& option) {
  switch (takes(option)) {
    case Takes::nothing: return "";
    case Takes::choice: return " -x -a " + in_quotes(choices_of(option));
    case Takes::file: return " -r -F";
    case Takes::program: return " -x -a '(__fish_complete_command)'";
    case Takes::process: return " -x -a '(__fish_complete_pids)'";
    default: return " -x";
  }
}

}  // namespace

std::string bash_part(const Commands& commands) {
  std::string text;
  std::vector<std::string> names;
  for (const CommandHelp& command : std::span(commands).subspan(1)) names.push_back(command.name);
  for (const CommandHelp& command : commands) {
    const bool is_top = &command == &commands.front();
    std::vector<std::string> options;
    std::string values;
    for (const OptionHelp& option : command.options) {
      options.push_back("--" + option.name);
      if (takes(option) != Takes::nothing)
        values += fmt::format("        {}) {} ;;\n", fmt::join(spellings(option), " | "), bash_action(option));
    }
    text += fmt::format("    {})\n      options=\"{}\"\n      verbs=\"{}\"\n", is_top ? "''" : command.name,
                        fmt::join(options, " "), is_top ? fmt::to_string(fmt::join(names, " ")) : verbs_of(command));
    if (!values.empty()) text += "      case $option in\n" + values + "      esac\n";
    text += "      ;;\n";
  }
  return text;
}

std::string zsh_part(const Commands& commands) {
  std::string text;
  for (const CommandHelp& command : commands) {
    const bool is_top = &command == &commands.front();
    if (!is_top) text += fmt::format("verbs+=({})\n", in_quotes(command.name + ":" + command.summary));
    text += fmt::format("[[ $command == {} ]] && specs=(\n", is_top ? "''" : command.name);
    for (const OptionHelp& option : command.options) {
      const bool is_flag = takes(option) == Takes::nothing;
      const std::string value = is_flag ? "" : fmt::format(":{}:{}", escaped(option.value, ":"), zsh_action(option));
      for (const std::string& spelling : spellings(option)) {
        const char* joint = is_flag || !spelling.starts_with("--") ? "" : "=";
        text += fmt::format(
            "  {}\n", in_quotes(fmt::format("*{}{}[{}]{}", spelling, joint, escaped(option.summary, "[]"), value)));
      }
    }
    if (const std::string verbs = verbs_of(command); !verbs.empty())
      text += fmt::format("  {}\n", in_quotes("1:action:(" + verbs + ")"));
    text += ")\n";
  }
  return text;
}

std::string fish_part(const Commands& commands) {
  std::string text;
  for (const CommandHelp& command : commands) {
    const bool is_top = &command == &commands.front();
    const std::string start = fmt::format("complete -c culprit -n '__culprit_in{}'", is_top ? "" : " " + command.name);
    if (!is_top)
      text +=
          fmt::format("complete -c culprit -n __culprit_in -f -a {} -d {}\n", command.name, in_quotes(command.summary));
    if (const std::string verbs = verbs_of(command); !verbs.empty())
      text += fmt::format("{} -f -a {}\n", start, in_quotes(verbs));
    for (const OptionHelp& option : command.options) {
      text +=
          fmt::format("{} -l {}{}{} -d {}\n", start, option.name, option.letter.empty() ? "" : " -s " + option.letter,
                      fish_action(option), in_quotes(option.summary));
    }
  }
  return text;
}

}  // namespace culprit::cli
