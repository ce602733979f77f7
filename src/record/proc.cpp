#include "record/proc.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cinttypes>

#include "base/files.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "record/clocks.hpp"

namespace culprit::record {
namespace {

int to_number(std::string_view text) { return static_cast<int>(std::strtol(std::string(text).c_str(), nullptr, 10)); }

std::string proc_text(pid_t id, std::string_view name) {
  return read_file(fmt::format("/proc/{}/{}", id, name)).value_or("");
}

}  // namespace

std::vector<Area> areas_of(pid_t thread) {
  std::vector<Area> all;
  const std::string text = proc_text(thread, "maps");
  for (const std::string_view view : split(text, '\n')) {
    const std::string line(view);
    Area area;
    std::array<char, 5> access{};
    int path_at = 0;
    if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &area.begin, &area.end,
                    access.data(), &area.offset, &area.inode, &path_at) != 5)
      continue;
    area.is_readable = access[0] == 'r';
    area.is_writable = access[1] == 'w';
    area.is_code = access[2] == 'x';
    area.is_shared = access[3] == 's';
    area.path = line.substr(path_at);
    all.push_back(std::move(area));
  }
  return all;
}

std::string executable_of(pid_t thread) {
  std::error_code problem;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/exe", thread), problem);
}

std::vector<pid_t> threads_of(pid_t process) {
  std::vector<pid_t> threads;
  std::error_code problem;
  for (std::filesystem::directory_iterator task(fmt::format("/proc/{}/task", process), problem);
       !problem && task != end(task); task.increment(problem))
    threads.push_back(to_number(task->path().filename().native()));
  return threads;
}

std::vector<pid_t> family_of(pid_t root) {
  std::vector<pid_t> family{root};
  for (std::size_t i = 0; i < family.size(); ++i) {
    const pid_t parent = family[i];
    for (const pid_t thread : threads_of(parent)) {
      const std::string children = proc_text(parent, fmt::format("task/{}/children", thread));
      for (const std::string_view child : split(trim(children), ' ')) {
        if (!child.empty() && to_number(child) != getpid()) family.push_back(to_number(child));
      }
    }
  }
  return family;
}

std::string status_of(pid_t thread, std::string_view field) {
  const std::string text = "\n" + proc_text(thread, "status");
  const std::size_t at = text.find(fmt::format("\n{}:", field));
  if (at == std::string::npos) return {};
  const std::string_view rest = std::string_view(text).substr(at + field.size() + 2);
  return std::string(trim(rest.substr(0, rest.find('\n'))));
}

long number_in_status(pid_t thread, std::string_view field) {
  return std::strtol(status_of(thread, field).c_str(), nullptr, 10);
}

bool has_ended(pid_t thread) {
  const std::string state = status_of(thread, "State");
  return state.empty() || state[0] == 'Z' || state[0] == 'X';
}

std::int64_t age_of(pid_t process) {
  // Its start, in clock ticks since the boot, is the twentieth field after its name.
  constexpr std::size_t field = 20;
  const std::string text = read_file(fmt::format("/proc/{}/stat", process)).value_or("");
  const std::vector<std::string_view> fields = split(std::string_view(text).substr(text.rfind(')') + 1), ' ');
  const long ticks = fields.size() > field ? std::strtol(std::string(fields[field]).c_str(), nullptr, 10) : 0;
  return ticks > 0 ? read_clock(CLOCK_BOOTTIME) - ticks * (second / sysconf(_SC_CLK_TCK)) : 0;
}

std::vector<wire::NameRow> names_of(pid_t process, pid_t thread) {
  constexpr std::size_t longest_title = 48;
  std::vector<wire::NameRow> names;
  const auto add = [&](wire::Naming naming, std::string_view name) {
    if (!name.empty())
      names.push_back(
          {static_cast<std::uint32_t>(process), static_cast<std::uint32_t>(thread), naming, std::string(name)});
  };
  add(wire::Naming::thread, trim(proc_text(process, fmt::format("task/{}/comm", thread))));
  const std::vector<std::string> words = thread == process ? command_of(process) : std::vector<std::string>();
  const auto is_file = [&](const std::string& word) {
    std::error_code problem;
    return std::filesystem::is_regular_file(Path(fmt::format("/proc/{}/cwd", process)) / word, problem);
  };
  if (!words.empty() && contains(words[0], " ") && !is_file(words[0]))
    add(wire::Naming::title, shorten(masked_text(std::string(trim(words[0]))), longest_title));
  if (words.size() > 1 && is_file(words[1])) add(wire::Naming::script, base_name(words[1]));
  return names;
}

std::vector<std::string> command_of(pid_t process) {
  std::string text = proc_text(process, "cmdline");
  while (text.ends_with('\0')) text.pop_back();
  const std::vector<std::string_view> words = split(text, '\0');
  return masked({words.begin(), words.end()});
}

std::optional<int> number_in_environment(pid_t process, std::string_view variable) {
  const std::string text = proc_text(process, "environ");
  for (const std::string_view entry : split(text, '\0')) {
    if (entry.starts_with(variable) && entry.substr(variable.size()).starts_with('='))
      return to_number(entry.substr(variable.size() + 1));
  }
  return std::nullopt;
}

}  // namespace culprit::record
