// What if a GPU did not wait: for its host, for transfers that nothing overlaps, or for another rank?

#include "analysis/fixes/proposers.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A range is a finding of its own if it has one part in this many of the idleness in host code.
constexpr Ns host_time_over_range = 4;
constexpr Ns share_classes = 20;

Intervals focus_of(const Trace& trace) { return {{trace.focus_begin, trace.end_of_focus()}}; }

/// `part` names the devices, and a rank's main thread stands for it.
Candidate device_candidate(const RunSummary& run, const char* shape, const char* pattern,
                           const std::map<DeviceId, Ns>& lost, const std::map<StackId, Ns>& causes) {
  const Trace& trace = run.trace;
  Candidate candidate{.shape = shape, .from = trace.focus_begin, .to = trace.end_of_focus(), .lost = total(lost)};
  std::map<LocationId, Ns> hosts;
  for (const auto& [device, time] : lost) hosts[trace.devices[device].host] += time;
  candidate.locations = notable(hosts);
  const auto is_named = [&](const auto& one) {
    return std::ranges::binary_search(candidate.locations, trace.devices[one.first].host);
  };
  const auto count = std::ranges::count_if(lost, is_named);
  candidate.words = {{"pattern", pattern}, {"part", count == 1 ? trace.devices[heaviest(lost)].name : ""}};
  Profile profile;
  for (const auto& [stack, time] : causes) profile[{Activity::user, stack}] += time;
  set_causes(run, excess_of(trace.code, profile), candidate);
  Ns named = 0;
  for (const auto& one : lost) named += is_named(one) ? one.second : 0;
  candidate.measures.merge(
      Measures{{"seats", static_cast<double>(count)}, {"waited", to_seconds(named / std::max<Ns>(count, 1))}});
  return candidate;
}

/// Steps do not say which range they were in, so each loses a share of its gap. Those with about the same share are
/// one edit.
template <class Selects>
void cut_host_time(const RunSummary& run, Selects selects, Fix& fix) {
  std::map<std::tuple<LocationId, Ns, Ns>, Ns> gaps;
  for (const HostCut& cut : run.device_use.cuts) {
    if (selects(cut)) gaps[{cut.thread, cut.from, cut.to}] += cut.removed;
  }
  struct Alike {
    Intervals when;
    Ns length = 0;
    Ns removed = 0;
  };
  std::map<std::pair<LocationId, Ns>, Alike> all;
  for (const auto& [gap, removed] : gaps) {
    const auto& [thread, from, to] = gap;
    Alike& alike = all[{thread, portion(share_classes, std::min(removed, to - from), to - from)}];
    alike.when.emplace_back(from, to);
    alike.length += to - from;
    alike.removed += std::min(removed, to - from);
  }
  for (auto& [key, alike] : all)
    fix.emplace_back(Scale{{.parts = {Part::gap}, .locations = {key.first}, .when = std::move(alike.when)},
                           1 - ratio(alike.removed, alike.length)});
}

/// PyTorch follows a pageable copy with a synchronisation, in the same operator. One fix removes both.
std::set<ObjectId> list_stalls(const RunSummary& run, Idleness cause) {
  const Trace& trace = run.trace;
  std::map<ObjectType, std::set<std::pair<StackId, ObjectId>>> stalls;
  std::set<StackId> copying;
  for (const CallTotal& one : run.totals.calls) {
    if (!one.call.object || one.call.action != Action::await) continue;
    const ObjectType type = trace.objects[one.call.object].type;
    stalls[type].emplace(trace.code.site(one.call.stack), one.call.object);
    if (type == ObjectType::pageable_copy) copying.insert(trace.code.site(one.call.stack));
  }
  std::set<ObjectId> objects;
  for (const auto& [site, object] : stalls[ObjectType::pageable_copy]) {
    if (cause == Idleness::pageable) objects.insert(object);
  }
  for (const auto& [site, object] : stalls[ObjectType::device_sync]) {
    if (cause == Idleness::sync || copying.contains(site)) objects.insert(object);
  }
  return objects;
}

struct Losses {
  std::map<DeviceId, Ns> devices;
  std::map<StackId, Ns> stacks;

  void add(DeviceId device, StackId stack, Ns time) {
    devices[device] += time;
    stacks[stack] += time;
  }
};

template <class Selects>
Losses idleness(const RunSummary& run, Selects selects) {
  Losses losses;
  for (const IdleTime& one : run.device_use.idle) {
    if (selects(one)) losses.add(one.device, one.stack, one.time);
  }
  return losses;
}

bool is_worth_a_replay(const RunSummary& run, const Losses& losses) {
  const Ns most = value_at(losses.devices, heaviest(losses.devices));
  return !run.is_negligible(most);
}

