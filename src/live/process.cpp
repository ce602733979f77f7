#include "live/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cinttypes>

#include "base/text.hpp"

namespace culprit::live {
namespace {

int to_number(std::string_view text) { return static_cast<int>(std::strtol(std::string(text).c_str(), nullptr, 10)); }

std::string proc_text(pid_t id, std::string_view name) {
  return read_file(fmt::format("/proc/{}/{}", id, name)).value_or("");
}

bool has_ended(pid_t thread) {
  const std::string state = status_of(thread, "State");
  return state.empty() || state[0] == 'Z' || state[0] == 'X';
}

/// Our own command line, with the program in place of --pid.
std::string launch_command(pid_t process) {
  std::vector<std::string> words{"culprit"};
  const std::vector<std::string> own = command_of(getpid());
  for (std::size_t i = 1; i < own.size() && own[i] != "--"; ++i) {
    if (own[i] == "--pid") {
      ++i;
    } else if (!own[i].starts_with("--pid=")) {
      words.push_back(own[i]);
    }
  }
  words.emplace_back("--");
  for (const std::string& word : command_of(process)) words.push_back(word);
  return shell_join(words);
}

}  // namespace

Gone::Gone(pid_t id) : Error(fmt::format("process {} has ended. Check its id with ps.", id)) {}

void refuse_tracing(pid_t process) {
  const std::string cause = system_cause();
  if (const int tracer = to_number(status_of(process, "TracerPid")); tracer != 0)
    throw Error(
        fmt::format("ptrace is refused for process {}, since process {} traces it already. Detach that, or "
                    "start the program under Culprit: {}",
                    process, tracer, launch_command(process)));
  const int scope = to_number(read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("0"));
  const bool is_others = to_number(status_of(process, "Uid")) != static_cast<int>(geteuid());
  throw Error(fmt::format("ptrace is refused for process {} ({}{}). Start the program under Culprit instead: {}",
                          process, cause,
                          is_others   ? "; it belongs to another user"
                          : scope > 0 ? fmt::format("; kernel.yama.ptrace_scope is {}", scope)
                                      : "",
                          launch_command(process)));
}

Process::Process(pid_t id) : id_(id) {
  if (status_of(id, "State").empty()) throw Error(fmt::format("there is no process {}. Check its id with ps.", id));
  memory_ = Descriptor(open((folder() / "mem").c_str(), O_RDWR | O_CLOEXEC));
  if (!memory_ && (errno == EACCES || errno == EPERM) && !has_ended(id)) refuse_tracing(id);
  for (const Area& area : areas()) {
    if (mapped_ == 0 || area.path == "[vdso]") mapped_ = area.begin;
  }
  if (!memory_ || !is_alive()) throw Gone(id);
}

bool Process::is_alive() const { return !read(mapped_, 1).empty(); }

Path Process::folder() const {
  if (!has_ended(id_)) return fmt::format("/proc/{}", id_);
  const std::vector<pid_t> threads = threads_of(id_);
  return fmt::format("/proc/{}", threads.empty() ? id_ : threads.back());
}

std::vector<Area> Process::areas() const {
  std::vector<Area> all;
  const std::string text = read_file(folder() / "maps").value_or("");
  for (const std::string_view view : split(text, '\n')) {
    const std::string line(view);
    Area area;
    std::array<char, 5> access{};
    int path_at = 0;
    if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &area.begin, &area.end,
                    access.data(), &area.offset, &area.inode, &path_at) != 5)
      continue;
    std::tie(area.is_writable, area.is_code, area.is_shared, area.path) =
        std::tuple(access[1] == 'w', access[2] == 'x', access[3] == 's', line.substr(path_at));
    all.push_back(std::move(area));
  }
  return all;
}

std::string Process::read(std::uint64_t address, std::size_t count) const {
  std::string bytes(count, '\0');
  bytes.resize(std::max<ssize_t>(pread(memory_.get(), bytes.data(), count, static_cast<off_t>(address)), 0));
  return bytes;
}

void Process::write(std::uint64_t address, std::string_view bytes) const {
  if (pwrite(memory_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) == std::ssize(bytes)) return;
  const std::string cause = system_cause();
  if (!is_alive()) throw Gone(id_);
  throw Error(fmt::format("cannot write at {:#x} in process {}: {}. The system may forbid changing a running program.",
                          address, id_, cause));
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

std::vector<std::string> command_of(pid_t process) {
  std::string text = proc_text(process, "cmdline");
  while (text.ends_with('\0')) text.pop_back();
  const std::vector<std::string_view> words = split(text, '\0');
  return {words.begin(), words.end()};
}

std::optional<int> number_in_environment(pid_t process, std::string_view variable) {
  const std::string text = proc_text(process, "environ");
  for (const std::string_view entry : split(text, '\0')) {
    if (entry.starts_with(variable) && entry.substr(variable.size()).starts_with('='))
      return to_number(entry.substr(variable.size() + 1));
  }
  return std::nullopt;
}

}  // namespace culprit::live
