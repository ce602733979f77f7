// From looks and timed calls to the rows of a recording.

#include "live/sampling/transcript.hpp"

#include <sys/syscall.h>

#include "base/statistics.hpp"

namespace culprit::live {
namespace {

using Entry = Transcript::Entry;
using Look = Transcript::Look;
using Object = Transcript::Object;
using wire::Op;

/// Stand-ins for objects that have no address.
constexpr std::uint64_t openmp_team = 8;
constexpr std::uint64_t job_ranks = wire::global_object | 8;
/// Orders calls that fall on one moment.
constexpr Ns step = 10;
constexpr Ns shortest_block = 2 * microsecond;
/// Waits with less than one part in this many of the run are too few to call brief or long.
constexpr Ns run_over_brief_waits = 50;
/// A wait that is this many times shorter than a wake-up is the call's own cost.
constexpr double wake_over_brief_wait = 5;
/// A thread with this many tenths of the CPU time that we expected has lost the rest only to our looking.
constexpr Ns least_cpu_tenths = 7;

Op op_for_io(long call) {
  if (call == SYS_read || call == SYS_readv || call == SYS_pread64 || call == SYS_recvfrom || call == SYS_recvmsg)
    return Op::read;
  return call == SYS_write || call == SYS_writev || call == SYS_pwrite64 || call == SYS_sendto || call == SYS_sendmsg
             ? Op::write
             : Op::other_io;
}

}  // namespace

class Transcript::Writer {
 public:
  Writer(Transcript& transcript, wire::Rows& rows, int cores) : all_(transcript), rows_(rows), cores_(cores) {}

  void write() {
    add_timed_calls();
    find_brief_waits();
    survey();
    for (const Look& look : all_.looks_) {
      add_meetings(look);
      add_waits(look);
      add_work(look, add_locks(look));
    }
    for (auto& [id, thread] : threads_) {
      end_wait(thread, thread.last);
      if (thread.last < all_.looks_.back().to)
        rows_.lives.push_back({thread.last, as_id(thread.process), as_id(id), wire::Life::thread_end});
    }
  }

  std::map<Activity, Ns> unexplained;
  Ns working = 0;

 private:
  struct Thread {
    pid_t process = 0;
    Ns last = 0;
    Ns cpu = 0;       ///< As the scheduler counted it.
    Ns expected = 0;  ///< If the program had the cores to itself.
    Ns sampled = 0;   ///< Which leaves the kernel out.
    bool ever_blocks = false;
    std::map<std::string, int> routines;
    wire::UsageRow usage{};
    std::optional<std::pair<Entry, Ns>> wait;  ///< One that may go on in the next look, and its start.
  };
  struct Meeting {
    std::set<pid_t> team;
    std::map<pid_t, std::pair<Entry, Ns>> waiters;
    std::map<pid_t, std::uint32_t> stacks;
    std::uint64_t generation = 0;
    bool is_serial = false;
  };

  static std::uint32_t as_id(pid_t id) { return static_cast<std::uint32_t>(id); }

  [[nodiscard]] Ns share_of(const Look& look) const {
    const auto running = std::ranges::count(look.entries, false, &Entry::is_blocked);
    return running > cores_ ? portion(look.to - look.from, cores_, running) : look.to - look.from;
  }

  void add_timed_calls() {
    std::ranges::stable_sort(all_.calls_, {}, &wire::CallRow::time_ns);
    std::map<Object, std::pair<std::uint64_t, Ns>> generations;
    for (wire::CallRow row : all_.calls_) {
      const Activity activity = row.op == Op::barrier ? Activity::barrier : Activity::handoff;
      const Ns end = row.time_ns + row.duration_ns;
      if (!all_.traced_[activity] || end < all_.looks_.front().from) continue;
      if (row.op == Op::barrier) {
        // One who arrives after another has left is at the next.
        auto& [generation, first_end] = generations[{row.process, row.object}];
        if (row.time_ns > first_end) std::tie(generation, first_end) = std::pair(generation + 1, end);
        std::tie(row.value, first_end) = std::pair(generation, std::min(first_end, end));
      }
      if (row.op == Op::futex_wait && row.duration_ns < shortest_block) continue;
      if (row.op == Op::futex_wait) row.flags = wire::contended;
      if (row.op == Op::broadcast) std::tie(row.op, row.value) = std::pair(Op::futex_wake, INT32_MAX);
      timed_[static_cast<pid_t>(row.thread)][end] = row.time_ns;
      rows_.calls.push_back(row);
    }
  }

