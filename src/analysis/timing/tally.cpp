#include "analysis/timing/tally.hpp"

#include "analysis/timing/imported.hpp"

namespace culprit::analysis {

namespace {

void add_samples(const Lane& lane, Ns from, Ns to, Tally& tally, Ns times) {
  constexpr std::array natures{Nature::work_samples, Nature::spin_samples, Nature::sync_samples, Nature::fault_samples};
  const auto& samples = lane.timeline.samples;
  for (const auto* sample = std::ranges::lower_bound(samples, from, {}, &trace::Sample::time);
       sample != samples.end() && sample->time < to; ++sample) {
    tally[{natures[static_cast<std::size_t>(sample->kind)], sample->stack}] += sample->weight * times;
  }
}

Amounts add_imported(const Lane& lane, Ns from, Ns to, Tally* tally, Ns times) {
  if (tally != nullptr) add_samples(lane, from, to, *tally, times);
  return walk_interval(lane, from, to, [&](Nature nature, StackId stack, Ns time) {
    if (tally != nullptr) (*tally)[{stack ? nature : Nature::cpu, stack}] += time * times;
  });
}

}  // namespace

void tally_interval(const Lane& lane, Ns from, Ns to, Ledger& ledger, Tally& tally) {
  if (lane.timeline.slices.empty()) {
    add_interval(lane, from, to, &tally);
    return;
  }
  ledger.clear();
  walk_interval(lane, from, to, [&](Nature nature, StackId stack, Ns time) {
    ledger.add(key_of(stack.index, nature), {nature, stack}, time);
  });
  for (const Ledger::Line& line : ledger.lines()) tally[line.item] += line.time;
}

Amounts add_interval(const Lane& lane, Ns from, Ns to, Tally* tally, Ns times) {
  if (lane.is_imported) return add_imported(lane, from, to, tally, times);
  from = std::max(from, lane.location.begin);
  to = std::min(to, lane.location.end);
  if (from >= to) return {};
  const auto add = [&](Nature nature, StackId stack, Ns time) {
    if (tally != nullptr && time > 0) (*tally)[{nature, stack}] += time * times;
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
    add(call.action == Action::sleep ? Nature::sleep : Nature::io, call.stack, call_share(parts.blocking));
    add(Nature::spin, call.stack, call_share(parts.spinning));
    add(call.paradigm == Paradigm::mpi ? Nature::transfer : Nature::sync, call.stack, call_share(parts.overhead));
    no_core += call_share(parts.no_core);
    blocking += call_share(parts.blocking);
  }
  add(Nature::cpu, {}, gaps.cpu - gaps.faults);
  add(Nature::faults, {}, gaps.faults);
  add(Nature::unseen, {}, gaps.blocked);
  add(Nature::no_core, {}, no_core);
  if (tally != nullptr) add_samples(lane, from, to, *tally, times);
  return {to - from - waiting, waiting, gaps.cpu + blocking};
}

Profile resolve(const Tally& tally) {
  const Ns cpu = time_in(tally, {Nature::cpu});
  const Ns faults = time_in(tally, {Nature::faults});
  const Ns cpu_weight = time_in(tally, {Nature::work_samples, Nature::spin_samples, Nature::sync_samples});
  const Ns fault_weight = time_in(tally, {Nature::fault_samples});
  Profile profile;
  const auto add = [&](Nature nature, StackId stack, Ns time) {
    if (time > 0) profile[{nature, stack}] += time;
  };
  for (const auto& [item, value] : tally) {
    switch (item.nature) {
      case Nature::work_samples: add(Nature::work, item.stack, portion(cpu, value, cpu_weight)); break;
      case Nature::spin_samples: add(Nature::spin, item.stack, portion(cpu, value, cpu_weight)); break;
      case Nature::sync_samples: add(Nature::sync, item.stack, portion(cpu, value, cpu_weight)); break;
      case Nature::fault_samples: add(Nature::faults, item.stack, portion(faults, value, fault_weight)); break;
      case Nature::cpu: add(Nature::work, {}, cpu_weight == 0 ? value : 0); break;
      case Nature::faults: add(Nature::faults, {}, fault_weight == 0 ? value : 0); break;
      default: add(item.nature, item.stack, value); break;
    }
  }
  return profile;
}

Ns time_in(const Profile& profile, std::initializer_list<Nature> natures) {
  Ns sum = 0;
  for (const Nature nature : natures) {
    for (auto entry = profile.lower_bound({nature, StackId(0)});
         entry != profile.end() && entry->first.nature == nature; ++entry) {
      sum += entry->second;
    }
  }
  return sum;
}

Ns busy_time(const Profile& profile) {
  return time_in(profile, {Nature::work, Nature::faults, Nature::io, Nature::sleep});
}

}  // namespace culprit::analysis
