#include "base/interrupt.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <deque>
#include <mutex>
#include <set>

#include "base/progress.hpp"
#include "base/text.hpp"

namespace culprit {
namespace {

// The fresh Culprit learns all through its environment. It heeds those variables only if the first has its own process
// id, so none that a shell has inherited can make it remove a file.
constexpr const char* process_variable = "CULPRIT_INTERRUPTED";
constexpr std::string_view sentence_prefix = "CULPRIT_INTERRUPTED_SAY=";
constexpr std::string_view draft_prefix = "CULPRIT_INTERRUPTED_DRAFT=";

pid_t owner = 0;
std::mutex noting;
std::vector<std::string> sentences;
std::set<Path> drafts;

/// A handler cannot allocate, and may run in any thread. So each change makes a new environment, and none is freed.
struct Environment {
  std::vector<std::string> entries;
  std::vector<char*> pointers;
};
std::atomic<char* const*> next_environment = nullptr;

void prepare_environment() {
  if (owner == 0) return;
  static auto& all = *new std::deque<Environment>;
  Environment& made = all.emplace_back();
  made.entries.push_back(fmt::format("{}={}", process_variable, owner));
  for (const std::string& sentence : sentences) made.entries.push_back(fmt::format("{}{}", sentence_prefix, sentence));
  for (const Path& draft : drafts) made.entries.push_back(fmt::format("{}{}", draft_prefix, draft.string()));
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with(process_variable)) made.entries.emplace_back(*entry);
  }
  for (std::string& entry : made.entries) made.pointers.push_back(entry.data());
  made.pointers.push_back(nullptr);
  next_environment = made.pointers.data();
}

void on_interrupt(int number) {
  // A child has this handler until its exec.
  if (getpid() == owner) {
    erase_progress_now();
    const std::array<const char*, 3> words{"culprit", number == SIGINT ? "INT" : "TERM", nullptr};
    execve("/proc/self/exe", const_cast<char* const*>(words.data()), next_environment);
  }
  end_by_signal(number);
}

}  // namespace

void catch_interrupts() {
  owner = getpid();
  sentences.clear();
  prepare_environment();
  struct sigaction action{};
  action.sa_handler = on_interrupt;
  // The mask outlasts the exec, so a second Ctrl-C waits until all is tidy.
  sigaddset(&action.sa_mask, SIGINT);
  sigaddset(&action.sa_mask, SIGTERM);
  for (const int number : {SIGINT, SIGTERM}) {
    struct sigaction old{};
    if (sigaction(number, nullptr, &old) == 0 && old.sa_handler != SIG_IGN) sigaction(number, &action, nullptr);
  }
}

void note_kept(const std::string& sentence) {
  const std::scoped_lock alone(noting);
  if (std::ranges::count(sentences, sentence) == 0) sentences.push_back(sentence);
  prepare_environment();
}

std::vector<std::string> what_was_kept() { return sentences; }

void note_draft(const Path& path) {
  const std::scoped_lock alone(noting);
  drafts.insert(path);
  prepare_environment();
}

void forget_draft(const Path& path) {
  const std::scoped_lock alone(noting);
  if (drafts.erase(path) > 0) prepare_environment();
}

bool resume_after_interrupt() {
  const char* process = std::getenv(process_variable);
  if (process == nullptr || process != std::to_string(getpid())) return false;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    std::error_code problem;
    if (text.starts_with(sentence_prefix)) sentences.emplace_back(text.substr(sentence_prefix.size()));
    if (text.starts_with(draft_prefix)) std::filesystem::remove_all(text.substr(draft_prefix.size()), problem);
  }
  return true;
}

void end_by_signal(int number) {
  std::signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  raise(number);
  _exit(128 + number);
}

}  // namespace culprit