  /// Whether the call that it was seen in is among the timed ones.
  bool is_timed(const Entry& entry, const Look& look) {
    const std::map<Ns, Ns>& own = timed_[entry.thread];
    const Route& route = all_.sampler_.route(entry.stack);
    return (entry.activity == Activity::handoff || entry.activity == Activity::barrier) && entry.is_blocked &&
           !route.is_in_openmp && !own.empty() && all_.traced_[entry.activity] && look.to > own.begin()->second &&
           look.from < own.rbegin()->first;
  }

  /// The longest stretch of the look that is in no timed call, and how much such time there is in all.
  std::tuple<Ns, Ns, Ns> free_time(pid_t thread, const Look& look) {
    std::tuple<Ns, Ns, Ns> found{look.from, look.from, 0};
    auto& [from, to, sum] = found;
    const std::map<Ns, Ns>& own = timed_[thread];
    auto call = own.upper_bound(look.from);
    for (Ns at = look.from; at < look.to; at = call != own.end() ? call++->first : look.to) {
      const Ns until = std::clamp(call != own.end() ? call->second : look.to, at, look.to);
      if (until - at > to - from) std::tie(from, to) = std::pair(at, until);
      sum += until - at;
    }
    return found;
  }

  /// Without probes, each time that a thread gets a core stands for a wait that has ended.
  void find_brief_waits() {
    std::map<Activity, Ns> times;
    std::map<pid_t, std::map<Activity, Ns>> waits;
    std::map<pid_t, double> runs;
    for (const Look& look : all_.looks_) {
      for (const Entry& entry : look.entries) {
        runs[entry.thread] += entry.runs;
        if (!entry.is_parked && entry.activity != Activity::running && !is_timed(entry, look))
          waits[entry.thread][entry.activity] += look.to - look.from;
      }
    }
    std::map<Activity, double> counts;
    for (const auto& [thread, own] : waits) {
      add_all(times, own);
      counts[heaviest(own)] += runs[thread];
    }
    const double length_s = to_seconds(all_.looks_.back().to - all_.looks_.front().from);
    for (const Activity activity : {Activity::barrier, Activity::message, Activity::handoff}) {
      const bool is_unprobed =
          activity == Activity::handoff ? !all_.traced_[activity] : activity == Activity::barrier && !all_.has_probes;
      const double count = std::max(is_unprobed ? counts[activity] : 0, all_.calls_per_s[activity] * length_s);
      const double each = static_cast<double>(times[activity]) / std::max(count, 1.0);
      if (times[activity] * run_over_brief_waits > all_.looks_.back().to - all_.looks_.front().from &&
          each * wake_over_brief_wait < static_cast<double>(all_.longest_wake_))
        brief_[activity] = each;
    }
  }

  /// Where all of a team must arrive before any goes on.
  std::optional<Object> meeting_of(const Entry& entry) {
    if (brief_.contains(entry.activity)) return std::nullopt;
    const Route& route = all_.sampler_.route(entry.stack);
    if (entry.activity == Activity::barrier && !route.is_in_openmp && !timed_[entry.thread].empty())
      return std::nullopt;
    if (entry.activity == Activity::barrier)
      return Object{entry.process, route.is_in_openmp || entry.object == 0 ? openmp_team : entry.object};
    // Of two ranks, the one that is awaited is certain.
    if (entry.activity == Activity::message && !only_transfer_ &&
        (all_.members_.size() == 2 || route.calls(symbols::Role::meets_all_ranks)))
      return Object{0, job_ranks};
    return std::nullopt;
  }

