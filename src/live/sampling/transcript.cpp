#include "live/sampling/transcript.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "record/event_writer.hpp"
#include "record/machine.hpp"
#include "record/namer.hpp"

namespace culprit::live {
namespace {

using Entry = Transcript::Entry;
using Look = Transcript::Look;
using Object = Transcript::Object;
using wire::Op;

constexpr std::size_t most_entries = 4'000'000;
/// Stand-ins for objects that have no address.
constexpr std::uint64_t openmp_team = 8;
constexpr std::uint64_t job_ranks = wire::global_object | 8;
/// Orders calls that fall on one moment.
constexpr Ns step = 10;

Op op_for_io(long call) {
  if (call == SYS_read || call == SYS_readv || call == SYS_pread64 || call == SYS_recvfrom || call == SYS_recvmsg)
    return Op::read;
  return call == SYS_write || call == SYS_writev || call == SYS_pwrite64 || call == SYS_sendto || call == SYS_sendmsg
             ? Op::write
             : Op::other_io;
}

}  // namespace

void Transcript::add(const std::vector<Subject*>& subjects) {
  const Ns now = monotonic_now();
  Look look{looks_.empty() ? now - millisecond : looks_.back().to, now};
  if (now - look.from < 100 * microsecond) return;
  for (const Subject* subject : subjects) {
    const pid_t process = subject->process.id();
    members_[process] = subject->member;
    for (const Sighting& seen : subject->sightings) {
      look.entries.push_back({process, seen.thread, seen.awaited, seen.sample.stack, seen.object, seen.cpu,
                              static_cast<std::int16_t>(seen.call), seen.activity, seen.is_blocked, seen.is_parked});
      if (!cores_.contains(seen.thread)) cores_[seen.thread] = record::allowed_cores(seen.thread);
      if (seen.object == 0 || !names_.try_emplace({process, seen.object}, seen.object_name).second) continue;
      const std::string& name = seen.object_name;
      if ((seen.object & wire::global_object) != 0) {
        using enum wire::ObjectKind;
        const auto kind = name.starts_with("socket:")                       ? socket
                          : name.starts_with("pipe:")                       ? pipe
                          : name.starts_with("anon_inode")                  ? event
                          : starts_with_any(name, {"/dev/pts", "/dev/tty"}) ? terminal
                                                                            : file;
        objects_.push_back({0, seen.object, kind, name});
      } else if (const record::Mapping* mapping = sampler_.sealer().spaces().find(process, seen.object, now, false)) {
        objects_.push_back({static_cast<std::uint32_t>(process), seen.object, wire::ObjectKind::memory, "", 0,
                            mapping->module->id, seen.object - mapping->bias});
      }
    }
  }
  size_ += look.entries.size();
  if (!look.entries.empty()) looks_.push_back(std::move(look));
}

bool Transcript::is_full() const { return size_ >= most_entries; }

std::string Transcript::name_of(const Entry& entry) const { return value_at(names_, {entry.process, entry.object}); }

class Transcript::Writer {
 public:
  Writer(Transcript& transcript, wire::Rows& rows, int cores) : all_(transcript), rows_(rows), cores_(cores) {}

  void write() {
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
    std::map<std::string, int> routines;
    wire::UsageRow usage{};
    std::optional<std::pair<Entry, Ns>> wait;  ///< One that may go on in the next look, and its start.
  };
  struct Meeting {
    std::set<pid_t> team;
    std::map<pid_t, std::pair<Entry, Ns>> waiters;
    std::map<pid_t, std::uint32_t> stacks;
    std::uint64_t generation = 0;
  };

  static std::uint32_t as_id(pid_t id) { return static_cast<std::uint32_t>(id); }

  [[nodiscard]] Ns share_of(const Look& look) const {
    const auto running = std::ranges::count(look.entries, false, &Entry::is_blocked);
    return portion(look.to - look.from, std::min<Ns>(running, cores_), running);
  }

  /// Where all of a team must arrive before any goes on.
  std::optional<Object> meeting_of(const Entry& entry) {
    const Route& route = all_.sampler_.route(entry.stack);
    if (entry.activity == Activity::barrier)
      return Object{entry.process, route.is_in_openmp || entry.object == 0 ? openmp_team : entry.object};
    // Of two ranks, the one that is awaited is certain.
    if (entry.activity == Activity::message && (all_.members_.size() == 2 || route.calls({"MPI_Barrier", "MPI_All"})))
      return Object{0, job_ranks};
    return std::nullopt;
  }

