// A finding's typical occurrence, the chain of waits that follows from it, and Carnival's two paths.

#include "analysis/picture/picture.hpp"
#include "base/sort.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

using diagnosis::Plot;

constexpr std::size_t longest_chain = 8;
constexpr std::size_t most_tried = 32;
constexpr std::size_t most_compared = 1000;
constexpr std::size_t most_differences = 10;
/// A wait follows from the one before it in a chain if that makes up one part in this many of it.
constexpr Ns wait_over_passed = 3;
/// A chain ends at a wait that is this many times shorter than the one before it.
constexpr Ns most_chain_fading = 4;
/// A wait is typical if it differs from the usual one by no more than one part in this many.
constexpr Ns usual_over_spread = 4;
/// One in this many of the chains may be longer than the one that is shown.
constexpr std::size_t chains_per_longer = 4;

Ns length_of(const Holdup& holdup) { return holdup.until - holdup.begin; }

/// Those for its lock, or for its locations; at its symptom if any are.
std::vector<Holdup> holdups_of(const Trace& trace, const Sketch& sketch, const Candidate& candidate) {
  const std::set<LocationId> late(candidate.locations.begin(), candidate.locations.end());
  const std::set<LocationId> waiters(candidate.waiters.begin(), candidate.waiters.end());
  const std::set<ObjectId> locks = locks_freed_by(candidate.fix);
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
    if (one->latecomer == last.waiter && !seen.contains(one->waiter) && passed * wait_over_passed >= length_of(*one) &&
        length_of(*one) * most_chain_fading >= length_of(last) &&
        (next == nullptr || length_of(*one) > length_of(*next)))
      next = &*one;
  }
  return next;
}

std::vector<const Holdup*> chain_from(const Sketch& sketch, const Holdup& first) {
  std::set<LocationId> seen{first.latecomer};
  std::vector<const Holdup*> chain;
  for (const Holdup* one = &first; one != nullptr; one = next_in_chain(sketch, *one, seen)) {
    seen.insert(one->waiter);
    chain.push_back(one);
    if (chain.size() == longest_chain) break;
  }
  return chain;
}

/// Of the waits of a typical length, the one whose chain can be followed furthest before its window ends.
void follow_chain(const Trace& trace, const Sketch& sketch, std::vector<Holdup> holdups, Plot& plot) {
  const Ns usual = length_of(typical(holdups, length_of));
  sort_by(holdups, [&](const Holdup& one) { return std::abs(length_of(one) - usual); });
  std::vector<std::vector<const Holdup*>> chains;
  for (const Holdup& one : holdups | std::views::take(most_tried)) {
    if (std::abs(length_of(one) - usual) * usual_over_spread <= usual) chains.push_back(chain_from(sketch, one));
  }
  // One long chain among short ones would be chance.
  rank_by(chains, [](const auto& chain) { return chain.size(); });
  const std::vector<const Holdup*>& chain = chains[chains.size() / chains_per_longer];
  std::tie(plot.from, plot.to) = std::tie(chain.front()->since, chain.back()->until);
  for (const Holdup* one : chain)
    plot.chain.push_back({static_cast<int>(one->waiter.index), static_cast<int>(one->latecomer.index), one->begin,
                          one->until, label_of(trace.code, one->doing)});
}

/// A location's exact strokes, each with the time at which it ends.
std::vector<std::pair<Ns, const Stroke*>> exact_strokes(const Sketch& sketch, LocationId id) {
  std::vector<std::pair<Ns, const Stroke*>> strokes;
  const auto row = sketch.rows.find(id);
  if (row == sketch.rows.end()) return strokes;
  for (Ns now = 0; const Stroke& stroke : row->second) {
    const diagnosis::Period& period = sketch.periods[stroke.period];
    if (period.is_exact) strokes.emplace_back(now = std::max(now, period.from) + stroke.length, &stroke);
  }
  return strokes;
}

/// For a cause that nobody is seen to wait for: around a typical stretch in its function.
void find_stretch(const Trace& trace, const Sketch& sketch, const Candidate& candidate, Plot& plot) {
  constexpr Ns margin = 10;
  const FunctionId function = trace.code.line_of(candidate.cause).first;
  std::vector<std::pair<Ns, Ns>> stretches;
  for (const LocationId id : candidate.locations) {
    for (const auto& [end, stroke] : exact_strokes(sketch, id)) {
      if (function && trace.code.line_of(stroke->doing.stack).first == function)
        stretches.emplace_back(end - stroke->length, end);
    }
  }
  if (stretches.empty()) return;
  const auto [from, to] = typical(stretches, [](const std::pair<Ns, Ns>& one) { return one.second - one.first; });
  plot.from = std::max<Ns>(from - margin * (to - from), 0);
  plot.to = std::min(to + margin * (to - from), trace.duration);
}

/// Down a long chain, most waits are between two that did the same, and in a sum those drown out the few that start it.
/// Where the strokes are not from samples, the paths before those few can be read off them.
std::size_t read_paths(const Sketch& sketch, const std::vector<Holdup>& holdups, std::array<Profile, 2>& paths) {
  std::map<LocationId, std::vector<std::pair<Ns, const Stroke*>>> rows;
  std::size_t count = 0;
  const auto add = [&](LocationId id, Ns from, Ns to, Profile& path) {
    const auto [row, is_new] = rows.try_emplace(id);
    if (is_new) row->second = exact_strokes(sketch, id);
    auto at = std::ranges::upper_bound(row->second, from, {}, &std::pair<Ns, const Stroke*>::first);
    for (; at != row->second.end() && at->first - at->second->length < to; ++at) {
      const Doing& doing = at->second->doing;
      if (doing.activity == Shade::work || doing.activity == Shade::blocking)
        path[{Activity::user, doing.stack}] += overlap(at->first - at->second->length, at->first, from, to);
    }
  };
  for (const Holdup& one : holdups | std::views::take(most_compared)) {
    const diagnosis::Period& period = *std::ranges::lower_bound(sketch.periods, one.until, {}, &diagnosis::Period::to);
    if (one.since < period.from || !sketch.rows.contains(one.latecomer)) continue;
    add(one.latecomer, one.since, one.until, paths[0]);
    add(one.waiter, one.since, one.begin, paths[1]);
    ++count;
  }
  return count;
}

std::vector<Plot::Difference> compare_paths(const Trace& trace, const std::array<Profile, 2>& sides) {
  std::map<FunctionId, std::array<Ns, 2>> times;
  std::map<FunctionId, std::map<StackId, Ns>> stacks;
  for (std::size_t side = 0; side < 2; ++side) {
    for (const auto& [item, time] : sides[side]) {
      if (!is_busy(item.activity) || !item.stack) continue;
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
  const bool is_about_waiting = !candidate.late_path.empty() || !locks_freed_by(candidate.fix).empty() ||
                                candidate.shape == "pattern" || candidate.shape == "call";
  const std::vector<Holdup> holdups = is_about_waiting ? holdups_of(trace, sketch, candidate) : std::vector<Holdup>();
  if (holdups.empty()) {
    find_stretch(trace, sketch, candidate, plot);
  } else {
    follow_chain(trace, sketch, holdups, plot);
  }
  std::array<Profile, 2> paths;
  if (trace.is_instrumented) plot.compared = read_paths(sketch, holdups, paths);
  if (plot.compared == 0) paths = {candidate.late_path, candidate.early_path};
  plot.paths = compare_paths(trace, paths);
  return plot;
}

}  // namespace culprit::analysis