/// `selects` is asked about idle times and cuts alike.
template <class Selects>
void propose_starved(const RunSummary& run, const char* pattern, Selects selects, std::vector<Candidate>& candidates) {
  const Losses losses = idleness(run, selects);
  if (!is_worth_a_replay(run, losses)) return;
  Candidate& candidate =
      candidates.emplace_back(device_candidate(run, "starved", pattern, losses.devices, losses.stacks));
  cut_host_time(run, selects, candidate.fix);
  if (selects(IdleTime{.cause = Idleness::sync})) {
    for (const ObjectId object : list_stalls(run, Idleness::sync)) candidate.fix.emplace_back(Unlock{object});
  }
  candidate.prediction = predict(*run.model, candidate.fix);
  // A host that gets ahead also hides its other delays. Those have their own findings, and the fixes still add up.
  if (const Ns idle = losses.devices.at(heaviest(losses.devices));
      !selects(IdleTime{.cause = Idleness::loading}) && candidate.prediction.gain > idle)
    candidate.prediction = {.gain = idle, .limited_by = Bound::waiting_caused};
  std::int64_t count = 0;
  Ns time = 0;
  for (const OperationTime& one : run.device_use.operations) {
    if (one.is_collective || !losses.devices.contains(one.device)) continue;
    count += one.count;
    time += one.time;
  }
  candidate.measures.merge(Measures{{"count", static_cast<double>(count)},
                                    {"work-each", ratio(time, count) / second},
                                    {"cost-each", ratio(candidate.lost, count) / second}});
}

void propose_host_code(const RunSummary& run, std::vector<Candidate>& candidates) {
  std::map<FunctionId, Ns> ranges;
  for (const IdleTime& one : run.device_use.idle)
    ranges[run.site_function(one.stack)] += one.cause == Idleness::host ? one.time : 0;
  std::erase_if(ranges, [whole = total(ranges)](const auto& one) {
    return one.second == 0 || one.second * host_time_over_range < whole;
  });
  for (const auto& range : ranges)
    propose_starved(
        run, "host",
        [&](const auto& one) { return one.cause == Idleness::host && run.site_function(one.stack) == range.first; },
        candidates);
  propose_starved(
      run, "scattered",
      [&](const auto& one) { return one.cause == Idleness::host && !ranges.contains(run.site_function(one.stack)); },
      candidates);
}

/// Beside the kernels, the transfers would take no time of their own, as far as there are kernels to hide them.
template <class Selects>
void propose_exposed(const RunSummary& run, const char* pattern, Ns DeviceTimes::* exposed, Selects selects,
                     std::vector<Candidate>& candidates) {
  const DeviceUse& use = run.device_use;
  const bool is_pageable = exposed == &DeviceTimes::pageable;
  Losses losses = idleness(run, [&](const IdleTime& one) { return is_pageable && one.cause == Idleness::pageable; });
  Table<DeviceId, Ns> whole(use.times.size());
  for (const OperationTime& one : use.operations) whole[one.device] += selects(one) ? one.time : 0;
  std::set<StackId> stacks;
  for (const OperationTime& one : use.operations | std::views::filter(selects)) {
    losses.add(one.device, one.launched_at ? one.launched_at : one.stack,
               portion(use.times[one.device.index].*exposed, one.time, whole[one.device]));
    stacks.insert(one.stack);
  }
  if (stacks.empty() || !is_worth_a_replay(run, losses)) return;
  Candidate& candidate =
      candidates.emplace_back(device_candidate(run, "exposed", pattern, losses.devices, losses.stacks));
  Ns transfers = 0;
  Ns hidden = 0;
  for (const DeviceTimes& one : use.times) {
    transfers += one.*exposed;
    hidden += std::min(one.*exposed, one.computing);
  }
  candidate.fix.emplace_back(
      Scale{{.parts = {Part::call}, .stacks = stacks, .when = focus_of(run.trace)}, 1 - ratio(hidden, transfers)});
  for (const ObjectId object : is_pageable ? list_stalls(run, Idleness::pageable) : std::set<ObjectId>()) {
    // The call also copies the data to a pinned buffer.
    append(candidate.fix,
           {Unlock{object}, Scale{{.activities = {Activity::sync}, .parts = {Part::call}, .objects = {object}}}});
  }
  candidate.prediction = predict(*run.model, candidate.fix);
  // With one rank's trace alone, its wait for the others looks like the transfer.
  if (exposed == &DeviceTimes::transferring && use.times.size() == 1) candidate.measures["inferred"] = 1;
}

