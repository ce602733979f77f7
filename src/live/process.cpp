#include "live/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "base/text.hpp"

namespace culprit::live {
namespace {

/// Our own command line, with the program in place of --pid.
std::string launch_command(pid_t process) {
  std::vector<std::string> words{"culprit"};
  const std::vector<std::string> own = command_of(getpid());
  // The tarball may start us through its own loader, whose words come first.
  const std::size_t first = own.size() > 1 && own[1] == "--library-path" ? 4 : 1;
  for (std::size_t i = first; i < own.size() && own[i] != "--"; ++i) {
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
  if (const long tracer = record::number_in_status(process, "TracerPid"); tracer != 0)
    throw Error(
        fmt::format("ptrace is refused for process {}, since process {} traces it already. Detach that, or "
                    "start the program under Culprit: {}",
                    process, tracer, launch_command(process)));
  const long scope = std::strtol(read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("").c_str(), nullptr, 10);
  const bool is_others = record::number_in_status(process, "Uid") != geteuid();
  throw Error(fmt::format("ptrace is refused for process {} ({}{}). Start the program under Culprit instead: {}",
                          process, cause,
                          is_others   ? "; it belongs to another user"
                          : scope > 0 ? fmt::format("; kernel.yama.ptrace_scope is {}", scope)
                                      : "",
                          launch_command(process)));
}

Process::Process(pid_t id) : id_(id) {
  if (status_of(id, "State").empty()) throw Error(fmt::format("there is no process {}. Check its id with ps.", id));
  memory_ = Descriptor(open(fmt::format("/proc/{}/mem", living_thread()).c_str(), O_RDWR | O_CLOEXEC));
  if (!memory_ && (errno == EACCES || errno == EPERM) && !record::has_ended(id)) refuse_tracing(id);
  for (const Area& area : areas()) {
    if (mapped_ == 0 || area.path == "[vdso]") mapped_ = area.begin;
  }
  if (!memory_ || !is_alive()) throw Gone(id);
}

bool Process::is_alive() const { return !read(mapped_, 1).empty(); }

pid_t Process::living_thread() const {
  if (!record::has_ended(id_)) return id_;
  const std::vector<pid_t> threads = threads_of(id_);
  return threads.empty() ? id_ : threads.back();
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

}  // namespace culprit::live
