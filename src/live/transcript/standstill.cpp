#include "live/transcript/standstill.hpp"

#include <ranges>

namespace culprit::live {
namespace {

/// A thread that has been blocked for less than this may only be waiting for a core.
constexpr Ns shortest_standstill = 200 * millisecond;
/// Stands for a barrier or lock whose address is unknown, as OpenMP's are.
constexpr std::uint64_t unknown_object = 8;

/// A thread that has not run since `from`, and that only another thread can wake.
struct Standstill {
  Transcript::Entry entry;
  Ns from = 0;
  bool is_settled = false;  ///< The look in which it last ran has been reached.
};

std::map<pid_t, Standstill> find_blocked(const std::vector<Transcript::Look>& looks) {
  std::map<pid_t, Standstill> blocked;
  for (const Transcript::Entry& entry : looks.back().entries) {
    if (entry.needs_a_thread) blocked[entry.thread] = {.entry = entry, .from = looks.back().to};
  }
  for (const Transcript::Look& look : looks | std::views::reverse) {
    for (const Transcript::Entry& entry : look.entries) {
      const auto found = blocked.find(entry.thread);
      if (found == blocked.end() || found->second.is_settled) continue;
      found->second.is_settled = !entry.needs_a_thread || entry.runs > 0;
      if (!found->second.is_settled) found->second.from = look.from;
    }
  }
  std::erase_if(blocked, [&](const auto& one) { return looks.back().to - one.second.from < shortest_standstill; });
  return blocked;
}

/// Whether following holders and joined threads from this one goes round for ever.
bool leads_into_cycle(const std::map<pid_t, Standstill>& blocked, pid_t thread) {
  for (std::size_t hops = 0; hops <= blocked.size(); ++hops) {
    if (!blocked.contains(thread)) return false;
    thread = blocked.at(thread).entry.awaited;
  }
  return true;
}

wire::Op op_of_wait(const Transcript::Entry& entry, const Route& route) {
  if (entry.activity == Activity::lock) return wire::Op::lock;
  if (entry.activity == Activity::barrier) return wire::Op::barrier;
  if (entry.activity == Activity::join) return wire::Op::thread_join;
  if (route.calls(symbols::Role::condition)) return wire::Op::condition_wait;
  return route.calls(symbols::Role::semaphore_wait) ? wire::Op::semaphore_wait : wire::Op::futex_wait;
}

wire::CallRow unfinished_wait(const Standstill& standstill, const Route& route, Ns end) {
  const Transcript::Entry& entry = standstill.entry;
  const auto awaited = static_cast<std::uint32_t>(entry.awaited);
  const bool is_lock = entry.activity == Activity::lock;
  return {.time_ns = standstill.from,
          .process = static_cast<std::uint32_t>(entry.process),
          .thread = static_cast<std::uint32_t>(entry.thread),
          .op = op_of_wait(entry, route),
          .flags = static_cast<std::uint16_t>(wire::unfinished | (is_lock ? wire::contended : 0)),
          .stack = route.call,
          .duration_ns = end - standstill.from,
          .object = entry.object != 0 ? entry.object : unknown_object,
          .value = entry.activity == Activity::join ? awaited : 0,
          .peer = is_lock ? awaited : 0,
          .count = 1};
}

}  // namespace

bool add_standstills(const std::vector<Transcript::Look>& looks, Sampler& sampler, wire::Rows& rows) {
  const std::map<pid_t, Standstill> blocked = find_blocked(looks);
  std::set<pid_t> moving_processes;
  for (const Transcript::Entry& entry : looks.back().entries) {
    if (!blocked.contains(entry.thread)) moving_processes.insert(entry.process);
  }
  std::map<std::uint32_t, wire::CallRow> waits;
  for (const auto& [thread, standstill] : blocked) {
    if (!moving_processes.contains(standstill.entry.process) || leads_into_cycle(blocked, thread))
      waits[thread] = unfinished_wait(standstill, sampler.route(standstill.entry.stack), looks.back().to);
  }
  std::erase_if(rows.calls, [&](const wire::CallRow& row) {
    return waits.contains(row.thread) && row.time_ns >= waits.at(row.thread).time_ns;
  });
  for (wire::CallRow& row : rows.calls) {
    if (waits.contains(row.thread))
      row.duration_ns = std::min(row.duration_ns, waits[row.thread].time_ns - row.time_ns);
  }
  for (const auto& [thread, wait] : waits) rows.calls.push_back(wait);
  return !waits.empty();
}

}  // namespace culprit::live
