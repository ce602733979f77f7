#pragma once

// From looks and timed calls to the rows of a recording. Each group of functions below has a file of its own.

#include "live/transcript/transcript.hpp"

namespace culprit::live {

class Transcript::Writer {
 public:
  Writer(Transcript& transcript, wire::Rows& rows, int cores) : all_(transcript), rows_(rows), cores_(cores) {}

  void write();

  std::map<Activity, Ns> unexplained;
  Ns working = 0;

 private:
  using Op = wire::Op;

  /// Stand-ins for objects that have no address.
  static constexpr std::uint64_t openmp_team = 8;
  static constexpr std::uint64_t job_ranks = wire::global_object | 8;
  /// Orders calls that fall on one moment.
  static constexpr Ns step = 10;

  struct Thread {
    pid_t process = 0;
    Ns last = 0;
    Ns cpu = 0;       ///< As the scheduler counted it.
    Ns expected = 0;  ///< If the program had the cores to itself.
    Ns sampled = 0;   ///< Which leaves the kernel out.
    bool ever_blocks = false;
    std::map<std::string, int> routines;
    std::map<std::string, int> work;  ///< How often it was seen running in each function.
    std::set<std::uint32_t> stacks;
    wire::UsageRow usage{};
    std::optional<std::pair<Entry, Ns>> wait;  ///< One that may go on in the next look, and its start.
  };
  struct Peer {
    Entry entry;
    Awaited::Link link;
  };
  struct Meeting {
    std::set<pid_t> team;
    std::map<pid_t, std::pair<Entry, Ns>> waiters;
    std::map<pid_t, std::uint32_t> stacks;
    std::uint64_t generation = 0;
    bool is_serial = false;
  };

  static std::uint32_t as_id(pid_t id) { return static_cast<std::uint32_t>(id); }

  // The threads, and the calls that probes have timed: writer.cpp.
  [[nodiscard]] Ns share_of(const Look& look) const;
  void add_timed_calls();
  /// Whether the call that it was seen in is among the timed ones.
  bool is_timed(const Entry& entry, const Look& look);
  /// The longest stretch of the look that is in no timed call, and how much such time there is in all.
  std::tuple<Ns, Ns, Ns> free_time(pid_t thread, const Look& look);
  void survey();
  /// The threads that libc has started get no handle.
  void mark_callbacks();
  void introduce(const Entry& entry, Ns time);
  wire::CallRow& add_call(const Entry& entry, Op op, Ns from, Ns to, std::uint64_t object);

  // Barriers and collectives: meetings.cpp.
  /// Where all of a team must arrive before any goes on.
  std::optional<Object> meeting_of(const Entry& entry);
  /// Where ranks are mostly inside MPI together, they are moving data, and one that is seen outside is not late.
  [[nodiscard]] bool ranks_only_transfer() const;
  /// Then OpenMP's waits are far shorter than a look, and only a probe could count them.
  [[nodiscard]] bool has_tiny_tasks() const;
  /// The member that always comes last is never seen waiting.
  void complete_team(const Object& object, Meeting& meeting);
  void add_meetings(const Look& look);
  /// Whether OpenMP's master is outside any parallel region, so that the others have no share in its work.
  bool is_serial(const Look& look, const Object& object, const Meeting& meeting, const std::map<pid_t, Entry>& waiters);
  void end_meeting(const Object& object, Meeting& meeting, Ns time, bool even_if_nobody_waits = false);

  // Locks: locks.cpp.
  /// A lock with no address is known by where it is taken.
  static Object lock_of(const Entry& entry);
  /// Returns the stack to show for each holder.
  std::map<pid_t, std::uint32_t> add_locks(const Look& look);

  // Every other wait: waits.cpp.
  /// Without probes, each time that a thread gets a core stands for a wait that has ended.
  void find_brief_waits();
  void add_brief(const Look& look, const Entry& entry);
  void add_waits(const Look& look);
  void end_wait(Thread& thread, Ns time);
  /// Of the threads at the other ends, the one that was busiest during the wait, if any was at work when it ended.
  std::optional<Peer> peer_of(const Entry& entry, Ns from, Ns to);
  /// False if nothing is known to have ended it.
  bool add_channel_wait(const Entry& entry, Ns from, Ns to);
  /// A thread that keeps blocking can be sampled twice in one state, and is not spinning.
  bool spins(const Entry& entry);

  // CPU time, samples and I/O: work.cpp.
  static Op op_for_io(long call);
  [[nodiscard]] bool is_much_in_kernel(const Thread& thread) const;
  void add_faults(const Look& look, Thread& thread, pid_t id);
  void add_work(const Look& look, const std::map<pid_t, std::uint32_t>& shown);

  Transcript& all_;
  wire::Rows& rows_;
  int cores_;
  bool only_transfer_ = ranks_only_transfer();
  bool has_tiny_tasks_ = has_tiny_tasks();
  std::map<pid_t, Thread> threads_;
  std::map<Object, Meeting> meetings_;
  std::map<Object, std::map<pid_t, std::uint32_t>> lock_stacks_;  ///< Where each thread waits for it; 0 is any.
  std::map<Activity, double> brief_;                              ///< With the time of each.
  std::map<Object, std::size_t> turns_;
  std::map<pid_t, Ns> cut_short_;
  std::map<pid_t, std::map<Ns, Ns>> timed_;  ///< Each thread's timed calls: their beginnings, by their ends.
  std::set<pid_t> openmp_threads_;
  std::set<pid_t> callbacks_;
  std::map<std::uint64_t, std::set<pid_t>> channel_users_;  ///< The threads that wait on each end.
};

}  // namespace culprit::live
