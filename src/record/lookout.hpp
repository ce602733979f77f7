#pragma once

// Finds blocking that no wrapper sees: futexes that are called inline, the locks inside libc, mapped files and raw
// system calls. At each tick the launcher glances at a few threads in turn. One that is blocked outside any wrapper is
// then watched closely for as long as it keeps doing that. formats/recording/waits/unwrapped.cpp makes calls of what
// was seen.

#include <map>
#include <set>

#include "record/blocked_call.hpp"
#include "record/sealer.hpp"

namespace culprit::record {

class Lookout {
 public:
  /// Watching takes no more than `budget` of one core.
  Lookout(Sealer& sealer, double budget) : sealer_(sealer), budget_(budget) {}

  /// Follows the threads that have started and ended in the sealer's rows, and if it `glances`, looks at some.
  void search(Ns now, bool glances);

  /// When `watch` next has something to do.
  [[nodiscard]] Ns due() const { return due_; }
  void watch();

 private:
  /// What a thread was blocked in, outside any wrapper.
  struct Place {
    BlockedCall call;
    wire::Blocking blocking;
    std::uint32_t stack = 0;
    std::uint64_t object = 0;
  };
  struct Reading {
    Ns time = 0;
    SchedulerTimes times;
  };
  struct Followed {
    std::uint32_t process = 0;
    std::pair<std::uint64_t, std::uint64_t> wrapped;  ///< The stack pointer and address of its last wrapped wait.
    long unwrapped_lead = 0;  ///< How many more looks have found it blocked outside a wrapper than inside one.
    int hunts_left = 8;       ///< For how many more spells it is watched although no block of it has been caught.
    long major_faults = 0;
    Reading last;        ///< At the latest glance.
    Reading still_calm;  ///< At the latest glance before it began to block rapidly.
  };
  struct Watched {
    ThreadFiles files;
    std::optional<Place> place;  ///< The latest.
    SchedulerTimes times;
    Ns looked = 0;
    Ns seen_blocked = 0;
    Ns still_since = 0;       ///< It has not run since then, or 0.
    double blocks_per_s = 0;  ///< Lately.

    /// Before this, a look would show nothing new.
    [[nodiscard]] Ns due() const;
  };

  void follow();
  /// Starts to watch the thread if it is blocked outside any wrapper. False if it has ended.
  bool glance_at(std::uint32_t thread, Followed& followed, Ns now);
  std::optional<Place> find_place(std::uint32_t thread, const ThreadFiles& files, const Watched* known);
  std::uint64_t object_of(std::uint32_t thread, const Place& place);
  std::uint64_t add_file(wire::ObjectRow row);
  bool has_read_from_disk(std::uint32_t thread);
  /// False once the thread is no longer worth watching.
  bool look_at(std::uint32_t thread, Watched& watched);

  Sealer& sealer_;
  double budget_;
  std::set<std::uint32_t> processes_;  ///< That have the runtime.
  std::map<std::uint32_t, Followed> followed_;
  std::map<std::uint32_t, Watched> watched_;
  std::map<std::uint32_t, std::pair<Ns, std::uint64_t>>
      mapped_files_;  ///< By process: when it was looked up, and which.
  std::set<std::uint64_t> files_;
  std::uint32_t last_glanced_ = 0;
  Ns due_ = std::numeric_limits<Ns>::max();
  Ns interval_ = millisecond;
  std::uint32_t dice_ = 1;
};

}  // namespace culprit::record
