#include "analysis/timing/tally.hpp"

#include "analysis/timing/imported.hpp"

namespace culprit::analysis {

namespace {

void add_samples(const Lane& lane, Ns from, Ns to, Tally& tally, Ns times) {
  constexpr std::array activities{Activity::work_samples, Activity::spin_samples, Activity::sync_samples,
                                  Activity::fault_samples};
  const auto& samples = lane.timeline.samples;
  for (const auto* sample = std::ranges::lower_bound(samples, from, {}, &trace::Sample::time);
       sample != samples.end() && sample->time < to; ++sample) {
    tally[{activities[static_cast<std::size_t>(sample->kind)], sample->stack}] += sample->weight * times;
  }
}

Amounts add_imported(const Lane& lane, Ns from, Ns to, Tally* tally, Ns times) {
  if (tally != nullptr) add_samples(lane, from, to, *tally, times);
  return walk_interval(lane, from, to, [&](Activity activity, StackId stack, Ns time) {
    if (tally != nullptr) (*tally)[{stack ? activity : Activity::cpu, stack}] += time * times;
  });
}

}  // namespace

void tally_interval(const Lane& lane, Ns from, Ns to, Ledger& ledger, Tally& tally) {
  if (lane.timeline.slices.empty()) {
    add_interval(lane, from, to, &tally);
    return;
  }
  ledger.clear();
  walk_interval(lane, from, to, [&](Activity activity, StackId stack, Ns time) {
    ledger.add(key_of(stack.index, activity), {activity, stack}, time);
  });
  for (const Ledger::Line& line : ledger.lines()) tally[line.item] += line.time;
}

Amounts add_interval(const Lane& lane, Ns from, Ns to, Tally* tally, Ns times) {
  if (lane.is_imported) return add_imported(lane, from, to, tally, times);
  from = std::max(from, lane.location.begin);
  to = std::min(to, lane.location.end);
  if (from >= to) return {};
  const auto add = [&](Activity activity, StackId stack, Ns time) {
    if (tally != nullptr && time > 0) (*tally)[{activity, stack}] += time * times;
  };
  const auto& calls = lane.rows;
  Span gaps;
  Ns no_core = 0;
  Ns waiting = 0;
  Ns blocking = 0;
  for (std::size_t i = lane.call_after(from); i <= calls.size() && lane.gap_begin(i) < to; ++i) {
    const Ns length = lane.gap_end(i) - lane.gap_begin(i);
    const Ns part = overlap(lane.gap_begin(i), lane.gap_end(i), from, to);
    const auto share = [&](Ns time) { return part == length ? time : portion(time, part, length); };
    gaps.cpu += share(lane.gaps[i].cpu);
    gaps.faults += share(lane.gaps[i].faults);
    gaps.blocked += share(lane.gaps[i].blocked);
    no_core += part - share(lane.gaps[i].cpu + lane.gaps[i].blocked);
    if (i == calls.size()) break;

    // The waiting comes first in a call, and waking up after it.
    const Parts& parts = lane.parts[i];
    const Ns resumed = calls[i].begin + parts.waited + parts.idle;
    waiting += overlap(calls[i].begin, resumed, from, to);
    const Ns rest = overlap(resumed, calls[i].end, from, to);
    if (rest == 0) continue;
    const Call& call = lane.calls.shape(i);
    const auto call_share = [&](Ns time) { return portion(time, rest, calls[i].end - resumed); };
    add(call.action == Action::sleep ? Activity::sleep : Activity::io, call.stack, call_share(parts.blocking));
    add(Activity::spin, call.stack, call_share(parts.spinning));
    add(call.paradigm == Paradigm::mpi ? Activity::transfer : Activity::sync, call.stack, call_share(parts.overhead));
    no_core += call_share(parts.no_core);
    blocking += call_share(parts.blocking);
  }
  add(Activity::cpu, {}, gaps.cpu - gaps.faults);
  add(Activity::faults, {}, gaps.faults);
  add(Activity::unseen, {}, gaps.blocked);
  add(Activity::no_core, {}, no_core);
  if (tally != nullptr) add_samples(lane, from, to, *tally, times);
  return {to - from - waiting, waiting, gaps.cpu + blocking};
}

Profile resolve(const Tally& tally) {
  const Ns cpu = time_in(tally, {Activity::cpu});
  const Ns faults = time_in(tally, {Activity::faults});
  const Ns cpu_weight = time_in(tally, {Activity::work_samples, Activity::spin_samples, Activity::sync_samples});
  const Ns fault_weight = time_in(tally, {Activity::fault_samples});
  Profile profile;
  const auto add = [&](Activity activity, StackId stack, Ns time) {
    if (time > 0) profile[{activity, stack}] += time;
  };
  for (const auto& [item, value] : tally) {
    switch (item.activity) {
      case Activity::work_samples: add(Activity::work, item.stack, portion(cpu, value, cpu_weight)); break;
      case Activity::spin_samples: add(Activity::spin, item.stack, portion(cpu, value, cpu_weight)); break;
      case Activity::sync_samples: add(Activity::sync, item.stack, portion(cpu, value, cpu_weight)); break;
      case Activity::fault_samples: add(Activity::faults, item.stack, portion(faults, value, fault_weight)); break;
      case Activity::cpu: add(Activity::work, {}, cpu_weight == 0 ? value : 0); break;
      case Activity::faults: add(Activity::faults, {}, fault_weight == 0 ? value : 0); break;
      default: add(item.activity, item.stack, value); break;
    }
  }
  return profile;
}

Ns time_in(const Profile& profile, std::initializer_list<Activity> activities) {
  Ns sum = 0;
  for (const Activity activity : activities) {
    for (auto entry = profile.lower_bound({activity, StackId(0)});
         entry != profile.end() && entry->first.activity == activity; ++entry) {
      sum += entry->second;
    }
  }
  return sum;
}

Ns busy_time(const Profile& profile) {
  return time_in(profile, {Activity::work, Activity::faults, Activity::io, Activity::sleep});
}

}  // namespace culprit::analysis
