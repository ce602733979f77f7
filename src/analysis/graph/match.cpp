// Which notify, post or arrival ended each wait.

#include "analysis/graph/match.hpp"

#include <deque>
#include <set>

#include "base/sort.hpp"

namespace culprit::analysis {
namespace {

void name_peer(Dependency& dependency, const SyncRecord& releaser) {
  dependency.peer = releaser.location;
  dependency.peer_stack = releaser.call.stack;
  dependency.released = releaser.call.begin;
}

void depend(Matching& matching, std::size_t waiter, std::size_t releaser) {
  const SyncRecord& peer = matching.records[releaser];
  if (matching.records[waiter].location != peer.location)
    name_peer(matching.add(waiter, Dependency::Role::follows, peer.index), peer);
}

bool is_answerable(const Call& call) { return call.action == Action::await && !call.folded && !call.open_ended; }
bool is_answer(const Call& call) { return call.action == Action::notify && !call.folded && !call.failed; }

bool has_folds(const Matching& matching) {
  return std::ranges::any_of(matching.records, [](const SyncRecord& record) { return record.call.folded; });
}

/// Each member against the last to arrive. The meeting has the number of its first record.
void close_barrier(Matching& matching, const std::vector<std::size_t>& members) {
  for (const std::size_t member : members) {
    Dependency& dependency = matching.add(member, Dependency::Role::meets, members.front());
    if (member != members.back() && !matching.records[member].call.folded)
      name_peer(dependency, matching.records[members.back()]);
  }
}

void match_barrier(Matching& matching) {
  struct Instance {
    std::vector<std::size_t> members;
    Ns first_exit;
  };
  std::map<std::uint32_t, Instance> open;
  for (std::size_t i = 0; i < matching.records.size(); ++i) {
    const Call& call = matching.records[i].call;
    if (call.open_ended || call.implied) continue;
    Instance& instance = open[call.generation];
    // A barrier that is made anew counts from 0 again, but nobody arrives after a member has left.
    if (!instance.members.empty() && !call.folded && call.begin > instance.first_exit) {
      close_barrier(matching, std::exchange(instance.members, {}));
    }
    instance.first_exit = instance.members.empty() ? call.end : std::min(instance.first_exit, call.end);
    instance.members.push_back(i);
  }
  for (const auto& [generation, instance] : open) close_barrier(matching, instance.members);
}

/// A broadcast from the function in which all its waiters wait is a barrier: it depends on their arrivals.
void note_rendezvous(const trace::Code& code, Matching& matching, std::size_t releaser,
                     std::vector<std::size_t> woken) {
  const auto site = [&](std::size_t i) { return code.function_of(code.site(matching.records[i].call.stack)); };
  const auto elsewhere = [&](std::size_t waiter) { return site(waiter) != site(releaser); };
  if (woken.empty() || !site(releaser) || std::ranges::any_of(woken, elsewhere)) return;
  woken.push_back(releaser);
  close_barrier(matching, woken);
}

/// A notify wakes the waiter that returns first, or all of them.
void match_condition(const trace::Code& code, Matching& matching) {
  std::multimap<Ns, std::size_t> arrivals;
  for (std::size_t i = 0; i < matching.records.size(); ++i) {
    const Call& call = matching.records[i].call;
    if (is_answerable(call)) arrivals.emplace(std::max(call.begin, call.armed), i);
  }
  const bool is_folded = has_folds(matching);
  std::set<std::pair<Ns, std::size_t>> waiting;
  auto arrival = arrivals.begin();
  for (std::size_t i = 0; i < matching.records.size(); ++i) {
    const Call& call = matching.records[i].call;
    if (!is_answer(call)) continue;
    for (; arrival != arrivals.end() && arrival->first <= call.begin; ++arrival) {
      waiting.emplace(matching.records[arrival->second].call.end, arrival->second);
    }
    waiting.erase(waiting.begin(), waiting.lower_bound({call.begin, 0}));
    std::vector<std::size_t> woken;
    for (auto next = waiting.begin(); next != waiting.end() && (call.wakes_all || woken.empty());) {
      if (matching.records[next->second].location == matching.records[i].location) {
        ++next;
        continue;
      }
      // A waiter that is folded may have taken this notify, so there each waiter is left open to a later one.
      depend(matching, next->second, i);
      woken.push_back(next->second);
      next = is_folded && !call.wakes_all ? std::next(next) : waiting.erase(next);
    }
    if (call.wakes_all) note_rendezvous(code, matching, i, woken);
  }
}

/// A read or a poll that did not have to wait still depends on the write whose bytes it found. Calls that were folded
/// or not sized put the count out, until a read that does wait shows that nothing was left.
void match_bytes(Matching& matching) {
  std::vector<std::size_t> reads;
  std::deque<std::pair<std::size_t, std::uint64_t>> unread;
  for (std::size_t i = 0; i < matching.records.size(); ++i) {
    const Call& call = matching.records[i].call;
    if (is_answerable(call)) reads.push_back(i);
    if (is_answer(call) && call.bytes > 0) unread.emplace_back(i, call.bytes);
  }
  sort_by(reads, [&](std::size_t i) { return matching.records[i].call.end; });
  const auto began_by = [&](Ns time) {
    return !unread.empty() && matching.records[unread.front().first].call.begin <= time;
  };
  for (const std::size_t read : reads) {
    const Call& call = matching.records[read].call;
    const bool has_waited = matching.dependencies[read].object || call.lag > 0;
    while (call.lag > 0 && began_by(call.begin)) unread.pop_front();
    if (!has_waited && began_by(call.end)) depend(matching, read, unread.front().first);
    for (std::uint64_t left = call.bytes; left > 0 && began_by(call.end);) {
      const std::uint64_t taken = std::min(left, unread.front().second);
      left -= taken;
      if ((unread.front().second -= taken) == 0) unread.pop_front();
    }
  }
}

/// Tokens are taken in the order in which they were given. The count at the start is the least that fits. That is too
/// high where semaphores are made anew at one address, as Python's are for each wait. So a take that lasted until a
/// post depends on it, whatever the count says.
void match_semaphore(Matching& matching) {
  std::vector<std::size_t> takes;
  std::vector<std::size_t> gives;
  for (std::size_t i = 0; i < matching.records.size(); ++i) {
    if (is_answerable(matching.records[i].call)) takes.push_back(i);
    if (is_answer(matching.records[i].call)) gives.push_back(i);
  }
  sort_by(takes, [&](std::size_t i) { return matching.records[i].call.end; });
  std::size_t at_start = 0;
  std::size_t given = 0;
  for (std::size_t taken = 0; taken < takes.size(); ++taken) {
    while (given < gives.size() && matching.records[gives[given]].call.begin <= matching.records[takes[taken]].call.end)
      ++given;
    if (taken + 1 > given) at_start = std::max(at_start, taken + 1 - given);
  }
  const auto begin_of = [&](std::size_t i) { return matching.records[i].call.begin; };
  for (std::size_t taken = 0; taken < takes.size(); ++taken) {
    const Call& call = matching.records[takes[taken]].call;
    const auto after = std::ranges::upper_bound(gives, call.end, {}, begin_of);
    const bool has_waited = after != gives.begin() && begin_of(after[-1]) > call.begin;
    if (taken >= at_start && (!has_waited || begin_of(gives[taken - at_start]) > call.begin)) {
      depend(matching, takes[taken], gives[taken - at_start]);
    } else if (has_waited) {
      depend(matching, takes[taken], after[-1]);
    }
  }
}

void match_once(Matching& matching) {
  const auto answer =
      std::ranges::find_if(matching.records, [](const SyncRecord& record) { return is_answer(record.call); });
  if (answer == matching.records.end()) return;
  for (std::size_t i = 0; i < matching.records.size(); ++i) {
    const Call& call = matching.records[i].call;
    if (is_answerable(call) && answer->call.begin <= call.end) depend(matching, i, answer - matching.records.begin());
  }
}

}  // namespace

void match_signals(const Trace& trace, Matching& matching) {
  switch (trace.objects[matching.records.front().call.object].kind) {
    case ObjectKind::barrier: return match_barrier(matching);
    case ObjectKind::condition:
      match_condition(trace.code, matching);
      if (trace.objects[matching.records.front().call.object].type == ObjectType::socket) match_bytes(matching);
      return;
    case ObjectKind::semaphore:
      // Folded calls and dropped windows hide the count.
      return has_folds(matching) || trace.has_gaps ? match_condition(trace.code, matching) : match_semaphore(matching);
    default: return match_once(matching);
  }
}

}  // namespace culprit::analysis
