#include "live/pipe.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "record/clocks.hpp"

namespace culprit::live {
namespace {

constexpr std::size_t longest_line = 1U << 20U;

}  // namespace

std::optional<std::string> LineReader::read_line(Ns patience) {
  for (const Ns deadline = monotonic_now() + patience;;) {
    const std::size_t end = pending_.find('\n');
    if (end != std::string::npos || (has_ended_ && !pending_.empty())) {
      std::string line = pending_.substr(0, end);
      pending_.erase(0, end == std::string::npos ? end : end + 1);
      return line;
    }
    if (pending_.size() > longest_line) pending_.resize(longest_line);
    pollfd input{descriptor_, POLLIN, 0};
    const timespec timeout = record::to_timespec(std::max<Ns>(deadline - monotonic_now(), 0));
    if (has_ended_ || ppoll(&input, 1, &timeout, nullptr) <= 0) return std::nullopt;
    std::array<char, 16384> buffer;
    const ssize_t got = read(descriptor_, buffer.data(), buffer.size());
    has_ended_ = got <= 0;
    if (got > 0) pending_.append(buffer.data(), got);
  }
}

Pipe::Pipe(const std::vector<std::string>& command) {
  std::array<int, 2> ends{-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  const Descriptor theirs(ends[1]);
  socket_ = Descriptor(ends[0]);
  reader_ = LineReader(ends[0]);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&files, theirs.get(), number);
  posix_spawnattr_t settings;
  posix_spawnattr_init(&settings);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&settings, &signals);
  sigaddset(&signals, SIGINT);
  posix_spawnattr_setsigdefault(&settings, &signals);
  posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  std::vector<char*> words(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) words[i] = const_cast<char*>(command[i].c_str());
  if (posix_spawnp(&id_, words[0], &files, &settings, words.data(), environ) != 0) id_ = 0;
  posix_spawnattr_destroy(&settings);
  posix_spawn_file_actions_destroy(&files);
}

Pipe::~Pipe() {
  if (id_ == 0) return;
  shutdown(socket_.get(), SHUT_WR);
  for (const Ns deadline = monotonic_now() + 5 * second; !is_at_end() && monotonic_now() < deadline;) read_line(second);
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

void Pipe::write(std::string_view text) const { send(socket_.get(), text.data(), text.size(), MSG_NOSIGNAL); }

void Pipe::interrupt() const {
  if (id_ != 0) kill(id_, SIGINT);
}

}  // namespace culprit::live
