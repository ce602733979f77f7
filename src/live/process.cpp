#include "live/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.hpp"
#include "record/memory_image.hpp"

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

bool borrows_memory(pid_t process) {
  const long parent = record::number_in_status(process, "PPid");
  // Two zombies, which have no memory, compare as equal too.
  return syscall(SYS_kcmp, process, parent, KCMP_VM, 0, 0) == 0 && !record::has_ended(process);
}

Process::Process(pid_t id) : id_(id) {
  if (status_of(id, "State").empty()) throw Error(fmt::format("there is no process {}. Check its id with ps.", id));
  start_ = read_start();
  memory_ = open_memory(O_RDONLY);
  if (!memory_ && (errno == EACCES || errno == EPERM) && !record::has_ended(id)) refuse_tracing(id);
  for (const Area& area : areas()) {
    if (mapped_ == 0 || area.path == "[vdso]") mapped_ = area.begin;
  }
  if (!memory_ || !is_alive()) throw Gone(id);
}

Descriptor Process::open_memory(int access) const {
  return Descriptor(open(fmt::format("/proc/{}/mem", living_thread()).c_str(), access | O_CLOEXEC));
}

std::string Process::read_start() const { return read_file(fmt::format("/proc/{}/auxv", id_)).value_or(""); }

bool Process::is_alive() const {
  if (read(mapped_, 1).empty()) return false;
  // The memory that a vfork's child had outlives its exec. Once the main thread has ended there is nothing to compare.
  const std::string start = read_start();
  return start.empty() || start == start_;
}

pid_t Process::living_thread() const {
  if (!record::has_ended(id_)) return id_;
  const std::vector<pid_t> threads = threads_of(id_);
  return threads.empty() ? id_ : threads.back();
}

std::string Process::read(std::uint64_t address, std::size_t count) const {
  return record::read_memory(memory_, address, count);
}

void Process::write(std::uint64_t address, std::string_view bytes) const {
  if (!writable_) {
    Descriptor opened = open_memory(O_RDWR);
    // After an exec it would be the new program's.
    if (!is_alive()) throw Gone(id_);
    writable_ = std::move(opened);
  }
  if (pwrite(writable_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) == std::ssize(bytes)) return;
  const std::string cause = system_cause();
  if (!is_alive()) throw Gone(id_);
  throw Error(fmt::format("cannot write at {:#x} in process {}: {}. The system may forbid changing a running program.",
                          address, id_, cause));
}

}  // namespace culprit::live
