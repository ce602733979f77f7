#include "analysis/teams/summaries.hpp"

#include <set>

#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A callee is a thread's body if it holds this share of its calls and of its time.
constexpr double body_share = 0.8;
/// A wait that a signal has broken off is still the last if it is this many times longer than the clean-up after it.
constexpr Ns wait_over_clean_up = 4;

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
      return weight_through(paths, prefix) >= scaled(total(paths), body_share);
    };
    if (prefix.size() > 1 && !(holds_nearly_all(calls) && holds_nearly_all(times))) {
      prefix.pop_back();
      break;
    }
  }
  return prefix.empty() ? FunctionId() : prefix.back();
}

bool is_synchronising(const Trace& trace, const Call& call) {
  if (!call.object || call.action > Action::notify) return false;
  const trace::Object& object = trace.objects[call.object];
  return object.kind != ObjectKind::start && object.kind != ObjectKind::end && object.wait != WaitKind::join;
}

void send_waiting(const Trace& trace, const Lane& lane, Table<LocationId, Waiting>& by_peer, Mail<Waiting>& mail) {
  std::vector<LocationId> peers;
  const auto row_of = [&](LocationId peer) -> Waiting& {
    if (by_peer[peer].waiter != lane.id) by_peer[peers.emplace_back(peer)] = {lane.id, peer};
    return by_peer[peer];
  };
  for (const Dependency& one : lane.dependencies) {
    const trace::Object& object = trace.objects[one.object];
    if (one.peer && object.kind != ObjectKind::lock)
      row_of(one.peer).messages += object.wait == WaitKind::late_sender ? 1 : 0;
  }
  for (const Wait& wait : lane.waits) {
    if (wait.peer && !wait.is_idle && trace.objects[wait.object].kind != ObjectKind::lock)
      row_of(wait.peer).time += wait.until - wait.begin;
  }
  for (const LocationId peer : peers) mail.send_to_all(by_peer[peer]);
}

/// How often the location was woken, how long it spun for locks, and what it waited on most.
void add_waiting(const Trace& trace, const Lane& lane, LocationSummary& summary) {
  std::vector<std::uint32_t> wakeups;  // By shape.
  bool has_objects = false;
  for (const Call& call : lane.calls.shapes) {
    const bool synchronises = is_synchronising(trace, call);
    wakeups.push_back(synchronises && call.action != Action::acquire ? call.count : 0);
    has_objects |= synchronises && trace.objects[call.object].kind != ObjectKind::handoff;
  }
  for (const Dependency& one : lane.dependencies) summary.wakeups += one.peer ? wakeups[lane.rows[one.call].shape] : 0;
  std::map<ObjectId, Ns> awaited;
  for (std::size_t i = 0; has_objects && i < lane.rows.size(); ++i) {
    const Call& call = lane.calls.shape(i);
    const CallRow& row = lane.rows[i];
    if (!is_synchronising(trace, call)) continue;
    if (call.action == Action::acquire && call.spins)
      for_each_segment(lane, row.begin, row.end,
                       [&](const Segment& part) { summary.spin += part.on_core ? part.time : 0; });
    if (call.action == Action::await && trace.objects[call.object].kind != ObjectKind::handoff)
      awaited[call.object] += row.end - row.begin;
  }
  summary.most_awaited = heaviest(awaited);
}

std::uint32_t find_last_wait(const Lane& lane) {
  const auto never_ended = [](const Call& call) {
    return call.open_ended && call.object && call.action <= Action::await;
  };
  if (std::ranges::none_of(lane.calls.shapes, never_ended)) return no_call;
  Ns after = 0;
  for (auto i = static_cast<std::uint32_t>(lane.rows.size()); i-- > 0;) {
    const CallRow& row = lane.rows[i];
    after += gap_time(lane, row.end, lane.gap_end(i + 1)).cpu();
    if (never_ended(lane.calls.shape(i))) return after * wait_over_clean_up <= row.end - row.begin ? i : no_call;
    after += row.end - row.begin;
  }
  return no_call;
}

