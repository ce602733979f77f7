#include "live/stop.hpp"

#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <future>
#include <mutex>
#include <set>
#include <thread>

#include "live/probes/assembler_x86_64.hpp"
#include "record/blocked_call.hpp"
#include "record/clocks.hpp"

namespace culprit::live {
namespace {

constexpr Ns longest_wait = 3 * second;
constexpr int most_attempts = 200;
constexpr std::size_t searched_stack_bytes = 32768;
constexpr int at_system_call = SIGTRAP | 0x80;
constexpr long repeat_by_block = -516;
/// A tracer that has not let go after this many attempts is a debugger, and no other Culprit.
constexpr int most_seize_attempts = 250;
/// Most threads stop within this, which is sooner than a sleep of ours would end.
constexpr Ns longest_spin_for_stop = 50 * microsecond;
/// After that, each pause adds only one part in this many to the time that the program stands still.
constexpr Ns waited_over_stop_pause = 8;

bool is_event(int code) { return code >> 8 != 0; }

/// Where the thread goes on if it is let go and no handler runs, and with what in rax.
std::pair<std::uint64_t, std::uint64_t> resumption(const user_regs_struct& registers) {
  const auto result = static_cast<long>(registers.rax);
  if (static_cast<long>(registers.orig_rax) < 0 || result > -512 || result < repeat_by_block)
    return {registers.rip, registers.rax};
  return {registers.rip - 2, result == repeat_by_block ? SYS_restart_syscall : registers.orig_rax};
}

/// A repeated call starts its time-out afresh, so frequent stops would put that off for ever.
bool is_overdue(pid_t thread, Ns timeout) {
  struct Wait {
    Ns since = 0;
    long blocks = 0;
  };
  static std::mutex guard;
  static std::map<pid_t, Wait> waits;
  const std::scoped_lock lock(guard);
  const long blocks = record::number_in_status(thread, "voluntary_ctxt_switches");
  Wait& wait = waits[thread];
  // In one call it has blocked only twice since: in that call, and for this stop.
  if (blocks - std::exchange(wait.blocks, blocks) > 2 || wait.since == 0) wait.since = monotonic_now();
  if (monotonic_now() - wait.since < timeout) return false;
  waits.erase(thread);
  return true;
}

struct Timeout {
  Ns length = 0;    ///< Not positive if there is none, or it is not among the call's arguments.
  long result = 0;  ///< What the call gives when it runs out.
};

Timeout timeout_of(const user_regs_struct& registers, const Process& process) {
  const auto length_at = [&](std::uint64_t address) {
    const auto time = process.get<timespec>(address);
    return std::min<Ns>(time.tv_sec, INT32_MAX) * second + time.tv_nsec;
  };
  switch (registers.orig_rax) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait: return {.length = static_cast<int>(registers.r10) * millisecond};
    case SYS_epoll_pwait2: return {.length = length_at(registers.r10)};
    case SYS_io_getevents: return {.length = length_at(registers.r8)};
    case SYS_rt_sigtimedwait: return {.length = length_at(registers.rdx), .result = -EAGAIN};
    case SYS_semtimedop: return {.length = length_at(registers.r10), .result = -EAGAIN};
    default: return {};
  }
}

bool is_in_long_transfer(pid_t process, pid_t thread) {
  const std::optional<record::BlockedCall> blocked = record::ThreadFiles(process, thread).call();
  if (!blocked) return false;
  const auto& [call, arguments, stack, address] = *blocked;
  if (call == SYS_recvfrom || call == SYS_recvmsg) return (arguments[call == SYS_recvfrom ? 3 : 2] & MSG_WAITALL) != 0;
  if (call != SYS_write && call != SYS_writev && call != SYS_sendto && call != SYS_sendmsg && call != SYS_sendfile)
    return false;
  struct stat file{};
  if (stat(fmt::format("/proc/{}/fd/{}", thread, arguments[0]).c_str(), &file) != 0) return false;
  // Only a fatal signal ends a write to a disk, and a small one to a pipe is all or nothing.
  const bool is_atomic = S_ISFIFO(file.st_mode) && call == SYS_write && arguments[2] <= PIPE_BUF;
  return !S_ISREG(file.st_mode) && !S_ISBLK(file.st_mode) && !is_atomic;
}

/// A filter that we share allows what we do ourselves. Another cannot be read, and may kill for any call.
bool has_own_seccomp_filter(pid_t thread) {
  const auto has_more = [&](std::string_view field) {
    return record::number_in_status(thread, field) > record::number_in_status(getpid(), field);
  };
  return has_more("Seccomp") || has_more("Seccomp_filters");
}

/// Whether the signal that the thread is about to get is a fault in that code, and so none of the program's own.
bool is_fault_at(pid_t thread, std::uint64_t code, std::uint64_t bytes) {
  siginfo_t info{};
  ptrace(PTRACE_GETSIGINFO, thread, 0, &info);
  const bool is_fault = info.si_signo == SIGSEGV || info.si_signo == SIGBUS || info.si_signo == SIGSYS;
  return is_fault && info.si_code > 0 && reinterpret_cast<std::uint64_t>(info.si_addr) - code < bytes;
}

}  // namespace

