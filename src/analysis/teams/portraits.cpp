#include "analysis/teams/portraits.hpp"

#include <set>

#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

using Paths = std::map<std::vector<FunctionId>, Ns>;

Ns weight_through(const Paths& paths, const std::vector<FunctionId>& prefix, std::map<FunctionId, Ns>* next = nullptr) {
  Ns sum = 0;
  for (const auto& [path, weight] : paths) {
    if (path.size() < prefix.size() || !std::equal(prefix.begin(), prefix.end(), path.begin())) continue;
    sum += weight;
    if (next != nullptr && path.size() > prefix.size()) (*next)[path[prefix.size()]] += weight;
  }
  return sum;
}

/// Many programs start all their threads through one wrapper, so this descends while one callee holds nearly all of
/// the location's calls and time.
FunctionId find_body(const Paths& calls, const Paths& times) {
  std::vector<FunctionId> prefix;
  while (true) {
    std::map<FunctionId, Ns> next;
    weight_through(prefix.empty() && !times.empty() ? times : calls, prefix, &next);
    if (next.empty()) break;
    prefix.push_back(heaviest(next));
    const auto holds_nearly_all = [&](const Paths& paths) {
      return weight_through(paths, prefix) * 10 >= total(paths) * 8;
    };
    if (prefix.size() > 1 && !(holds_nearly_all(calls) && holds_nearly_all(times))) {
      prefix.pop_back();
      break;
    }
  }
  return prefix.empty() ? FunctionId() : prefix.back();
}

Portrait draw(const Trace& trace, const Lane& lane, const Profile& profile) {
  const trace::Code& code = trace.code;
  Portrait portrait{lane.id, busy_time(profile), time_in(profile, {Nature::sleep}), time_in(profile, {Nature::spin})};
  Paths times;
  std::map<FunctionId, Ns> exclusive;
  for (const auto& [item, time] : profile) {
    if (!item.stack || (!is_busy(item.nature) && item.nature != Nature::spin)) continue;
    if (auto path = code.user_path(item.stack); !path.empty()) times[std::move(path)] += time;
    if (is_busy(item.nature)) exclusive[code.function_of(code.site(item.stack))] += time;
  }
  std::map<StackId, Ns> counts;
  std::map<ObjectId, std::int64_t> notified;
  for (std::size_t i = 0; i < lane.timeline.calls.size(); ++i) {
    const Call& call = lane.timeline.calls[i];
    if (!call.object || call.action > Action::notify) continue;
    const ObjectKind kind = trace.objects[call.object].kind;
    if (kind == ObjectKind::start || kind == ObjectKind::end) continue;
    if (call.stack) counts[call.stack] += call.count;
    if (call.action == Action::notify) notified[call.object] += call.count;
    if (call.action != Action::acquire && lane.links[i].peer) portrait.wakeups += call.count;
    if (call.action == Action::acquire && call.spins) portrait.spin += lane.inside[i].cpu;
  }
  Paths calls;
  for (const auto& [stack, count] : counts) calls[code.user_path(stack)] += count;
  // A sample in hand-written assembly may not unwind, so the calls' stacks are surer.
  if (const auto path = heaviest(calls.empty() ? times : calls); !path.empty()) portrait.root = path.front();
  portrait.body = find_body(calls, times);
  portrait.dominant = heaviest(exclusive);
  portrait.in_dominant = exclusive[portrait.dominant];
  portrait.notifies = total(notified);
  portrait.most_notified = heaviest(notified);
  return portrait;
}

void send_function_times(const trace::Code& code, LocationId id, const Profile& profile, Mail<FunctionTime>& mail) {
  std::map<FunctionId, FunctionTime> times;
  for (const auto& [item, time] : profile) {
    const std::vector<FunctionId> path = is_busy(item.nature) ? code.user_path(item.stack) : std::vector<FunctionId>();
    for (const FunctionId function : std::set(path.begin(), path.end())) times[function].inclusive += time;
    if (!path.empty()) times[path.back()].exclusive += time;
  }
  for (const auto& [function, time] : times) mail.send_to_all({id, function, time.inclusive, time.exclusive});
}

}  // namespace

Portraits draw_portraits(Partition& partition, const std::vector<Profile>& profiles) {
  Mail<Portrait> portraits(partition.exchange);
  Mail<FunctionTime> times(partition.exchange);
  Mail<Waiting> waiting(partition.exchange);
  for (std::size_t index = 0; index < partition.lanes.size(); ++index) {
    const Lane& lane = partition.lanes[index];
    portraits.send_to_all(draw(partition.trace, lane, profiles[index]));
    if (lane.location.is_main) send_function_times(partition.trace.code, lane.id, profiles[index], times);
    std::map<LocationId, Waiting> by_peer;
    for (std::size_t i = 0; i < lane.links.size(); ++i) {
      const Link& link = lane.links[i];
      if (!link.peer || lane.timeline.calls[i].action == Action::acquire) continue;
      Waiting& row = by_peer.try_emplace(link.peer, Waiting{lane.id, link.peer}).first->second;
      row.time += lane.parts[i].waited;
      row.messages += partition.trace.objects[link.object].wait == WaitKind::late_sender ? 1 : 0;
    }
    for (const auto& [peer, row] : by_peer) waiting.send_to_all(row);
  }
  Portraits drawn{Table<LocationId, Portrait>(partition.trace.locations.size())};
  for (const Portrait& portrait : portraits.deliver()) drawn.all[portrait.id] = portrait;
  drawn.of_mains = times.deliver();
  drawn.waiting = waiting.deliver();
  return drawn;
}

}  // namespace culprit::analysis