LocationSummary summarise(const Trace& trace, const Lane& lane, const Profile& profile) {
  const trace::Code& code = trace.code;
  LocationSummary summary{lane.id, busy_time(profile), time_in(profile, {Activity::sleep}),
                          time_in(profile, {Activity::spin})};
  Paths times;
  std::map<FunctionId, Ns> exclusive;
  for (const auto& [item, time] : profile) {
    if (!item.stack || (!is_busy(item.activity) && item.activity != Activity::spin)) continue;
    if (auto path = code.user_path(item.stack); !path.empty()) times[std::move(path)] += time;
    if (is_busy(item.activity)) exclusive[code.function_of(code.site(item.stack))] += time;
  }
  std::map<StackId, Ns> counts;
  std::map<ObjectId, std::int64_t> notified;
  const std::vector<std::int64_t> shapes = lane.calls.count_shapes();
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const Call& call = lane.calls.shapes[i];
    if (shapes[i] == 0 || !is_synchronising(trace, call)) continue;
    if (call.stack) counts[call.stack] += call.count * shapes[i];
    const bool sends = call.moves_data || trace.objects[call.object].type == ObjectType::signal;
    if (call.action == Action::notify && sends) summary.sends += shapes[i];
    if (call.action == Action::notify) notified[call.object] += call.count * shapes[i];
  }
  add_waiting(trace, lane, summary);
  Paths calls;
  for (const auto& [stack, count] : counts) calls[code.user_path(stack)] += count;
  // A sample in hand-written assembly may not unwind, so the calls' stacks are surer.
  if (const auto path = heaviest(calls.empty() ? times : calls); !path.empty()) summary.root = path.front();
  summary.body = find_body(calls, times);
  summary.dominant = heaviest(exclusive);
  summary.in_dominant = exclusive[summary.dominant];
  summary.notifies = total(notified);
  summary.most_notified = heaviest(notified);
  summary.last_wait = find_last_wait(lane);
  return summary;
}

/// In telling what a location does, its kernel time counts with the code around it.
Profile without_kernel(Profile profile) {
  const Ns user = time_in(profile, {Activity::user});
  const Ns kernel = time_in(profile, {Activity::kernel});
  if (user == 0) return profile;
  std::erase_if(profile, [](const auto& entry) { return entry.first.activity == Activity::kernel; });
  for (auto& [item, time] : profile) time += item.activity == Activity::user ? portion(kernel, time, user) : 0;
  return profile;
}

void send_function_times(const trace::Code& code, LocationId id, const Profile& profile, Mail<FunctionTime>& mail) {
  std::map<FunctionId, FunctionTime> times;
  for (const auto& [item, time] : profile) {
    const std::vector<FunctionId> path =
        is_busy(item.activity) ? code.user_path(item.stack) : std::vector<FunctionId>();
    for (const FunctionId function : std::set(path.begin(), path.end())) times[function].inclusive += time;
    if (!path.empty()) times[path.back()].exclusive += time;
  }
  for (const auto& [function, time] : times) mail.send_to_all({id, function, time.inclusive, time.exclusive});
}

}  // namespace

LocationSummaries summarise_locations(Partition& partition, const std::vector<Profile>& profiles) {
  Mail<LocationSummary> summaries(partition.exchange);
  Mail<FunctionTime> times(partition.exchange);
  Mail<Waiting> waiting(partition.exchange);
  Table<LocationId, Waiting> by_peer(partition.trace.locations.size());
  for (std::size_t index = 0; index < partition.lanes.size(); ++index) {
    const Lane& lane = partition.lanes[index];
    const Profile profile = without_kernel(profiles[index]);
    summaries.send_to_all(summarise(partition.trace, lane, profile));
    if (lane.location.is_main) send_function_times(partition.trace.code, lane.id, profile, times);
    send_waiting(partition.trace, lane, by_peer, waiting);
  }
  LocationSummaries drawn{Table<LocationId, LocationSummary>(partition.trace.locations.size())};
  for (const LocationSummary& summary : summaries.deliver()) drawn.all[summary.id] = summary;
  drawn.of_mains = times.deliver();
  drawn.waiting = waiting.deliver();
  return drawn;
}

}  // namespace culprit::analysis
