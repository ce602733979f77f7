#pragma once

// What each thread of a process is doing, read from /proc. That stops nothing and wakes nothing.

#include "live/sampling/python.hpp"
#include "record/blocked_call.hpp"

namespace culprit::live {

enum class Activity : std::uint8_t { running, lock, barrier, message, handoff, io, sleep, idle, join };
inline constexpr std::array activity_names{"cpu", "lock",  "barrier", "message", "handoff",
                                           "io",  "sleep", "idle",    "join"};

/// One thread at one moment.
struct Sighting {
  pid_t thread = 0;
  int number = 0;  ///< In order of creation; the main thread is 0.
  std::string name;
  Activity activity = Activity::running;
  bool is_blocked = false;      ///< Otherwise any wait is a spin.
  bool is_parked = false;       ///< It is not one of the threads that do the work.
  bool needs_a_thread = false;  ///< It is blocked with no deadline, and only a thread of its process can wake it.
  bool makes_task = false;      ///< It is in the OpenMP call that does.
  wire::SampleRow sample{};
  long call = -1;
  std::array<std::uint64_t, 6> arguments{};
  std::uint64_t object = 0;  ///< What it waits for: an address, or a hash of a file's name.
  std::string object_name;
  pid_t awaited = 0;  ///< A mutex's holder, or the thread that it joins.
  Ns cpu = 0;         ///< Since the sighting before.
  long runs = 0;      ///< How often it was given a core since then.
};

class Threads {
 public:
  Threads(const Process& process, const Image& image) : process_(process), image_(image) {}

  std::vector<Sighting> look(Sampler& sampler);
  /// The thread that holds a pthread mutex, or 0.
  [[nodiscard]] pid_t holder_of(std::uint64_t mutex) const;

 private:
  struct Known {
    record::ThreadFiles files;
    Ns cpu = 0;
    long runs = -1;
    Ns first_seen = monotonic_now();
    Ns ran = 0;        ///< When it was last seen to have run.
    Ns unsampled = 0;  ///< CPU time that no sample stands for, which is the kernel's.
    double load = 0;   ///< Its share of a core in about the last second.
    Sighting last;
    Sighting in_wait;  ///< The last time that it was blocked on a lock, or in MPI.
  };

  void list();
  /// The library function that the site calls, which is missing from the stack if it has ended by a jump.
  const std::string& callee_of(const Route& route);
  std::optional<Activity> activity_in(const Route& route);
  void judge_running(Sighting& sighting, const Route& route);
  static void account_for_kernel(Known& known, Sighting& sighting, Sampler& sampler);
  void read_call(Known& known, Sampler& sampler);
  void name_futex(Sighting& sighting, const Route& route, const record::BlockedCall& call);

  const Process& process_;
  const Image& image_;
  PythonFrames python_{process_, image_};
  std::map<pid_t, Known> known_;
  std::map<std::uint64_t, std::string> names_;
  std::map<const Route*, std::string> callees_;
  std::map<std::string, std::uint64_t> locks_;  ///< That each function was last seen to wait for.
  Ns listed_ = 0;
  Ns looked_ = monotonic_now();
  int count_ = 0;
};

}  // namespace culprit::live