  void survey() {
    for (const Look& look : all_.looks_) {
      for (const Entry& entry : look.entries) {
        const auto [known, is_new] = threads_.try_emplace(entry.thread, entry.process);
        Thread& thread = known->second;
        if (is_new) introduce(entry, look.from);
        thread.last = look.to;
        thread.cpu += entry.cpu;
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
    }
    for (auto& [object, meeting] : meetings_) complete_team(object, meeting);
  }

  void introduce(const Entry& entry, Ns time) {
    const std::vector<int>& cores = all_.cores_[entry.thread];
    if (entry.thread == entry.process)
      rows_.lives.push_back(
          {time, as_id(entry.process), as_id(entry.thread), wire::Life::image, 0, static_cast<std::uint64_t>(cores_)});
    rows_.lives.push_back(
        {time, as_id(entry.process), as_id(entry.thread), wire::Life::thread_start, 0, 0, as_id(entry.thread)});
    rows_.usages.push_back(threads_[entry.thread].usage = {time, as_id(entry.process), as_id(entry.thread)});
    rows_.scheduler.push_back({time, as_id(entry.process), as_id(entry.thread), 0, 0,
                               static_cast<std::uint32_t>(cores.size()), cores.empty() ? 0 : as_id(cores.front())});
  }

  /// The member that always comes last is never seen waiting.
  void complete_team(const Object& object, Meeting& meeting) {
    std::set<std::string> routines;
    for (const pid_t member : meeting.team) routines.insert(heaviest(threads_[member].routines));
    for (const auto& [id, thread] : threads_) {
      const bool is_member = object.second == job_ranks       ? id == thread.process && all_.members_[id].rank >= 0
                             : thread.process != object.first ? false
                             : object.second == openmp_team   ? openmp_threads_.contains(id)
                             : all_.users.contains(object)    ? all_.users[object].contains(id)
                                                              : routines.contains(heaviest(thread.routines));
      if (is_member) meeting.team.insert(id);
    }
  }

  wire::CallRow& add_call(const Entry& entry, Op op, Ns from, Ns to, std::uint64_t object) {
    return rows_.calls.emplace_back(
        wire::CallRow{from, as_id(entry.process), as_id(entry.thread), op, 0, entry.stack, to - from, object, 0, 0, 1});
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
      for (const auto& [id, entry] : now) {
        if (!is_complete) meeting.waiters.try_emplace(id, entry, look.from + step);
        if (is_complete) add_call(entry, Op::poll, look.from + step, look.to - step, 0);
        if (is_complete) unexplained[entry.activity] += look.to - look.from;
      }
      if (&look == &all_.looks_.back()) end_meeting(object, meeting, look.to);
    }
  }

  void end_meeting(const Object& object, Meeting& meeting, Ns time) {
    if (meeting.waiters.empty()) return;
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
    return {entry.process, entry.object != 0 && entry.call == SYS_futex ? entry.object : 16};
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
        if (is_free && (known != 0 ? entry.thread == known : stacks.contains(entry.thread))) suspects.push_back(&entry);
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
    const auto [entry, from] = *std::exchange(thread.wait, std::nullopt);
    std::map<pid_t, double> signallers =
        entry.activity == Activity::handoff ? all_.users[{entry.process, entry.object}] : std::map<pid_t, double>();
    std::erase_if(signallers, [&, own = entry.thread](const auto& one) {
      return one.first == own || !threads_.contains(one.first);
    });
    const bool has_ended = time < thread.last;
    if (signallers.empty() || !has_ended) {
      add_call(entry, Op::poll, from, time - step, 0).flags = has_ended ? 0 : wire::unfinished;
      if (has_ended && (entry.activity == Activity::handoff || entry.activity == Activity::message))
        unexplained[entry.activity] += time - from;
      return;
    }
    // Each signaller has its share of the waits.
    double lot = static_cast<double>(turns_[{entry.process, entry.object}]++ * 61 % 100) / 100 * total(signallers);
    const pid_t peer =
        std::ranges::find_if(signallers, [&](const auto& one) { return (lot -= one.second) < 0; })->first;
    add_call({entry.process, peer}, Op::futex_wake, time - 4, time - 4, entry.object).value = 1;
    wire::CallRow& row = add_call(entry, Op::futex_wait, from, time - 3, entry.object);
    std::tie(row.flags, row.peer, row.lag_ns) = std::tuple(wire::contended, as_id(peer), row.duration_ns - 1);
  }

