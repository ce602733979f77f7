#include "live/exit_watch.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/text.hpp"
#include "record/clocks.hpp"
#include "record/proc.hpp"

namespace culprit::live {
namespace {

constexpr Ns longest_ending = 5 * second;

// The fields of /proc/PID/stat, counted from the one after the name.
constexpr std::size_t state_field = 0;
constexpr std::size_t threads_field = 17;
constexpr std::size_t exit_code_field = 49;

/// The first 64 bytes of the kernel's pidfd_info, which older systems' headers lack.
struct PidfdInfo {
  static constexpr std::uint64_t exit_bit = 1U << 3U;

  std::uint64_t mask = exit_bit;
  std::array<std::uint32_t, 13> unused{};
  std::int32_t exit_code = 0;
};

std::optional<int> status_from(const Descriptor& pidfd) {
  PidfdInfo info;
  const bool is_known = ioctl(pidfd.get(), _IOWR(0xFF, 11, PidfdInfo), &info) == 0;
  return is_known && (info.mask & PidfdInfo::exit_bit) != 0 ? std::optional(info.exit_code) : std::nullopt;
}

bool is_being_killed(pid_t thread) {
  const std::uint64_t pending = std::strtoull(record::status_of(thread, "SigPnd").c_str(), nullptr, 16);
  const bool has_memory = !record::status_of(thread, "VmSize").empty();
  return (pending >> (SIGKILL - 1U) & 1U) != 0 || !has_memory;
}

}  // namespace

ExitWatch::ExitWatch(pid_t process)
    : process_(process),
      stat_(open(fmt::format("/proc/{}/stat", process).c_str(), O_RDONLY | O_CLOEXEC)),
      pidfd_(static_cast<int>(syscall(SYS_pidfd_open, process, 0))) {}

void ExitWatch::pause(Ns time) const {
  pollfd ending{.fd = pidfd_.get(), .events = POLLIN};
  const timespec timeout = record::to_timespec(time);
  ppoll(&ending, 1, &timeout, nullptr);
}

bool ExitWatch::has_ended() {
  if (has_ended_) return true;
  std::array<char, 2048> buffer{};
  const ssize_t size = pread(stat_.get(), buffer.data(), buffer.size(), 0);
  if (size <= 0) {
    // Without the file, as when we have no descriptors left, the id is all that there is to go by.
    has_ended_ = stat_ || (kill(process_, 0) != 0 && errno == ESRCH);
    status_ = status_from(pidfd_);
    return has_ended_;
  }
  const std::string_view text(buffer.data(), size);
  const std::vector<std::string_view> fields = split(trim(text.substr(text.rfind(')') + 1)), ' ');
  const auto number = [&](std::size_t field) { return std::strtol(std::string(fields[field]).c_str(), nullptr, 10); };
  // The main thread is a zombie as soon as it ends, even if others go on.
  has_ended_ = fields.size() > threads_field && fields[state_field] == "Z" && number(threads_field) <= 1;
  if (has_ended_ && fields.size() > exit_code_field) status_ = static_cast<int>(number(exit_code_field));
  return has_ended_;
}

bool ExitWatch::is_ending() const {
  const std::vector<pid_t> threads = record::threads_of(process_);
  return std::ranges::all_of(threads, is_being_killed) || record::status_of(threads.back(), "CoreDumping") == "1";
}

bool ExitWatch::has_ended_or_is_ending() {
  for (const Ns deadline = monotonic_now() + longest_ending; !has_ended(); pause(millisecond)) {
    if (!is_ending()) return false;
    if (monotonic_now() > deadline) break;
  }
  return true;
}

bool is_crash(int status) {
  constexpr std::array crashes{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
  return WIFSIGNALED(status) && std::ranges::count(crashes, WTERMSIG(status)) > 0;
}

std::string describe_death(const std::string& who, std::optional<int> status) {
  if (!status)
    return fmt::format(
        "{} ended while Culprit was attached, and may have died: only its parent has learnt its exit status.", who);
  if (WIFSIGNALED(*status))
    return fmt::format("{} died of signal {} ({}) while Culprit was attached.", who, WTERMSIG(*status),
                       strsignal(WTERMSIG(*status)));
  if (WEXITSTATUS(*status) == 0) return "";
  return fmt::format("{} failed with status {} while Culprit was attached.", who, WEXITSTATUS(*status));
}

}  // namespace culprit::live
