#include "record/child.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include <fcntl.h>
#include "base/error.hpp"
#include "base/text.hpp"
#include "record/clocks.hpp"
#include "record/machine.hpp"
#include "record/signal_witness.hpp"
#include "wire/arena.hpp"

namespace culprit::record {
namespace {

/// Every signal that would end us and that comes from outside. The real-time ones are passed on too.
constexpr std::array passed_on{SIGHUP,  SIGINT,    SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM,
                               SIGABRT, SIGVTALRM, SIGPROF, SIGXCPU, SIGIO,   SIGPWR,  SIGSTKFLT};

void append_to_variable(const char* name, const std::string& value) {
  const char* old = std::getenv(name);
  setenv(name, (old != nullptr && old[0] != '\0' ? fmt::format("{}:{}", old, value) : value).c_str(), 1);
}

/// LD_PRELOAD has no quoting, so a path with a separator in it goes through a link.
std::string preload_path() {
  const Path library = runtime_library();
  if (access(library.c_str(), R_OK) != 0) {
    throw Error(fmt::format("cannot read {}: {}. Install Culprit again.", library.string(), system_cause()));
  }
  if (library.string().find_first_of(" :") == std::string::npos) return library;
  const Path folder = fmt::format("/tmp/culprit-{}", getuid());
  const Path link = folder / fmt::format("libculprit-runtime-{:x}.so", std::hash<std::string>()(library));
  mkdir(folder.c_str(), 0700);
  struct stat status{};
  if (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != getuid() ||
      (symlink(library.c_str(), link.c_str()) != 0 && errno != EEXIST)) {
    throw Error(fmt::format("cannot preload {}: its path has a space or a colon. Install Culprit in another folder.",
                            library.string()));
  }
  return link;
}

void pass_on(pid_t program, int number, bool was_for_group) {
  if (!was_for_group) {
    kill(program, number);
  } else if (getpgid(program) == program && getpgrp() == getpid()) {
    // It has made a group of its own, as `timeout` does. Alone it would have been leading ours, and stayed in it.
    kill(-program, number);
  }
}

[[noreturn]] void become(const std::vector<std::string>& command, const Path& arena, const std::string& runtime,
                         int gate) {
  char go = 0;
  if (read(gate, &go, 1) != 1) _exit(125);
  if (access(arena.c_str(), F_OK) == 0) {
    // Last, so that the user's own preloaded libraries still see every call first.
    append_to_variable("LD_PRELOAD", runtime);
    setenv(wire::arena_variable, arena.c_str(), 1);
    // AddressSanitizer otherwise refuses to start behind a preloaded library.
    append_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
  }
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(words[0], words.data());
  const int cause = errno;
  _exit(write(gate, &cause, sizeof cause) > 0 ? 127 : 125);
}

}  // namespace

Child::Child(const std::vector<std::string>& command, const Path& arena, const Variables& variables, const Path& output)
    : program_(command.front()) {
  const std::string runtime = preload_path();
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0 || (id_ = fork()) < 0) {
    throw Error(fmt::format("cannot start {}: {}. Check the limits in 'ulimit -a'.", program_, system_cause()));
  }
  if (id_ == 0) {
    close(ends[0]);
    prctl(PR_SET_PTRACER, getppid());  // Under Yama, this lets in the gdb that we may start.
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    if (!output.empty() &&
        (dup2(open(output.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), STDOUT_FILENO) < 0 ||
         dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO) < 0))
      _exit(125);
    become(command, arena, runtime, ends[1]);
  }
  close(ends[1]);
  gate_ = Descriptor(ends[0]);

  // All of this comes after the fork, so that the program inherits none of it.
  sigset_t watched;
  sigemptyset(&watched);
  sigaddset(&watched, SIGCHLD);
  for (const int number : passed_on) sigaddset(&watched, number);
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) sigaddset(&watched, number);
  pthread_sigmask(SIG_BLOCK, &watched, &old_mask_);
  signals_ = Descriptor(signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK));
  sigaction(SIGCHLD, nullptr, &old_actions_.front());
  sigaction(SIGPIPE, nullptr, &old_actions_.back());
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGPIPE, SIG_IGN);
  getrlimit(RLIMIT_NOFILE, &old_files_);
  raise_file_limit();
  witness_ = std::make_unique<SignalWitness>();
}

Child::~Child() {
  witness_.reset();
  // A Ctrl-C that ended the program must not end its diagnosis.
  signalfd_siginfo info{};
  while (read(signals_.get(), &info, sizeof info) > 0) continue;
  sigaction(SIGCHLD, &old_actions_.front(), nullptr);
  sigaction(SIGPIPE, &old_actions_.back(), nullptr);
  setrlimit(RLIMIT_NOFILE, &old_files_);
  pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
}

void Child::release() {
  int cause = 0;
  const bool failed = write_all(gate_.get(), "!") && read(gate_.get(), &cause, sizeof cause) > 0;
  gate_ = {};
  if (!failed) return;
  waitpid(id_, nullptr, 0);
  errno = cause;
  if (cause != ENOENT) {
    throw Error(fmt::format("cannot run {}: {}. Check that it is an executable file.", program_, system_cause()), 126);
  }
  const bool is_here = !contains(program_, "/") && access(program_.c_str(), X_OK) == 0;
  throw Error(fmt::format("cannot run {}: not found. {}", program_,
                          is_here ? fmt::format("Write it as ./{}.", program_) : "Check its name and your PATH."),
              127);
}

std::optional<int> Child::wait(Ns timeout_ns) {
  pollfd signals{signals_.get(), POLLIN, 0};
  const timespec timeout = to_timespec(timeout_ns);
  ppoll(&signals, 1, &timeout, nullptr);
  signalfd_siginfo info{};
  while (read(signals_.get(), &info, sizeof info) > 0) {
    was_interrupted_ |= info.ssi_signo == SIGINT || info.ssi_signo == SIGTERM || info.ssi_signo == SIGQUIT;
    if (info.ssi_signo == SIGCHLD) continue;
    const auto number = static_cast<int>(info.ssi_signo);
    const bool is_from_program = static_cast<pid_t>(info.ssi_pid) == id_;
    const bool is_our_cpu_limit = number == SIGXCPU && info.ssi_code == SI_KERNEL;
    const bool was_for_group = witness_->has_seen(number);
    if (!is_from_program && !is_our_cpu_limit) pass_on(id_, number, was_for_group);
  }
  // A plain wait would also take the stops of a thread of ours that traces it.
  siginfo_t ending{};
  if (waitid(P_PID, id_, &ending, WEXITED | WNOHANG | WNOWAIT) != 0 || ending.si_pid == 0 ||
      ending.si_code == CLD_TRAPPED)
    return std::nullopt;
  int status = 0;
  return wait4(id_, &status, WNOHANG, &usage_) == id_ ? std::optional(status) : std::nullopt;
}

int exit_status_of(int status) { return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status); }

Path find_program(const std::string& name) {
  if (contains(name, "/")) return name;
  const char* folders = std::getenv("PATH");
  for (const std::string_view folder : split(folders != nullptr ? folders : "/bin:/usr/bin", ':')) {
    Path candidate = Path(folder) / name;
    std::error_code problem;
    if (access(candidate.c_str(), X_OK) == 0 && !std::filesystem::is_directory(candidate, problem)) return candidate;
  }
  return {};
}

}  // namespace culprit::record
