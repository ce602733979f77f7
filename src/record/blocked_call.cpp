#include "record/blocked_call.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "base/text.hpp"

namespace culprit::record {
namespace {

bool is_among(long call, std::initializer_list<long> calls) { return std::ranges::count(calls, call) > 0; }

Descriptor open_task_file(pid_t process, pid_t thread, const char* name) {
  return Descriptor(open(fmt::format("/proc/{}/task/{}/{}", process, thread, name).c_str(), O_RDONLY | O_CLOEXEC));
}

std::string read_again(const Descriptor& file) {
  std::string text(256, '\0');
  text.resize(std::max<ssize_t>(pread(file.get(), text.data(), text.size(), 0), 0));
  return text;
}

}  // namespace

bool BlockedCall::takes_descriptor() const {
  return is_among(number, {SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv,
                           SYS_pwritev, SYS_fsync, SYS_fdatasync, SYS_recvfrom, SYS_recvmsg, SYS_sendto, SYS_sendmsg,
                           SYS_sendfile, SYS_connect, SYS_flock, SYS_fcntl});
}

bool BlockedCall::waits_as_lock() const {
  constexpr std::uint32_t contended = 2;
  const std::uint64_t operation = arguments[1] & FUTEX_CMD_MASK;
  return number == SYS_futex && (operation == FUTEX_LOCK_PI ||
                                 (operation == FUTEX_WAIT && static_cast<std::uint32_t>(arguments[2]) == contended));
}

wire::Blocking BlockedCall::blocking() const {
  using enum wire::Blocking;
  if (number == page_fault) return mapped_file;
  if (waits_as_lock()) return lock;
  if (number == SYS_futex) return arguments[3] == 0 ? futex : idle;
  if (is_among(number, {SYS_nanosleep, SYS_clock_nanosleep})) return sleep;
  return is_among(number, {SYS_epoll_wait,     SYS_epoll_pwait,    SYS_epoll_pwait2,    SYS_poll,
                           SYS_ppoll,          SYS_select,         SYS_pselect6,        SYS_accept,
                           SYS_accept4,        SYS_pause,          SYS_rt_sigsuspend,   SYS_rt_sigtimedwait,
                           SYS_wait4,          SYS_waitid,         SYS_semop,           SYS_semtimedop,
                           SYS_msgrcv,         SYS_msgsnd,         SYS_mq_timedreceive, SYS_futex_waitv,
                           SYS_io_uring_enter, SYS_restart_syscall})
             ? idle
             : io;
}

ThreadFiles::ThreadFiles(pid_t process, pid_t thread)
    : times_(open_task_file(process, thread, "schedstat")), call_(open_task_file(process, thread, "syscall")) {}

std::optional<SchedulerTimes> ThreadFiles::times() const {
  SchedulerTimes times;
  if (std::sscanf(read_again(times_).c_str(), "%" SCNd64 " %" SCNd64 " %ld", &times.cpu, &times.delay, &times.runs) !=
      3)
    return std::nullopt;
  return times;
}

std::optional<BlockedCall> ThreadFiles::call() const {
  // The call and its six arguments, or -1 for a fault, and then the stack pointer and the address.
  const std::string text = read_again(call_);
  std::vector<std::uint64_t> words;
  for (const std::string_view word : split(trim(text), ' '))
    words.push_back(std::strtoull(std::string(word).c_str(), nullptr, 0));
  if (words.size() < 3 || words[words.size() - 2] == 0) return std::nullopt;
  BlockedCall call{
      .number = static_cast<long>(words.front()), .stack = words[words.size() - 2], .address = words.back()};
  std::copy_n(words.begin() + 1, std::min(words.size() - 3, call.arguments.size()), call.arguments.begin());
  return call;
}

wire::ObjectRow file_at(pid_t thread, std::uint64_t descriptor) {
  std::error_code problem;
  return file_named(std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", thread, descriptor), problem));
}

wire::ObjectRow file_named(const std::string& name) {
  wire::ObjectKind kind = wire::ObjectKind::file;
  if (name.starts_with("socket:")) kind = wire::ObjectKind::socket;
  if (name.starts_with("pipe:")) kind = wire::ObjectKind::pipe;
  if (name.starts_with("anon_inode")) kind = wire::ObjectKind::event;
  if (starts_with_any(name, {"/dev/pts", "/dev/tty"})) kind = wire::ObjectKind::terminal;
  return {0, std::hash<std::string>()(name) >> 3U | wire::global_object, kind, name};
}

}  // namespace culprit::record