  void add_waits(const Look& look) {
    for (const Entry& entry : look.entries) {
      Thread& thread = threads_[entry.thread];
      const bool is_open = !meeting_of(entry) && (entry.is_parked || entry.activity == Activity::handoff ||
                                                  entry.activity == Activity::message ||
                                                  entry.activity == Activity::idle || entry.activity == Activity::join);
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
      const Ns end =
          std::min(look.to - step, cut_short_[entry.thread] > look.from ? cut_short_[entry.thread] : look.to);
      if (!thread.wait && entry.activity == Activity::sleep) add_call(entry, Op::sleep, look.from + step, end, 0);
      if (!thread.wait && entry.activity == Activity::io)
        add_call(entry, op_for_io(entry.call), look.from + step, end, entry.object);
      // A little less than expected is only our own looking.
      const Ns cpu = entry.is_blocked
                         ? 0
                         : portion(share_of(look), thread.cpu * 10 < thread.expected * 8 ? thread.cpu : thread.expected,
                                   thread.expected);
      thread.usage.time_ns = look.to;
      thread.usage.cpu_ns += cpu;
      thread.usage.blocks += entry.is_blocked ? 1 : 0;
      thread.usage.preemptions += !entry.is_blocked && cpu < look.to - look.from ? 1 : 0;
      if (!entry.is_parked || thread.last == look.to) rows_.usages.push_back(thread.usage);
      const std::uint32_t stack = shown.contains(entry.thread) ? shown.at(entry.thread) : entry.stack;
      if (entry.activity == Activity::running && stack != 0)
        rows_.samples.push_back({(look.from + look.to) / 2, as_id(entry.process), as_id(entry.thread),
                                 wire::SampleKind::running, stack, cpu});
    }
  }

  Transcript& all_;
  wire::Rows& rows_;
  int cores_;
  std::map<pid_t, Thread> threads_;
  std::map<Object, Meeting> meetings_;
  std::map<Object, std::map<pid_t, std::uint32_t>> lock_stacks_;  ///< Where each thread waits for it; 0 is any.
  std::map<Object, std::size_t> turns_;
  std::map<pid_t, Ns> cut_short_;
  std::set<pid_t> openmp_threads_;
};

void Transcript::write(const Path& folder, record::Manifest& manifest, const std::map<std::string, double>& progress) {
  std::set<int> cores;
  for (const auto& [thread, own] : cores_) cores.insert(own.begin(), own.end());
  manifest.cores = std::max(static_cast<int>(cores.size()), 1);
  std::tie(manifest.begin_ns, manifest.window_origin_ns, manifest.end_ns) =
      std::tie(looks_.front().from, looks_.front().from, looks_.back().to);
  manifest.process = looks_.front().entries.front().process;
  wire::Rows rows = sampler_.sealer().rows();
  rows.objects = objects_;
  Writer writer(*this, rows, manifest.cores);
  writer.write();
  for (const auto& [name, count] : progress)
    rows.marks.push_back({manifest.begin_ns, manifest.process, manifest.process, wire::Mark::progress,
                          static_cast<std::uint32_t>(std::min(count, 4e9)), name});

  manifest.warnings.push_back(fmt::format(
      "An attached program has no runtime in it, so its waits are sampled, here every {}: their totals hold, but not "
      "their number. Chains that began earlier are missing, and so are page faults and the cost of frequent calls.",
      format_seconds(to_seconds((manifest.end_ns - manifest.begin_ns) / std::ssize(looks_)))));
  for (const auto& [activity, time] : writer.unexplained) {
    if (time * 20 < writer.working) continue;
    manifest.warnings.push_back(fmt::format(
        "{} of the threads' time is {} waits whose other end was not recorded. Start the program under Culprit "
        "to follow those chains.",
        format_share(ratio(time, writer.working)), activity_names[static_cast<std::size_t>(activity)]));
  }
  record::Namer namer(sampler_.sealer().modules());
  namer.ask(rows);
  namer.collect(rows, true);
  record::EventWriter events(folder, manifest.begin_ns, manifest.begin_ns, wire::Plan().max_bytes);
  events.write(std::move(rows));
  manifest.event_bytes = events.bytes();
  if (!events.failure().empty() || !record::write_manifest(folder, manifest))
    throw Error(fmt::format("cannot write into {}: {}. Free some space, or use -o.", folder.string(),
                            events.failure().empty() ? system_cause() : events.failure()));
}

}  // namespace culprit::live
