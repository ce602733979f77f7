// A finding's typical occurrence, the chain of waits that follows from it, and Carnival's two paths.

#include "analysis/picture/picture.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

using diagnosis::Plot;

constexpr std::size_t longest_chain = 8;
constexpr std::size_t most_differences = 10;

Ns length_of(const Holdup& holdup) { return holdup.until - holdup.begin; }

/// Those for its lock, or for its locations; at its symptom if any are.
std::vector<Holdup> holdups_of(const Trace& trace, const Sketch& sketch, const Candidate& candidate) {
  const std::set<LocationId> late(candidate.locations.begin(), candidate.locations.end());
  const std::set<LocationId> waiters(candidate.waiters.begin(), candidate.waiters.end());
  const auto& locks = candidate.fix.free_locks;
  std::vector<Holdup> all;
  std::vector<Holdup> at_symptom;
  for (const Holdup& one : sketch.holdups) {
    const bool is_for_lock = one.object && trace.objects[one.object].kind == ObjectKind::lock;
    if (locks.empty() ? is_for_lock || !late.contains(one.latecomer) || !waiters.contains(one.waiter)
                      : !locks.contains(one.object))
      continue;
    if (one.until < candidate.from || one.begin > candidate.to) continue;
    all.push_back(one);
    if (trace.code.line_of(one.doing.stack) == trace.code.line_of(candidate.symptom)) at_symptom.push_back(one);
  }
  return at_symptom.empty() ? all : at_symptom;
}

/// The longest wait for that one's waiter, of which that one makes up a good part.
const Holdup* next_in_chain(const Sketch& sketch, const Holdup& last, const std::set<LocationId>& seen) {
  const Holdup* next = nullptr;
  for (auto one = std::ranges::lower_bound(sketch.holdups, last.until, {}, &Holdup::until); one != sketch.holdups.end();
       ++one) {
    const Ns passed = overlap(last.begin, last.until, one->since, one->until);
    if (one->latecomer == last.waiter && !seen.contains(one->waiter) && passed * 3 >= length_of(*one) &&
        length_of(*one) * 4 >= length_of(last) && (next == nullptr || length_of(*one) > length_of(*next)))
      next = &*one;
  }
  return next;
}

void follow_chain(const Trace& trace, const Sketch& sketch, const Holdup& first, Plot& plot) {
  std::set<LocationId> seen{first.latecomer};
  plot.from = first.since;
  for (const Holdup* one = &first; one != nullptr && plot.chain.size() < longest_chain;
       one = next_in_chain(sketch, *one, seen)) {
    seen.insert(one->waiter);
    plot.chain.push_back({static_cast<int>(one->waiter.index), static_cast<int>(one->latecomer.index), one->begin,
                          one->until, label_of(trace.code, one->doing)});
    plot.to = one->until;
  }
}

/// For a cause that nobody is seen to wait for: around a typical stretch in its function.
void find_stretch(const Trace& trace, const Sketch& sketch, const Candidate& candidate, Plot& plot) {
  constexpr Ns margin = 10;
  const FunctionId function = trace.code.line_of(candidate.cause).first;
  std::vector<std::pair<Ns, Ns>> stretches;
  for (const LocationId id : candidate.locations) {
    const auto row = sketch.rows.find(id);
    if (row == sketch.rows.end() || !function) continue;
    Ns now = 0;
    for (const Stroke& stroke : row->second) {
      const diagnosis::Period& period = sketch.periods[stroke.period];
      if (!period.is_exact) continue;
      now = std::max(now, period.from) + stroke.length;
      if (trace.code.line_of(stroke.doing.stack).first == function) stretches.emplace_back(now - stroke.length, now);
    }
  }
  if (stretches.empty()) return;
  const auto [from, to] = typical(stretches, [](const std::pair<Ns, Ns>& one) { return one.second - one.first; });
  plot.from = std::max<Ns>(from - margin * (to - from), 0);
  plot.to = std::min(to + margin * (to - from), trace.duration);
}

std::vector<Plot::Difference> compare_paths(const Trace& trace, const Candidate& candidate) {
  std::map<FunctionId, std::array<Ns, 2>> times;
  std::map<FunctionId, std::map<StackId, Ns>> stacks;
  for (std::size_t side = 0; side < 2; ++side) {
    for (const auto& [item, time] : side == 0 ? candidate.late_path : candidate.early_path) {
      if (!is_busy(item.nature) || !item.stack) continue;
      const FunctionId function = trace.code.line_of(item.stack).first;
      times[function][side] += portion(time, trace.wall, trace.duration);
      stacks[function][item.stack] += time;
    }
  }
  std::map<FunctionId, Ns> sizes;
  for (const auto& [function, both] : times) sizes[function] = std::max(both[0], both[1]);
  std::vector<Plot::Difference> paths;
  for (const auto& [function, size] : ranked(sizes)) {
    if (paths.size() == most_differences) break;
    paths.push_back({trace.code.describe(heaviest(stacks[function])), to_seconds(times[function][0]),
                     to_seconds(times[function][1])});
  }
  return paths;
}

}  // namespace

Plot plot_finding(const Trace& trace, const Sketch& sketch, const Candidate& candidate) {
  Plot plot{candidate.from, candidate.to > candidate.from ? candidate.to : trace.duration};
  plot.waited_s = value_at(candidate.measures, "waited");
  for (const LocationId id : candidate.waiters) plot.waiters.push_back(static_cast<int>(id.index));
  // Other costs, such as page faults, are there whether or not anyone waits.
  const bool is_about_waiting = !candidate.late_path.empty() || !candidate.fix.free_locks.empty() ||
                                candidate.shape == "pattern" || candidate.shape == "call";
  const std::vector<Holdup> holdups = is_about_waiting ? holdups_of(trace, sketch, candidate) : std::vector<Holdup>();
  if (holdups.empty()) {
    find_stretch(trace, sketch, candidate, plot);
  } else {
    follow_chain(trace, sketch, typical(holdups, length_of), plot);
  }
  plot.paths = compare_paths(trace, candidate);
  return plot;
}

}  // namespace culprit::analysis