  /// Where ranks are mostly inside MPI together, they are moving data, and one that is seen outside is not late.
  [[nodiscard]] bool ranks_only_transfer() const {
    Ns together = 0;
    Ns alone = 0;
    for (const Look& look : all_.looks_) {
      const auto inside =
          static_cast<std::size_t>(std::ranges::count(look.entries, Activity::message, &Entry::activity));
      if (inside > 0) (inside >= all_.members_.size() ? together : alone) += look.to - look.from;
    }
    return together > alone;
  }

  void survey() {
    for (const Look& look : all_.looks_) {
      for (const Entry& entry : look.entries) {
        const auto [known, is_new] = threads_.try_emplace(entry.thread, entry.process);
        Thread& thread = known->second;
        if (is_new) introduce(entry, look.from);
        thread.last = look.to;
        thread.cpu += entry.cpu;
        thread.ever_blocks |= entry.is_blocked;
        thread.expected += entry.is_blocked ? 0 : share_of(look);
        const Route& route = all_.sampler_.route(entry.stack);
        if (!entry.is_parked) ++thread.routines[route.routine];
        if (const auto meeting = meeting_of(entry)) {
          meetings_[*meeting].team.insert(entry.thread);
          meetings_[*meeting].stacks[entry.thread] = meetings_[*meeting].stacks[0] = entry.stack;
        }
        if (entry.activity == Activity::lock)
          lock_stacks_[lock_of(entry)][entry.thread] = lock_stacks_[lock_of(entry)][0] = entry.stack;
        if (route.is_under_openmp) openmp_threads_.insert(entry.thread);
      }
      for (const wire::SampleRow& row : look.samples) {
        const auto thread = threads_.find(static_cast<pid_t>(row.thread));
        if (thread != threads_.end() && row.kind != wire::SampleKind::faults) thread->second.sampled += row.weight;
      }
    }
    for (auto& [object, meeting] : meetings_) complete_team(object, meeting);
  }

  void introduce(const Entry& entry, Ns time) {
    const std::vector<int>& cores = all_.cores_[entry.thread];
    if (entry.thread == entry.process)
      rows_.lives.push_back(
          {time, as_id(entry.process), as_id(entry.thread), wire::Life::image, 0, static_cast<std::uint64_t>(cores_)});
    rows_.lives.push_back({time, as_id(entry.process), as_id(entry.thread), wire::Life::thread_start,
                           entry.thread != entry.process ? as_id(entry.process) : 0, 0, as_id(entry.thread)});
    rows_.usages.push_back(threads_[entry.thread].usage = {time, as_id(entry.process), as_id(entry.thread)});
    rows_.scheduler.push_back({time, as_id(entry.process), as_id(entry.thread), 0, 0,
                               static_cast<std::uint32_t>(cores.size()), cores.empty() ? 0 : as_id(cores.front())});
  }

  /// The member that always comes last is never seen waiting.
  void complete_team(const Object& object, Meeting& meeting) {
    std::set<std::string> routines;
    for (const pid_t member : meeting.team) routines.insert(heaviest(threads_[member].routines));
    for (const auto& [id, thread] : threads_) {
      const bool is_member = object.second == job_ranks
                                 ? id == thread.process && all_.members_[id].rank >= 0
                                 : thread.process == object.first &&
                                       (object.second == openmp_team ? openmp_threads_.contains(id)
                                                                     : routines.contains(heaviest(thread.routines)));
      if (is_member) meeting.team.insert(id);
    }
  }

  wire::CallRow& add_call(const Entry& entry, Op op, Ns from, Ns to, std::uint64_t object) {
    return rows_.calls.emplace_back(wire::CallRow{from, as_id(entry.process), as_id(entry.thread), op, 0,
                                                  all_.sampler_.route(entry.stack).call, to - from, object, 0, 0, 1});
  }

