#include "record/signal_witness.hpp"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "base/units.hpp"
#include "record/clocks.hpp"

namespace culprit::record {
namespace {

/// Slurm and systemd signal a job's processes one by one, and `timeout` signals its child before the group.
constexpr Ns signal_grace_ns = 20 * millisecond;

/// The length of Culprit's own part of its command line, from its name up to the "--" before the program.
std::size_t own_words_bytes() {
  const std::string line = read_file("/proc/self/cmdline").value_or("");
  const std::size_t end = std::min(line.find(std::string_view("\0--\0", 4)), line.size());
  // Under the tarball's launcher, the loader's words come first.
  return end - std::min(line.rfind(std::string(program_invocation_name) + '\0', end), end);
}

/// Answers until its parent closes the socket or dies.
[[noreturn]] void testify(int socket, std::size_t blanked_bytes) {
  // It must not keep the program's pipes open, and `pkill` must match it only where it matches the program.
  dup2(socket, 0);
  closefrom(1);
  prctl(PR_SET_NAME, "signal-witness");
  std::memset(program_invocation_name, 0, blanked_bytes);
  const timespec grace = to_timespec(signal_grace_ns);
  for (unsigned char number = 0; read(0, &number, 1) == 1;) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, number);
    const bool has_it = sigtimedwait(&wanted, nullptr, &grace) == number;
    if (write(0, &has_it, 1) != 1) break;
  }
  _exit(0);
}

}  // namespace

SignalWitness::SignalWitness() {
  const std::size_t blanked_bytes = own_words_bytes();
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  socket_ = Descriptor(ends[0]);
  const Descriptor witness_end(ends[1]);
  id_ = fork();
  if (id_ == 0) testify(witness_end.get(), blanked_bytes);
}

SignalWitness::~SignalWitness() {
  if (id_ < 0) return;
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

bool SignalWitness::has_seen(int number) {
  if (id_ < 0) return false;
  kill(id_, SIGCONT);  // The group may have been stopped, and only we continued.
  const auto question = static_cast<unsigned char>(number);
  bool has_it = false;
  if (send(socket_.get(), &question, 1, MSG_NOSIGNAL) != 1 || read(socket_.get(), &has_it, 1) != 1) return false;
  const bool was_merged = sigismember(&merged_, number) == 1;
  sigset_t pending;
  sigpending(&pending);
  sigdelset(&merged_, number);
  // Real-time signals are queued, and never merge.
  if (has_it && number < SIGRTMIN && sigismember(&pending, number) == 1) sigaddset(&merged_, number);
  return has_it || was_merged;
}

}  // namespace culprit::record