/// What the heavy devices have more of than the others, each.
std::map<StackId, Ns> excess_kernels(const RunSummary& run, const std::map<DeviceId, Ns>& heavy) {
  const Ns light = std::ssize(run.device_use.times) - std::ssize(heavy);
  std::map<StackId, Ns> excess;
  for (const OperationTime& one : run.device_use.operations) {
    if (!one.is_collective)
      excess[one.stack] += heavy.contains(one.device) ? one.time / std::ssize(heavy) : -one.time / light;
  }
  std::erase_if(excess, [](const auto& one) { return one.second <= 0; });
  return excess;
}

/// All devices get the mean of the work. Where a different one is late each time, that changes nothing, so there they
/// also stop waiting for one another.
void propose_straggler(const RunSummary& run, std::vector<Candidate>& candidates) {
  const Trace& trace = run.trace;
  const DeviceUse& use = run.device_use;
  Losses waits;
  std::map<DeviceId, Ns> latecomers;
  std::set<ObjectId> collectives;
  for (const LateDevice& one : use.late) {
    waits.add(one.waiter, one.stack, one.time);
    latecomers[one.latecomer] += one.time;
    collectives.insert(one.object);
  }
  if (!is_worth_a_replay(run, waits)) return;
  std::vector<Ns> loads;
  Ns sum = 0;
  Ns idle = 0;
  for (const DeviceTimes& one : use.times) sum += loads.emplace_back(one.kernels);
  for (const IdleTime& one : use.idle)
    idle += one.cause <= Idleness::launches && one.device == heaviest(latecomers) ? one.time : 0;
  const Ns usual = median(loads);
  const Ns most = std::ranges::max(loads);
  const Ns waited = total(waits.devices) / std::ssize(waits.devices);
  const bool is_fixed = is_most_of(most - usual, waited) ||
                        is_most_of(most - std::ranges::min(loads), value_at(waits.devices, heaviest(waits.devices)));
  // One that is late because its host starves it has that for its finding.
  if (!is_fixed && is_most_of(latecomers[heaviest(latecomers)], total(latecomers)) && is_most_of(idle, waited)) return;
  const Ns light = is_most_of(most - usual, waited) ? usual : std::ranges::min(loads);
  std::map<DeviceId, Ns> heavy;
  for (const DeviceTimes& one : use.times) {
    if (!is_fixed || is_most_of(one.kernels - light, most - light))
      heavy[one.id] = is_fixed ? one.kernels - light : waited;
  }
  Candidate& candidate = candidates.emplace_back(
      device_candidate(run, "straggler", is_fixed ? "fixed" : "moving", heavy, excess_kernels(run, heavy)));
  std::set<LocationId> waiters;
  for (const auto& [device, time] : waits.devices) {
    if (!is_fixed || !heavy.contains(device)) waiters.insert(trace.devices[device].host);
  }
  candidate.waiters.assign(waiters.begin(), waiters.end());
  candidate.symptom = heaviest(waits.stacks);
  candidate.lost = total(waits.devices);
  candidate.measures["waited"] = to_seconds(waited);
  candidate.measures.merge(Measures{{"load", to_seconds(most)}, {"next-load", to_seconds(light)}});
  for (const DeviceTimes& one : use.times) {
    const std::vector<LocationId>& streams = trace.devices[one.id].streams;
    candidate.fix.emplace_back(Scale{{.activities = {Activity::user},
                                      .parts = {Part::call},
                                      .locations = {streams.begin(), streams.end()},
                                      .when = focus_of(trace)},
                                     ratio(sum, one.kernels * std::ssize(loads))});
  }
  for (const ObjectId object : is_fixed ? std::set<ObjectId>() : collectives)
    candidate.fix.emplace_back(Unlock{object});
  candidate.prediction = predict(*run.model, candidate.fix);
}

}  // namespace

void propose_device_fixes(const RunSummary& run, std::vector<Candidate>& candidates) {
  for (const auto& kind :
       {std::pair(Idleness::loading, "loading"), {Idleness::sync, "sync"}, {Idleness::launches, "launches"}})
    propose_starved(run, kind.second, [&](const auto& one) { return one.cause == kind.first; }, candidates);
  propose_host_code(run, candidates);
  const auto copies = [&](ObjectType type) {
    return [&run, type](const OperationTime& one) { return one.object && run.trace.objects[one.object].type == type; };
  };
  propose_exposed(run, "pageable", &DeviceTimes::pageable, copies(ObjectType::pageable_copy), candidates);
  propose_exposed(run, "pinned", &DeviceTimes::pinned, copies(ObjectType::pinned_copy), candidates);
  propose_exposed(
      run, "collectives", &DeviceTimes::transferring, [](const OperationTime& one) { return one.is_collective; },
      candidates);
  propose_straggler(run, candidates);
}

}  // namespace culprit::analysis