  void add_meetings(const Look& look) {
    std::map<Object, std::map<pid_t, Entry>> present;
    for (const Entry& entry : look.entries) {
      if (const auto meeting = meeting_of(entry)) present[*meeting][entry.thread] = entry;
    }
    for (auto& [object, meeting] : meetings_) {
      std::map<pid_t, Entry>& now = present[object];
      const auto is_absent = [&](pid_t id) {
        return !now.contains(id) && std::ranges::count(look.entries, id, &Entry::thread) > 0;
      };
      // With everyone inside, it is over already.
      const bool is_complete = std::ranges::none_of(meeting.team, is_absent);
      if (is_complete ||
          std::ranges::any_of(meeting.waiters, [&](const auto& waiter) { return !now.contains(waiter.first); }))
        end_meeting(object, meeting, look.from);
      const bool was_serial =
          std::exchange(meeting.is_serial, !is_complete && !now.empty() && is_serial(look, object, meeting, now));
      if (meeting.is_serial && !was_serial) end_meeting(object, meeting, look.from + step / 2, true);
      for (const auto& [id, entry] : now) {
        if (!is_complete) meeting.waiters.try_emplace(id, entry, look.from + step);
        if (is_complete) add_call(entry, Op::poll, look.from + step, look.to - step, 0);
        if (is_complete) unexplained[entry.activity] += look.to - look.from;
      }
      if (&look == &all_.looks_.back()) end_meeting(object, meeting, look.to);
    }
  }

  /// Whether OpenMP's master is outside any parallel region, so that the others have no share in its work.
  bool is_serial(const Look& look, const Object& object, const Meeting& meeting,
                 const std::map<pid_t, Entry>& waiters) {
    return std::ranges::all_of(look.entries, [&](const Entry& entry) {
      if (!meeting.team.contains(entry.thread) || waiters.contains(entry.thread)) return true;
      const Route& route = all_.sampler_.route(entry.stack);
      return object.second == openmp_team && openmp_threads_.contains(entry.thread) && !route.is_under_openmp &&
             !route.routine.empty();
    });
  }

  void end_meeting(const Object& object, Meeting& meeting, Ns time, bool even_if_nobody_waits = false) {
    if (meeting.waiters.empty() && !even_if_nobody_waits) return;
    // Of those that were not seen waiting, each is the last in turn.
    std::size_t turn = ++meeting.generation;
    for (const pid_t id : meeting.team) {
      const auto waiter = meeting.waiters.find(id);
      const Entry late{threads_[id].process, id, 0,
                       meeting.stacks.contains(id) ? meeting.stacks[id] : meeting.stacks[0]};
      const bool has_waited = waiter != meeting.waiters.end();
      const Ns arrival = has_waited ? waiter->second.second
                                    : time - 1 - (turn++ % (meeting.team.size() - meeting.waiters.size()) == 0 ? 0 : 1);
      if (threads_[id].last >= time)
        add_call(has_waited ? waiter->second.first : late, Op::barrier, arrival, time, object.second).value =
            meeting.generation;
    }
    meeting.waiters.clear();
  }

  /// A lock with no address is known by where it is taken.
  static Object lock_of(const Entry& entry) {
    return {entry.process, entry.object != 0 && entry.object < wire::global_object ? entry.object : 16};
  }

