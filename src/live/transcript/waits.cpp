#include <sys/syscall.h>

#include "base/statistics.hpp"
#include "live/transcript/writer.hpp"

namespace culprit::live {
namespace {

/// Waits with less than one part in this many of the run are too few to call brief or long.
constexpr Ns run_over_brief_waits = 50;
/// A wait that is this many times shorter than a wake-up is the call's own cost.
constexpr double wake_over_brief_wait = 5;

}  // namespace

void Transcript::Writer::find_brief_waits() {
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

void Transcript::Writer::add_brief(const Look& look, const Entry& entry) {
  const bool is_handoff = entry.activity == Activity::handoff;
  wire::CallRow& row = add_call(entry, is_handoff ? Op::futex_wait : Op::barrier, look.from + step, look.to - step,
                                entry.object != 0 ? entry.object : openmp_team);
  std::tie(row.flags, row.inside_ns) = std::pair(wire::folded, row.duration_ns);
  row.count = static_cast<std::uint32_t>(static_cast<double>(row.duration_ns) / brief_[entry.activity]);
  if (!is_handoff) row.value = ++turns_[{}];  // It meets nobody.
}

void Transcript::Writer::add_waits(const Look& look) {
  for (const Entry& entry : look.entries) {
    Thread& thread = threads_[entry.thread];
    const bool is_known = is_timed(entry, look) || std::get<2>(free_time(entry.thread, look)) < look.to - look.from;
    const bool is_brief = !is_known && !entry.is_parked && !spins(entry) && brief_.contains(entry.activity) &&
                          !all_.sampler_.route(entry.stack).routine.empty();
    if (is_brief) add_brief(look, entry);
    const bool may_block =
        entry.activity == Activity::running || entry.activity == Activity::lock || entry.activity == Activity::io;
    const bool is_open = !is_known && !is_brief && !meeting_of(entry) && !spins(entry) &&
                         (entry.is_parked || !may_block || entry.channels != nullptr);
    const bool is_counted =
        entry.activity == Activity::handoff || entry.activity == Activity::sleep || entry.channels != nullptr;
    if (is_counted && entry.is_blocked && entry.runs > 0) end_wait(thread, look.from);
    if (thread.wait &&
        (!is_open || thread.wait->first.stack != entry.stack || thread.wait->first.object != entry.object ||
         thread.wait->first.awaited != entry.awaited) &&
        (!is_open || entry.is_blocked || thread.wait->first.activity != entry.activity))
      end_wait(thread, look.from);
    if (is_open && !thread.wait) thread.wait = {entry, look.from + step};
    if (!entry.is_parked) working += look.to - look.from;
  }
}

std::optional<Transcript::Writer::Peer> Transcript::Writer::peer_of(const Entry& entry, Ns from, Ns to) {
  const std::vector<Awaited::Link>& links = entry.channels->links;
  std::map<pid_t, Ns> work;
  std::map<pid_t, Peer> peers;
  for (auto look = std::ranges::lower_bound(all_.looks_, from, {}, &Look::to);
       look != all_.looks_.end() && look->from < to; ++look) {
    for (const Entry& other : look->entries) {
      const auto link = std::ranges::find(links, other.process, &Awaited::Link::holder);
      if (link == links.end() || other.is_parked || other.channels != nullptr || other.activity == Activity::idle)
        continue;
      // Those who wait at this end are rivals. If any thread is known to use the other end, it is one of those.
      const std::set<pid_t>& users = channel_users_[link->other];
      const bool is_known = link->other != link->object && !users.empty();
      if (channel_users_[link->object].contains(other.thread) || (is_known && !users.contains(other.thread))) continue;
      // A server whose client is not at work is idle. But a pipe's other process may itself be waiting for a disk.
      const wire::ObjectKind kind = all_.channels_.objects().at(link->object).kind;
      const bool may_block = kind == wire::ObjectKind::pipe ? other.process != entry.process
                                                            : is_known && kind != wire::ObjectKind::accepted;
      if (other.is_blocked && !may_block) continue;
      work[other.thread] += look->to - look->from;
      if (look->to >= to) peers[other.thread] = {other, *link};
    }
  }
  std::erase_if(work, [&](const auto& one) { return !peers.contains(one.first); });
  return work.empty() ? std::nullopt : std::optional(peers[heaviest(work)]);
}

bool Transcript::Writer::add_channel_wait(const Entry& entry, Ns from, Ns to) {
  const Awaited& awaited = *entry.channels;
  const std::optional<Peer> peer = peer_of(entry, from, to);
  if (!peer) {
    if (awaited.service != 0) add_call(entry, Op::read, from, to - step, awaited.service);
    return awaited.service != 0;
  }
  Entry late = peer->entry;
  late.stack = entry.stack;
  // Two that do the same work take steps together. The late one needs the other's data too, but is never seen waiting.
  const std::map<std::string, int>& own_work = threads_[entry.thread].work;
  if (!own_work.empty() && threads_[late.thread].work.contains(heaviest(own_work))) {
    const std::uint64_t object = std::min(peer->link.object, peer->link.other);
    const std::uint64_t generation = ++turns_[{0, object}];
    add_call(late, Op::barrier, to - 2, to - 1, object).value = generation;
    add_call(entry, Op::barrier, from, to - 1, object).value = generation;
    return true;
  }
  add_call(peer->entry, awaited.is_for_room ? Op::read : Op::write, to - 2, to - 2, peer->link.other);
  wire::CallRow& row = add_call(entry, awaited.is_for_room ? Op::write : Op::read, from, to - 1, peer->link.object);
  std::tie(row.peer, row.lag_ns) = std::pair(as_id(late.thread), row.duration_ns - 1);
  return true;
}

void Transcript::Writer::end_wait(Thread& thread, Ns time) {
  if (!thread.wait) return;
  const auto [entry, from] = *thread.wait;
  thread.wait.reset();
  const bool has_ended = time < thread.last;
  if (has_ended && entry.channels != nullptr && add_channel_wait(entry, from, time)) return;
  // A signal has no word to wait on. The reader infers its sender as it does a futex's waker.
  const bool is_signal =
      entry.call == SYS_rt_sigtimedwait || entry.call == SYS_rt_sigsuspend || entry.call == SYS_pause;
  if (has_ended && !entry.is_parked &&
      (is_signal || (entry.activity == Activity::handoff && entry.call == SYS_futex))) {
    rows_.sightings.push_back({(from + time - step) / 2, as_id(entry.process), as_id(entry.thread),
                               wire::Blocking::futex, entry.stack, is_signal ? 0 : entry.object, time - step - from});
    return;
  }
  if (entry.activity == Activity::sleep && (has_ended || !entry.is_parked)) {
    add_call(entry, Op::sleep, from, time - step, 0).flags = has_ended ? 0 : wire::unfinished;
    return;
  }
  if (entry.activity == Activity::join && threads_.contains(entry.awaited) && threads_[entry.awaited].last <= time) {
    add_call(entry, Op::thread_join, from, time, 0).value = as_id(entry.awaited);
    return;
  }
  // By the socket, the reader knows a wait for the next request.
  const bool is_transfer = value_at(all_.channels_.objects(), entry.object).kind == wire::ObjectKind::accepted;
  add_call(entry, is_transfer ? op_for_io(entry.call) : Op::poll, from, time - step, is_transfer ? entry.object : 0)
      .flags = has_ended ? 0 : wire::unfinished;
  if (has_ended && entry.activity != Activity::idle && !entry.is_parked && !is_transfer)
    unexplained[entry.activity] += time - from;
}

bool Transcript::Writer::spins(const Entry& entry) {
  return entry.may_spin && !entry.is_blocked &&
         (entry.activity == Activity::handoff ||
          (entry.activity == Activity::running && !threads_[entry.thread].ever_blocks));
}

}  // namespace culprit::live
