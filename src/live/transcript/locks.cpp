#include "live/transcript/writer.hpp"

namespace culprit::live {

Transcript::Object Transcript::Writer::lock_of(const Entry& entry) {
  return {entry.process, entry.object != 0 && entry.object < wire::global_object ? entry.object : 16};
}

std::map<pid_t, std::uint32_t> Transcript::Writer::add_locks(const Look& look) {
  std::map<Object, std::vector<const Entry*>> waiters;
  for (const Entry& entry : look.entries) {
    if (entry.activity != Activity::lock) continue;
    // The reader knows the locks inside libc, from launched programs. And a replay could not line the holds of a
    // thread that comes when it is due up with the waits, since they would both begin with a look.
    const Route& route = all_.sampler_.route(entry.stack);
    const bool is_in_libc = entry.awaited == 0 && route.site_frame > 0 && !route.is_in_openmp &&
                            !route.calls(symbols::Role::passes_messages) && !route.calls(symbols::Role::threading);
    if (is_in_libc || callbacks_.contains(entry.awaited)) {
      rows_.sightings.push_back({(look.from + look.to) / 2, as_id(entry.process), as_id(entry.thread),
                                 wire::Blocking::lock, is_in_libc ? entry.stack : route.call, entry.object,
                                 look.to - look.from});
    } else {
      waiters[lock_of(entry)].push_back(&entry);
    }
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
    // A sleep that ran on past the release would not count as under the lock.
    if (Thread& thread = threads_[holder.thread]; thread.wait && thread.wait->first.activity == Activity::sleep)
      end_wait(thread, time);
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

}  // namespace culprit::live