  /// Returns the stack to show for each holder.
  std::map<pid_t, std::uint32_t> add_locks(const Look& look) {
    std::map<Object, std::vector<const Entry*>> waiters;
    for (const Entry& entry : look.entries) {
      if (entry.activity == Activity::lock) waiters[lock_of(entry)].push_back(&entry);
    }
    std::map<pid_t, std::uint32_t> shown;
    for (const auto& [lock, queue] : waiters) {
      std::map<pid_t, std::uint32_t>& stacks = lock_stacks_[lock];
      // Where the lock does not say who has it, that is one of its users who is not waiting.
      std::vector<const Entry*> suspects;
      for (const Entry& entry : look.entries) {
        const pid_t known = queue.front()->awaited;
        const bool is_free =
            entry.activity == Activity::running || entry.activity == Activity::io || entry.activity == Activity::sleep;
        if ((is_free || (known != 0 && entry.activity != Activity::lock)) &&
            (known != 0 ? entry.thread == known : stacks.contains(entry.thread)))
          suspects.push_back(&entry);
      }
      const std::size_t turn = turns_[lock]++;
      if (suspects.empty()) {
        for (const Entry* waiter : queue) add_call(*waiter, Op::poll, look.from + step, look.to - step, 0);
        unexplained[Activity::lock] += (look.to - look.from) * std::ssize(queue);
        continue;
      }
      Entry holder = *suspects[turn % suspects.size()];
      if (const auto& seen = all_.holders[lock]; !seen.empty()) shown[holder.thread] = seen[turn % seen.size()];
      holder.stack = stacks.contains(holder.thread) ? stacks[holder.thread] : stacks[0];
      Ns time = look.to - step * (std::ssize(queue) + 2);
      add_call(holder, Op::lock, look.from + 1, look.from + 1, lock.second);
      add_call(holder, Op::unlock, time, time, lock.second);
      cut_short_[holder.thread] = time - 1;
      for (const Entry* waiter : queue) {
        wire::CallRow& row = add_call(*waiter, Op::lock, look.from + step, time += step, lock.second);
        std::tie(row.flags, row.peer, row.lag_ns) =
            std::tuple(wire::contended, as_id(holder.thread), row.duration_ns - step);
        add_call(*waiter, Op::unlock, time + 1, time + 1, lock.second);
      }
    }
    return shown;
  }

  void end_wait(Thread& thread, Ns time) {
    if (!thread.wait) return;
    const auto [entry, from] = *thread.wait;
    thread.wait.reset();
    const bool has_ended = time < thread.last;
    if (has_ended && entry.activity == Activity::handoff && entry.call == SYS_futex && !entry.is_parked) {
      rows_.sightings.push_back({(from + time - step) / 2, as_id(entry.process), as_id(entry.thread),
                                 wire::Blocking::futex, entry.stack, entry.object, time - step - from});
      return;
    }
    add_call(entry, Op::poll, from, time - step, 0).flags = has_ended ? 0 : wire::unfinished;
    if (has_ended && entry.activity != Activity::idle && !entry.is_parked) unexplained[entry.activity] += time - from;
  }

  /// A thread that keeps blocking can be sampled twice in one state, and is not spinning.
  bool spins(const Entry& entry) {
    return entry.may_spin && !entry.is_blocked &&
           (entry.activity == Activity::handoff ||
            (entry.activity == Activity::running && !threads_[entry.thread].ever_blocks));
  }

  void add_faults(const Look& look, Thread& thread, pid_t id) {
    for (const wire::SampleRow& row : look.samples) {
      if (row.thread != as_id(id) || row.kind != wire::SampleKind::faults) continue;
      thread.usage.faults += row.weight;
      rows_.samples.push_back(row);
    }
    if (thread.usage.faults > 0)
      thread.usage.system_ns = portion(thread.usage.cpu_ns, std::max<Ns>(thread.cpu - thread.sampled, 0), thread.cpu);
  }

  void add_brief(const Look& look, const Entry& entry) {
    const bool is_handoff = entry.activity == Activity::handoff;
    wire::CallRow& row = add_call(entry, is_handoff ? Op::futex_wait : Op::barrier, look.from + step, look.to - step,
                                  entry.object != 0 ? entry.object : openmp_team);
    std::tie(row.flags, row.inside_ns) = std::pair(wire::folded, row.duration_ns);
    row.count = static_cast<std::uint32_t>(static_cast<double>(row.duration_ns) / brief_[entry.activity]);
    if (!is_handoff) row.value = ++turns_[{}];  // It meets nobody.
  }

  void add_waits(const Look& look) {
    for (const Entry& entry : look.entries) {
      Thread& thread = threads_[entry.thread];
      const bool is_known = is_timed(entry, look) || std::get<2>(free_time(entry.thread, look)) < look.to - look.from;
      const bool is_brief = !is_known && !entry.is_parked && !spins(entry) && brief_.contains(entry.activity) &&
                            !all_.sampler_.route(entry.stack).routine.empty();
      if (is_brief) add_brief(look, entry);
      const bool may_block = entry.activity == Activity::running || entry.activity == Activity::lock ||
                             entry.activity == Activity::io || entry.activity == Activity::sleep;
      const bool is_open =
          !is_known && !is_brief && !meeting_of(entry) && !spins(entry) && (entry.is_parked || !may_block);
      if (entry.activity == Activity::handoff && entry.is_blocked && entry.runs > 0) end_wait(thread, look.from);
      if (thread.wait &&
          (!is_open || thread.wait->first.stack != entry.stack || thread.wait->first.object != entry.object) &&
          (!is_open || entry.is_blocked || thread.wait->first.activity != entry.activity))
        end_wait(thread, look.from);
      if (is_open && !thread.wait) thread.wait = {entry, look.from + step};
      if (!entry.is_parked) working += look.to - look.from;
    }
  }

