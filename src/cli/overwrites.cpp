#include "cli/overwrites.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/command.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/common.hpp"
#include "formats/text/input.hpp"
#include "record/child.hpp"
#include "record/proc.hpp"
#include "solver/experiments/inputs.hpp"
#include "store/folder.hpp"
#include "wire/sealed.hpp"

namespace culprit::cli {
namespace {

/// A file is judged by this much of its start.
constexpr std::size_t judged_bytes = 64U << 10U;
constexpr std::size_t most_filled_commands = 4096;

[[noreturn]] void refuse_output(const std::string& option, const Path& file, std::string_view what) {
  throw Error(fmt::format("{}: {} is {}, and Culprit does not overwrite that. Choose another file for the output.",
                          option, file.string(), what));
}

bool is_open_as(int descriptor, const Path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(descriptor, &opened) == 0 && stat(path.c_str(), &named) == 0 && S_ISREG(named.st_mode) &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

/// Also through a link to a file that does not exist yet.
Path final_path(Path path) {
  constexpr int most_links = 40;
  std::error_code problem;
  for (int links = 0; links < most_links && std::filesystem::is_symlink(path, problem); ++links)
    path = path.parent_path() / std::filesystem::read_symlink(path, problem);
  return resolved(path);
}

bool is_same_file(const Path& a, const Path& b) {
  std::error_code problem;
  return std::filesystem::equivalent(a, b, problem) || final_path(a) == final_path(b);
}

/// Unpacked, and as UTF-8.
std::string start_of(const Path& file) {
  formats::text::Input input(file);
  while (input.data().size() < judged_bytes && input.fill()) continue;
  return std::string(input.data().substr(0, judged_bytes));
}

bool is_numeral(std::string_view field) {
  const std::size_t digit = field.find_first_not_of("+-.");
  return digit != std::string_view::npos && field[digit] >= '0' && field[digit] <= '9';
}

std::vector<std::string_view> fields_of(std::string_view line) {
  constexpr std::string_view separators = " \t\r,;|\"()";
  std::vector<std::string_view> fields;
  for (std::size_t begin = 0; (begin = line.find_first_not_of(separators, begin)) != std::string_view::npos;) {
    const std::size_t end = std::min(line.find_first_of(separators, begin), line.size());
    fields.push_back(line.substr(begin, end - begin));
    begin = end;
  }
  return fields;
}

std::vector<std::string_view> lines_with_content(std::string_view text) {
  std::vector<std::string_view> lines = lines_of(text);
  std::erase_if(lines, [](std::string_view line) { return trim(line).empty() || trim(line).starts_with('#'); });
  return lines;
}

/// Whatever its separator and header, a table has numbers in a fair part of its lines. So have Extra-P's text format
/// and Pipit's CSV.
bool is_table(std::string_view text) {
  constexpr std::ptrdiff_t most_lines_for_each_row = 3;
  const std::vector<std::string_view> lines = lines_with_content(text);
  const auto rows = std::ranges::count_if(
      lines, [](std::string_view line) { return std::ranges::any_of(fields_of(line), is_numeral); });
  return lines.size() > 1 && rows * most_lines_for_each_row >= std::ssize(lines);
}

/// As `export --format folded` writes them: "main;solve 1200".
bool has_folded_stacks(std::string_view text) {
  if (text.size() == judged_bytes) text = text.substr(0, text.rfind('\n') + 1);
  return std::ranges::all_of(lines_of(text), [](std::string_view line) {
    const std::size_t space = line.rfind(' ');
    return space != std::string_view::npos && !is_numeral(line) &&
           line.find_first_not_of("0123456789", space + 1) == std::string_view::npos;
  });
}

/// Empty if it may be replaced.
std::string_view describe_json(std::string_view text) {
  std::string opening(text.substr(0, text.find(',')));
  std::erase_if(opening, [](char c) { return trim({&c, 1}).empty(); });
  if (opening == R"({"schema":1)") return "";
  if (contains_any(text, {"\"traceEvents\"", "\"ph\""})) return "a trace";
  if (contains(text, "\"culprit-recording\"")) return "a part of a recording";
  if (contains_any(text, {"\"measurements\"", "\"params\"", "\"parameters\"", "\"callpath\""}))
    return "a table of measurements";
  // A trace may have any amount of other things before its events.
  return text.size() == judged_bytes || (contains(text, "[") && trim(text) != "[]")
             ? "JSON data, and no report of Culprit's"
             : "";
}

std::string_view describe_content(std::string_view start) {
  const std::string_view text = trim(start);
  if (start.starts_with("\177ELF") || start.starts_with("#!")) return "a program";
  if (start.starts_with("SQLite format 3")) return "a database";
  if (start.starts_with("CBLK")) return "a part of a recording";
  if (text.starts_with("#Paraver") || (start.size() > 2 && start.substr(2).starts_with("OTF2"))) return "a trace";
  if (contains(start, {"\0", 1})) return "binary data, which may be a trace";
  if (text.starts_with('{') || text.starts_with('[')) return describe_json(start);
  if (text.starts_with('<')) return "";
  return is_table(text) ? "text that looks like a table of measurements" : "";
}

/// These are known by their place, since they may be empty, or not be there yet.
std::string_view describe_place(const Path& file, const Path& recording) {
  const Path path = final_path(file);
  const Path folder = path.parent_path();
  const std::string name = path.filename();
  std::error_code problem;
  const Path store = resolved(store::Store::default_folder());
  if (path == store || is_within(path, store / store::runs_folder) ||
      (name.starts_with(store::database_file) && (folder == store || store::Store::exists(folder))))
    return "a part of the store";
  const bool is_in_recording =
      exists(folder / wire::manifest_file, problem) || (!recording.empty() && is_within(folder, resolved(recording)));
  const std::array names{wire::manifest_file, wire::events_file, wire::totals_file, wire::tail_file, wire::arena_file};
  if (is_in_recording && std::ranges::count(names, name) > 0) return "a part of a recording";
  for (const char* ending : {".prv", ".prv.gz"}) {
    if ((path.extension() == ".pcf" || path.extension() == ".row") &&
        exists(Path(path).replace_extension(ending), problem))
      return "a part of a trace";
  }
  return "";
}

void check_content(const std::string& option, const Path& file, bool replaces_folded_stacks) {
  std::error_code problem;
  if (!is_regular_file(file, problem) || file_size(file, problem) == 0 || own_stream_at(file) >= 0) return;
  std::string start;
  try {
    start = start_of(file);
  } catch (const Error&) {
    refuse_output(option, file, "a file that cannot be read");
  }
  if (replaces_folded_stacks && has_folded_stacks(start)) return;
  if (const std::string_view what = describe_content(start); !what.empty()) refuse_output(option, file, what);
}

/// The command with each combination of the parameters' values.
std::vector<std::vector<std::string>> filled_commands(const Arguments& arguments) {
  std::vector<std::vector<std::string>> commands{arguments.command};
  std::vector<std::string> parameters = arguments.parameters;
  if (!arguments.parameter.empty()) parameters.push_back(arguments.parameter);
  for (const std::string& parameter : parameters) {
    const auto [name, values] = read_parameter(parameter);
    for (const std::vector<std::string>& command : std::exchange(commands, {})) {
      for (std::size_t i = 0; i < values.size() && commands.size() < most_filled_commands; ++i) {
        if (!solver::fill_parameter(commands.emplace_back(command), name, values[i]))
          commands.back().push_back(values[i]);
      }
    }
  }
  return commands;
}

/// Each with what it is to the command.
std::vector<std::pair<Path, std::string>> inputs_of(const std::string& name, const Arguments& arguments) {
  std::vector<std::pair<Path, std::string>> inputs;
  const auto add = [&](const std::vector<std::string>& files, const std::string& role) {
    for (const std::string& file : files) {
      if (!file.empty()) inputs.emplace_back(file, role);
    }
  };
  if (name != "runs") add(arguments.words, "the trace itself");
  add({arguments.from}, "the input of --from");
  add(arguments.knowledge, "the input of --knowledge");
  add({arguments.views}, "the input of --views");
  add({arguments.policy}, "the input of --policy");

  std::vector<std::vector<std::string>> commands = filled_commands(arguments);
  for (const std::string& line : {arguments.before, arguments.after, arguments.serial, arguments.mpi_compiler})
    commands.push_back(shell_split(line));
  commands.push_back(arguments.actions);
  std::vector<std::string> words;
  for (const std::vector<std::string>& command : commands) {
    if (!command.empty()) add({record::find_program(command.front())}, "the program itself");
    words.insert(words.end(), command.begin(), command.end());
  }
  for (const Path& path : possible_paths(words)) inputs.emplace_back(path, "among the program's arguments");
  if (arguments.process == 0) return inputs;
  for (const Path& path : possible_paths(record::command_of(arguments.process)))
    inputs.emplace_back(Path(fmt::format("/proc/{}/cwd", arguments.process)) / path, "among the program's arguments");
  return inputs;
}

}  // namespace

int own_stream_at(const Path& path) {
  if (is_open_as(STDOUT_FILENO, path)) return STDOUT_FILENO;
  return is_open_as(STDERR_FILENO, path) ? STDERR_FILENO : -1;
}

void check_replaceable(const std::string& option, const Path& file) { check_content(option, file, false); }

void check_outputs(const std::string& name, const Arguments& arguments) {
  const bool exports_file = name == "export" && arguments.format != "otf2";
  std::vector<std::pair<std::string, Path>> outputs{{"--json", arguments.json}, {"--html", arguments.html}};
  if (exports_file) outputs.emplace_back("-o", arguments.output);
  // Nothing is replaced in a pipe or a device.
  std::erase_if(outputs, [](const auto& output) {
    std::error_code problem;
    return output.second.empty() || output.second == "-" ||
           (exists(output.second, problem) && !is_regular_file(output.second, problem));
  });
  if (outputs.empty()) return;
  const std::vector<std::pair<Path, std::string>> inputs = inputs_of(name, arguments);
  const Path folder = exports_file ? "" : arguments.output;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto& [option, file] = outputs[i];
    for (std::size_t other = 0; other < i; ++other) {
      if (is_same_file(file, outputs[other].second))
        throw Error(fmt::format("{} and {} would both go to '{}'. Give each a file of its own.", outputs[other].first,
                                option, file.string()));
    }
    for (const auto& [input, role] : inputs) {
      if (is_same_file(file, input)) refuse_output(option, file, role);
    }
    if (is_open_as(STDIN_FILENO, file)) refuse_output(option, file, "the standard input");
    if (!folder.empty() && is_same_file(file, folder)) refuse_output(option, file, "the folder given with -o");
    if (const std::string_view what = describe_place(file, folder); !what.empty()) refuse_output(option, file, what);
    check_content(option, file, option == "-o" && arguments.format == "folded");
  }
}

}  // namespace culprit::cli
