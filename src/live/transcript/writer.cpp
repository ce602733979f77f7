#include "live/transcript/writer.hpp"
#include "base/sort.hpp"
#include "base/statistics.hpp"

namespace culprit::live {
namespace {

constexpr Ns shortest_block = 2 * microsecond;

/// A thread's stack begins with two frames of libc's. If libc has started it for itself, a third calls the program.
bool is_callback(const Route& route) {
  constexpr std::size_t own_frames = 3;
  if (route.frames.size() <= own_frames) return false;
  const auto outer = std::span(route.frames).last(own_frames + 1);
  const Module* libc = outer.back().module;
  return libc != nullptr && libc->purpose() == symbols::Purpose::runtime &&
         std::ranges::count(outer, libc, &Route::Frame::module) == own_frames && outer.front().module != nullptr &&
         outer.front().module->purpose() == symbols::Purpose::program;
}

}  // namespace

void Transcript::Writer::write() {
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

Ns Transcript::Writer::share_of(const Look& look) const {
  const auto running = std::ranges::count(look.entries, false, &Entry::is_blocked);
  return running > cores_ ? portion(look.to - look.from, cores_, running) : look.to - look.from;
}

void Transcript::Writer::add_timed_calls() {
  sort_by(all_.calls_, &wire::CallRow::time_ns);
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

bool Transcript::Writer::is_timed(const Entry& entry, const Look& look) {
  const std::map<Ns, Ns>& own = timed_[entry.thread];
  const Route& route = all_.sampler_.route(entry.stack);
  return (entry.activity == Activity::handoff || entry.activity == Activity::barrier) && entry.is_blocked &&
         !route.is_in_openmp && !own.empty() && all_.traced_[entry.activity] && look.to > own.begin()->second &&
         look.from < own.rbegin()->first;
}

std::tuple<Ns, Ns, Ns> Transcript::Writer::free_time(pid_t thread, const Look& look) {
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

void Transcript::Writer::survey() {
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
      if (entry.activity == Activity::running && entry.stack != 0) ++thread.work[route.site_name()];
      thread.stacks.insert(entry.stack);
      if (entry.channels != nullptr) {
        for (const Awaited::Link& link : entry.channels->links) channel_users_[link.object].insert(entry.thread);
      }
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
  mark_callbacks();
}

void Transcript::Writer::mark_callbacks() {
  std::set<pid_t> processes;
  for (const auto& [id, thread] : threads_) {
    if (std::ranges::none_of(thread.stacks,
                             [&](std::uint32_t stack) { return is_callback(all_.sampler_.route(stack)); }))
      continue;
    callbacks_.insert(id);
    processes.insert(thread.process);
  }
  for (wire::LifeRow& life : rows_.lives) {
    const auto thread = threads_.find(static_cast<pid_t>(life.thread));
    if (life.event != wire::Life::thread_start || thread == threads_.end()) continue;
    // Beside such threads, one that was never seen in the program's code is another of them.
    const bool is_unseen = processes.contains(thread->second.process) &&
                           std::ranges::all_of(thread->second.stacks, [&](std::uint32_t stack) {
                             return all_.sampler_.route(stack).routine.empty();
                           });
    if (is_unseen || callbacks_.contains(thread->first)) life.handle = 0;
  }
}

void Transcript::Writer::introduce(const Entry& entry, Ns time) {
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

wire::CallRow& Transcript::Writer::add_call(const Entry& entry, Op op, Ns from, Ns to, std::uint64_t object) {
  return rows_.calls.emplace_back(wire::CallRow{from, as_id(entry.process), as_id(entry.thread), op, 0,
                                                all_.sampler_.route(entry.stack).call, to - from, object, 0, 0, 1});
}

std::map<Activity, double> Transcript::add_rows(wire::Rows& rows, int cores) {
  Writer writer(*this, rows, cores);
  writer.write();
  std::map<Activity, double> shares;
  for (const auto& [activity, time] : writer.unexplained) shares[activity] = ratio(time, writer.working);
  return shares;
}

}  // namespace culprit::live