  void add_work(const Look& look, const std::map<pid_t, std::uint32_t>& shown) {
    for (const Entry& entry : look.entries) {
      Thread& thread = threads_[entry.thread];
      const auto [from, to, free] = free_time(entry.thread, look);
      const Ns end = std::min(to - step, cut_short_[entry.thread] > look.from ? cut_short_[entry.thread] : to);
      const bool blocks = !thread.wait && (entry.activity == Activity::sleep || entry.activity == Activity::io);
      if (blocks && end > from + step)
        add_call(entry, entry.activity == Activity::sleep ? Op::sleep : op_for_io(entry.call), from + step, end,
                 entry.object);
      // A little less than expected is only our own looking.
      const bool is_exact =
          is_timed(entry, look) || (entry.activity == Activity::running && !timed_[entry.thread].empty());
      const Ns own = is_exact           ? portion(share_of(look), free, look.to - look.from)
                     : entry.is_blocked ? 0
                                        : share_of(look);
      const Ns cpu = portion(own, thread.cpu * 10 < thread.expected * least_cpu_tenths ? thread.cpu : thread.expected,
                             thread.expected);
      thread.usage.time_ns = look.to;
      thread.usage.cpu_ns += cpu;
      add_faults(look, thread, entry.thread);
      thread.usage.blocks += entry.is_blocked ? 1 : 0;
      thread.usage.preemptions += !entry.is_blocked && cpu < look.to - look.from ? 1 : 0;
      if (!entry.is_parked || thread.last == look.to) rows_.usages.push_back(thread.usage);
      const std::uint32_t stack = shown.contains(entry.thread) ? shown.at(entry.thread) : entry.stack;
      if (is_exact && !shown.contains(entry.thread) && all_.sampler_.has_perf()) {
        std::ranges::copy_if(look.samples, std::back_inserter(rows_.samples), [&](const wire::SampleRow& row) {
          return row.thread == as_id(entry.thread) &&
                 (row.kind == wire::SampleKind::running || row.kind == wire::SampleKind::in_kernel);
        });
      } else if ((entry.activity == Activity::running || spins(entry)) && stack != 0)
        rows_.samples.push_back({(look.from + look.to) / 2, as_id(entry.process), as_id(entry.thread),
                                 spins(entry) ? wire::SampleKind::spinning : wire::SampleKind::running, stack, cpu});
    }
  }

  Transcript& all_;
  wire::Rows& rows_;
  int cores_;
  bool only_transfer_ = ranks_only_transfer();
  std::map<pid_t, Thread> threads_;
  std::map<Object, Meeting> meetings_;
  std::map<Object, std::map<pid_t, std::uint32_t>> lock_stacks_;  ///< Where each thread waits for it; 0 is any.
  std::map<Activity, double> brief_;                              ///< With the time of each.
  std::map<Object, std::size_t> turns_;
  std::map<pid_t, Ns> cut_short_;
  std::map<pid_t, std::map<Ns, Ns>> timed_;  ///< Each thread's timed calls: their beginnings, by their ends.
  std::set<pid_t> openmp_threads_;
};

std::map<Activity, double> Transcript::add_rows(wire::Rows& rows, int cores) {
  Writer writer(*this, rows, cores);
  writer.write();
  std::map<Activity, double> shares;
  for (const auto& [activity, time] : writer.unexplained) shares[activity] = ratio(time, writer.working);
  return shares;
}

}  // namespace culprit::live