bool is_in_long_transfer(const Process& process) {
  return std::ranges::any_of(threads_of(process.id()),
                             [&](pid_t thread) { return is_in_long_transfer(process.id(), thread); });
}

void await_safe_stop(const Process& process) {
  for (const Ns deadline = monotonic_now() + longest_wait; is_in_long_transfer(process);
       record::pause_for(millisecond)) {
    if (monotonic_now() > deadline)
      throw Error(fmt::format(
          "process {} is blocked in a transfer on a pipe or socket, which a stop would cut short. Try again later.",
          process.id()));
  }
}

bool fails_when_stopped(long call) {
  constexpr std::array calls{SYS_epoll_wait, SYS_epoll_pwait,  SYS_epoll_pwait2,   SYS_rt_sigtimedwait, SYS_semop,
                             SYS_semtimedop, SYS_io_getevents, SYS_io_uring_enter, SYS_accept,          SYS_accept4,
                             SYS_connect,    SYS_recvfrom,     SYS_recvmsg,        SYS_recvmmsg,        SYS_sendto,
                             SYS_sendmsg,    SYS_sendmmsg,     SYS_read,           SYS_readv,           SYS_write,
                             SYS_writev,     SYS_sendfile};
  return std::ranges::count(calls, call) > 0;
}

wire::Registers Stop::Thread::general() const {
  const user_regs_struct& r = registers;
  return {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
          r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
}

Ns Stop::during(const Process& process, const std::function<void(Stop&)>& work, pid_t one) {
  Ns stood = 0;
  const auto attempt = [&] {
    if (one == 0) await_safe_stop(process);
    const Ns begin = monotonic_now();
    bool is_done = false;
    try {
      Stop stop(process);
      stop.halt(one);
      work(stop);
      is_done = true;
    } catch (const TryAgain&) {
      is_done = false;
    }
    stood += monotonic_now() - begin;
    return is_done;
  };
  // A thread that never stopped cannot be detached, but the kernel frees it when its tracer ends.
  for (int count = 0; !std::async(std::launch::async, attempt).get(); ++count) {
    if (count == most_attempts)
      throw Error(
          fmt::format("process {} was never in a state that could be changed safely. Try again.", process.id()));
    record::pause_for(millisecond);
  }
  return stood;
}

Stop::~Stop() {
  if (threads_.size() > 1) process_.note_stop(monotonic_now());
  for (const Thread& thread : threads_) ptrace(PTRACE_DETACH, thread.id, 0, thread.signal);
}

bool Stop::seize(pid_t id) {
  for (int attempt = 0; ptrace(PTRACE_SEIZE, id, 0, PTRACE_O_TRACESYSGOOD) != 0; ++attempt) {
    const int cause = errno;
    if (cause == ESRCH || record::has_ended(id)) return false;
    // Another Culprit lets go within moments.
    errno = cause;
    if (attempt == most_seize_attempts || (attempt > 2 && !threads_.empty() && status_of(id, "TracerPid") == "0"))
      refuse_tracing(process_.id());
    record::pause_for(millisecond);
  }
  return true;
}

std::optional<int> Stop::await(pid_t id) {
  for (const Ns begin = monotonic_now();;) {
    // WNOWAIT leaves a signal with the thread, so that it is not lost if we are killed.
    siginfo_t info{};
    if (waitid(P_PID, id, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0) return std::nullopt;
    if (info.si_pid != 0 && info.si_code == CLD_TRAPPED) return info.si_status;
    // The main thread's end is for its parent to collect.
    if (info.si_pid != 0 && id != process_.id()) waitpid(id, nullptr, WNOHANG | __WALL);
    const Ns waited = monotonic_now() - begin;
    if (info.si_pid != 0 || (waited > millisecond && status_of(id, "State").starts_with('Z'))) return std::nullopt;
    if (waited > longest_wait)
      throw Error(fmt::format("thread {} did not stop within {}; it may be stuck in I/O. Try again later.", id,
                              format_seconds(to_seconds(longest_wait))));
    if (waited < longest_spin_for_stop) {
      std::this_thread::yield();
    } else {
      record::pause_for(waited / waited_over_stop_pause);
    }
  }
}

void Stop::mend_call(Thread& thread) {
  user_regs_struct& registers = thread.registers;
  const auto call = static_cast<long>(registers.orig_rax);
  if (static_cast<long>(registers.rax) != -EINTR || !fails_when_stopped(call)) return;
  registers.rax = repeat_unless_handled;
  ptrace(PTRACE_SETREGS, thread.id, 0, &registers);
  const Timeout timeout = timeout_of(registers, process_);
  if (timeout.length <= 0 || thread.signal != 0 || !is_overdue(thread.id, timeout.length)) return;
  registers.rax = timeout.result;
  ptrace(PTRACE_SETREGS, thread.id, 0, &registers);
}

void Stop::halt(pid_t one) {
  std::set<pid_t> seen;
  // A thread that still runs may start another.
  for (bool has_new = true; has_new;) {
    std::vector<pid_t> seized;
    for (const pid_t id : one != 0 ? std::vector{one} : threads_of(process_.id())) {
      if (seen.insert(id).second && seize(id)) seized.push_back(id);
    }
    for (const pid_t id : seized) ptrace(PTRACE_INTERRUPT, id, 0, 0);
    std::exception_ptr failure;
    for (const pid_t id : seized) {
      try {
        const std::optional<int> code = await(id);
        Thread thread{id, code && !is_event(*code) ? *code : 0};
        if (code && ptrace(PTRACE_GETREGS, id, 0, &thread.registers) == 0) mend_call(threads_.emplace_back(thread));
      } catch (const Error&) {
        failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
    has_new = !seized.empty();
  }
  if (!process_.is_alive() || (one == 0 && threads_.empty())) throw Gone(process_.id());
}

void Stop::move(const std::map<std::uint64_t, std::uint64_t>& places) {
  if (places.empty()) return;
  for (Thread& thread : threads_) {
    if (const auto place = places.find(thread.registers.rip); place != places.end()) {
      thread.registers.rip = place->second;
      ptrace(PTRACE_SETREGS, thread.id, 0, &thread.registers);
    }
    // In a signal's frame, the flags and then the code segment follow the address.
    const std::uint64_t top = thread.registers.rsp / 8 * 8;
    const auto words = process_.get<std::uint64_t>(top, searched_stack_bytes / 8);
    for (std::size_t i = 0; i + 2 < words.size(); ++i) {
      if ((words[i + 2] & 0xFFFFFFFFU) == thread.registers.cs && places.contains(words[i]))
        process_.put(top + 8 * i, places.at(words[i]));
    }
  }
}

long Stop::call(std::uint64_t spare, long number, const std::array<std::uint64_t, 6>& arguments) {
  const auto chosen = std::ranges::find(threads_, 0, &Thread::signal);
  if (chosen == threads_.end()) throw TryAgain();
  Thread& thread = *chosen;
  if (has_own_seccomp_filter(thread.id))
    throw Unsafe("the program has a seccomp filter of its own, which might kill it for mapping the probes' memory");
  const user_regs_struct& old = thread.registers;

  // What follows the call runs only if we are killed: it puts the thread back as it was.
  const auto [address, result] = resumption(old);
  Assembler code(spare);
  code.bytes({0x0F, 0x05});
  const std::array<std::pair<unsigned, std::uint64_t>, 9> saved{{{0, result},
                                                                 {1, old.rcx},
                                                                 {2, old.rdx},
                                                                 {6, old.rsi},
                                                                 {7, old.rdi},
                                                                 {8, old.r8},
                                                                 {9, old.r9},
                                                                 {10, old.r10},
                                                                 {11, old.r11}}};
  for (const auto& [name, value] : saved) code.load(name, value);
  code.jump_far(address);
  const std::string before = process_.read(spare, code.text().size());
  process_.write(spare, code.text());

  user_regs_struct registers = old;
  std::tie(registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9) =
      std::tuple_cat(arguments);
  std::tie(registers.rax, registers.orig_rax, registers.rip) = std::tuple(number, -1, spare);
  ptrace(PTRACE_SETREGS, thread.id, 0, &registers);
  const auto resume = [&](__ptrace_request request) {
    ptrace(request, thread.id, 0, 0);
    const std::optional<int> stop = await(thread.id);
    if (!stop) throw Gone(process_.id());
    if (*stop != at_system_call && !is_event(*stop)) thread.signal = *stop;
    return *stop;
  };
  int passed = 0;
  while (passed < 2 && thread.signal == 0) passed += resume(PTRACE_SYSCALL) == at_system_call ? 1 : 0;
  ptrace(PTRACE_GETREGS, thread.id, 0, &registers);
  if (passed == 2) {
    // Only at this kind of stop does the kernel go on to repeat the thread's own call.
    ptrace(PTRACE_INTERRUPT, thread.id, 0, 0);
    ptrace(PTRACE_SETREGS, thread.id, 0, &old);
    resume(PTRACE_CONT);
  }
  ptrace(PTRACE_SETREGS, thread.id, 0, &old);
  process_.write(spare, before);
  if (thread.signal != 0 && is_fault_at(thread.id, spare, spare_bytes)) {
    thread.signal = 0;
    throw Unsafe("the program may not run the code that maps memory for probes");
  }
  if (passed < 2) throw TryAgain();
  return static_cast<long>(registers.rax);
}

}  // namespace culprit::live
