#include "analysis/accounting/tally.hpp"

namespace culprit::analysis {
namespace {

using ByActivity = std::array<Ns, activity_count>;

/// Perf events sample only the way out of the kernel, which is at least one part in this many of a brief call. Kernel
/// time beyond that was in calls that no sample has seen.
constexpr Ns most_kernel_time_over_samples = 25;

void add_samples(const Lane& lane, Ns from, Ns to, Tally& tally, Ns times) {
  constexpr std::array activities{Activity::user,      Activity::spin,  Activity::sync,
                                  Activity::measuring, Activity::fault, Activity::kernel};
  const auto& samples = lane.timeline.samples;
  to = std::min(to, lane.location.end);
  for (const auto* sample =
           std::ranges::lower_bound(samples, std::max(from, lane.location.begin), {}, &trace::Sample::time);
       sample != samples.end() && sample->time < to; ++sample) {
    if (sample->kind == trace::SampleKind::measuring) continue;
    tally[{activities[static_cast<std::size_t>(sample->kind)], sample->stack, true}] += sample->weight * times;
  }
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
  if (tally == nullptr)
    return walk_interval(lane, from, to, [](Activity /*activity*/, StackId /*stack*/, Ns /*time*/) {});
  ByActivity stackless{};
  const Amounts amounts = walk_interval(lane, from, to, [&](Activity activity, StackId stack, Ns time) {
    (stack ? (*tally)[{activity, stack}] : stackless[static_cast<std::size_t>(activity)]) += time * times;
  });
  for (std::size_t i = 0; i < activity_count; ++i) {
    if (stackless[i] > 0) (*tally)[{static_cast<Activity>(i)}] += stackless[i];
  }
  add_samples(lane, from, to, *tally, times);
  return amounts;
}

Profile resolve(const Trace& trace, const Tally& tally) {
  ByActivity stackless{};
  ByActivity weights{};
  for (const auto& [item, value] : tally) {
    if (item.is_sample || !item.stack)
      (item.is_sample ? weights : stackless)[static_cast<std::size_t>(item.activity)] += value;
  }
  Profile profile;
  constexpr auto kernel = static_cast<std::size_t>(Activity::kernel);
  if (const Ns unplaced = stackless[kernel] - weights[kernel] * most_kernel_time_over_samples; unplaced > 0) {
    profile[{Activity::kernel, trace.kernel}] = unplaced;
    stackless[kernel] -= unplaced;
  }
  for (const auto& [item, value] : tally) {
    const auto own = static_cast<std::size_t>(item.activity);
    const bool is_divided = !item.stack && (weights[own] > 0 || own == kernel);
    const Ns time = item.is_sample ? portion(stackless[own], value, weights[own]) : is_divided ? 0 : value;
    if (time > 0) profile[{item.activity, item.stack}] += time;
  }
  return profile;
}

Ns time_in(const Profile& profile, std::initializer_list<Activity> activities) {
  Ns sum = 0;
  for (const Activity activity : activities) {
    for (auto entry = profile.lower_bound({activity, StackId(0)});
         entry != profile.end() && entry->first.activity == activity; ++entry)
      sum += entry->first.is_sample ? 0 : entry->second;
  }
  return sum;
}

Ns busy_time(const Profile& profile) {
  return time_in(profile, {Activity::user, Activity::kernel, Activity::fault, Activity::io, Activity::sleep});
}

}  // namespace culprit::analysis
