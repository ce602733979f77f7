#include "formats/recording/sieve.hpp"

#include "base/sort.hpp"
#include "wire/pace.hpp"

namespace culprit::formats {
namespace {

using wire::Life;
using wire::Op;

/// Whoever ends a thread's wait does so with its next call, or after a release.
constexpr unsigned calls_after_gap_begins = 2;

bool is_end(Life event) { return event == Life::thread_end || event == Life::gone || event == Life::process_end; }

}  // namespace

Sieve::Thread* Sieve::thread_in_gap(std::uint32_t id, Ns time) {
  const auto found = threads_.find(id);
  if (found == threads_.end() || found->second.begin > time || !clock_.meets(found->second.begin, time)) return nullptr;
  Thread& thread = found->second;
  if (const std::size_t gap = clock_.stretch_of(time); thread.gap + 1 <= gap) {
    thread.gap = gap;
    thread.calls = thread.messages = thread.usages = thread.polls = 0;
  }
  return &thread;
}

void Sieve::sift_life(const wire::LifeRow& life, std::vector<wire::LifeRow>& kept) {
  const std::pair key(life.process, life.thread);
  const auto newborn = newborn_.find(key);
  const auto known = threads_.find(life.thread);
  const bool is_known = known != threads_.end();
  const bool outlives_gap = is_known && clock_.meets(std::min(known->second.begin, life.time_ns), life.time_ns);
  if (outlives_gap || clock_.keeps(life.time_ns) || life.time_ns < clock_.begin) {
    if (newborn != newborn_.end()) std::ranges::copy(newborn_.extract(newborn).mapped(), std::back_inserter(kept));
    if (!is_known && !is_end(life.event)) threads_[life.thread].begin = life.time_ns;
    return kept.push_back(life);
  }
  if (!is_end(life.event)) {
    if (!is_known) threads_[life.thread].begin = life.time_ns;
    return newborn_[key].push_back(life);
  }
  const auto first =
      life.event == Life::process_end ? newborn_.lower_bound({life.process, 0}) : newborn_.lower_bound(key);
  const auto last =
      life.event == Life::process_end ? newborn_.upper_bound({life.process, ~0U}) : newborn_.upper_bound(key);
  for (auto ended = first; ended != last; ++ended) threads_.erase(ended->first.second);
  newborn_.erase(first, last);
}

bool Sieve::keeps(const wire::CallRow& call) {
  const bool is_folded = (call.flags & wire::folded) != 0;
  if (clock_.meets(call.time_ns, call.time_ns + call.duration_ns) || (call.flags & wire::unfinished) != 0) {
    const bool takes = call.op == Op::condition_wait || (wire::takes_lock(call.op) && (call.flags & wire::failed) == 0);
    const auto thread =
        is_folded || !(takes || wire::gives_lock(call.op)) ? threads_.end() : threads_.find(call.thread);
    if (thread != threads_.end() && takes)
      thread->second.locks.insert(call.op == Op::condition_wait ? call.value : call.object);
    if (thread != threads_.end() && !takes) thread->second.locks.erase(call.object);
    return (call.flags & wire::unfinished) == 0 || threads_.contains(call.thread) || clock_.keeps(call.time_ns);
  }
  Thread* thread = is_folded ? nullptr : thread_in_gap(call.thread, call.time_ns);
  if (thread == nullptr) return false;
  if (wire::gives_lock(call.op)) return thread->locks.erase(call.object) > 0;
  if (wire::takes_lock(call.op) || call.op == Op::condition_wait || wire::is_transactional(call.op)) return false;
  return thread->calls++ < calls_after_gap_begins;
}

bool Sieve::keeps(const wire::MessageRow& message) {
  if (clock_.meets(message.time_ns, message.end_ns()) || message.role == wire::Role::init ||
      message.role == wire::Role::finalize || (message.flags & wire::message_flags::never_returned) != 0)
    return true;
  Thread* thread = thread_in_gap(message.thread, message.time_ns);
  if (thread == nullptr) return false;
  if ((message.flags & wire::message_flags::continues) == 0)
    thread->keeps_message = thread->messages++ < wire::calls_after_window;
  return thread->keeps_message;
}

bool Sieve::keeps(const wire::MarkRow& mark) {
  if (clock_.keeps(mark.time_ns)) return true;
  Thread* thread = mark.mark == wire::Mark::progress ? nullptr : thread_in_gap(mark.thread, mark.time_ns);
  if (thread == nullptr) return false;
  std::vector<wire::MarkRow>& marks = thread->marks;
  for (auto old = marks.rbegin(); old != marks.rend() && !clock_.meets(old->time_ns, mark.time_ns); ++old) {
    const bool ends_phase =
        mark.mark == wire::Mark::phase_end && old->mark == wire::Mark::phase_begin && old->name == mark.name;
    if (!ends_phase && (mark.mark != wire::Mark::state || old->mark != wire::Mark::state)) continue;
    marks.erase(std::next(old).base());
    if (ends_phase) return false;
    break;
  }
  marks.push_back(mark);
  return false;
}

void Sieve::sift(wire::Rows& rows, std::vector<wire::MessageRow>& messages) {
  sort_by(rows.lives, &wire::LifeRow::time_ns);
  for (const wire::LifeRow& life : std::exchange(rows.lives, {})) sift_life(life, rows.lives);
  const auto drops = [&](const auto& row) { return !keeps(row); };
  std::erase_if(rows.calls, drops);
  std::erase_if(messages, drops);
  std::erase_if(rows.marks, drops);
  // The first reading in a gap says how much of the window's end the thread ran.
  const auto drops_reading = [&](const auto& row, unsigned Thread::* count) {
    if (clock_.keeps(row.time_ns) || row.time_ns < clock_.begin) return false;
    Thread* thread = thread_in_gap(row.thread, row.time_ns);
    return thread == nullptr || (thread->*count)++ > 0;
  };
  std::erase_if(rows.usages, [&](const auto& row) { return drops_reading(row, &Thread::usages); });
  std::erase_if(rows.scheduler, [&](const auto& row) { return drops_reading(row, &Thread::polls); });
  std::erase_if(rows.samples, [&](const auto& row) { return !clock_.place_sample(row.time_ns); });
  std::erase_if(rows.sightings,
                [&](const auto& row) { return !clock_.meets(row.time_ns - row.since_ns, row.time_ns); });
  std::erase_if(rows.requests, [&](const auto& row) { return !clock_.keeps(row.time_ns); });
  std::erase_if(rows.accesses, [&](const auto& row) { return !clock_.place_sample(row.time_ns); });
}

void Sieve::finish(wire::Rows& rows) {
  for (const auto& [key, lives] : std::exchange(newborn_, {})) std::ranges::copy(lives, std::back_inserter(rows.lives));
  for (auto& [id, thread] : threads_)
    std::ranges::move(std::exchange(thread.marks, {}), std::back_inserter(rows.marks));
}

}  // namespace culprit::formats
