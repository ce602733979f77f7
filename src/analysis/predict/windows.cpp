#include "analysis/predict/windows.hpp"

#include "base/slabs.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

constexpr std::size_t windows_wanted = 20;
/// Fewer would say little of how the run changes.
constexpr std::size_t least_windows = 4;
/// Where one window has more calls than all should have together, this many must do.
constexpr std::size_t least_huge_windows = 2;
/// A window's ends hold back a fix by about one round of the program, so it must span many,
constexpr std::size_t least_calls_each = 192;
/// unless they lie where all locations meet.
constexpr std::size_t least_calls_between_meetings = 24;

/// Just after the last arrival at each of the first location's usual collectives, if most locations take part in them.
std::vector<Ns> list_meetings(Partition& partition, std::size_t active) {
  const auto meets = [](const Dependency& one) { return one.role == Dependency::Role::meets; };
  const bool is_first = partition.trace.locations.size() > 0 && partition.owns(LocationId(0));
  const std::span<const Dependency> own = is_first ? partition.lane(LocationId(0)).dependencies : decltype(own)();
  std::map<ObjectId, Ns> counts;
  for (const Dependency& one : own | std::views::filter(meets)) ++counts[one.object];
  const std::size_t number = sum_over(partition.exchange, counts.empty() ? 0 : std::size_t{heaviest(counts).index} + 1);
  if (number == 0) return {};
  const auto is_usual = [&](const Dependency& one) { return meets(one) && one.object == ObjectId(number - 1); };
  Mail<Ns> mail(partition.exchange);
  for (const Dependency& one : own | std::views::filter(is_usual)) mail.send_to_all(one.released + 1);
  std::vector<Ns> times = mail.deliver();
  std::ranges::sort(times);
  const Ns members = std::ranges::count_if(
      partition.lanes, [&](const Lane& lane) { return std::ranges::any_of(lane.dependencies, is_usual); });
  return is_most_of(sum_over(partition.exchange, members), static_cast<Ns>(active)) ? times : std::vector<Ns>();
}

/// Bounds from 0 to the run's end, with about `each` calls between them.
std::vector<Ns> cut_run(Partition& partition, std::size_t each) {
  SlabCutter cutter(partition.exchange, each);
  for (const Lane& lane : partition.lanes)
    cutter.add(lane.id.index, lane.rows.size(), [&](std::size_t i) { return lane.rows[i].begin; });
  std::vector<Ns> bounds = cutter.cut();
  bounds.front() = 0;
  bounds.back() = partition.trace.duration;
  return bounds;
}

/// Moves each inner bound on to the next meeting. Returns how many bounds the widest gap then takes in.
std::size_t move_to_meetings(std::vector<Ns>& bounds, const std::vector<Ns>& meetings) {
  for (Ns& bound : std::span(bounds).subspan(1)) {
    const auto next = std::ranges::lower_bound(meetings, bound);
    bound = next == meetings.end() ? bounds.back() : std::min(*next, bounds.back());
  }
  std::size_t widest = 0;
  for (auto first = bounds.begin(), last = first; first != bounds.end(); first = last) {
    last = std::upper_bound(first, bounds.end(), *first);
    widest = std::max<std::size_t>(widest, last - first);
  }
  bounds.erase(std::ranges::unique(bounds).begin(), bounds.end());
  return widest;
}

}  // namespace

std::vector<Window> choose_windows(Partition& partition) {
  const Trace& trace = partition.trace;
  std::size_t calls = 0;
  std::size_t active = 0;
  for (const Lane& lane : partition.lanes) {
    calls += lane.rows.size();
    active += lane.rows.empty() ? 0 : 1;
  }
  calls = sum_over(partition.exchange, calls);
  active = sum_over(partition.exchange, active);
  const auto most = static_cast<std::size_t>(trace.has_cpu_times ? partition.settings.most_replayed_timed
                                                                 : partition.settings.most_replayed);
  if (calls <= most) return {{0, trace.duration}};

  const std::size_t usual = std::max(most / windows_wanted, least_calls_each * active);
  const std::size_t least = std::max(most / windows_wanted, least_calls_between_meetings * active);
  std::vector<Ns> bounds = cut_run(partition, least);
  // Where meetings are rare in some part of the run, that part would be one window of any size.
  const bool are_aligned = move_to_meetings(bounds, list_meetings(partition, active)) * least <= 2 * usual;
  if (!are_aligned) bounds = cut_run(partition, usual);
  const std::size_t each = are_aligned ? calls / std::max<std::size_t>(bounds.size() - 1, 1) : usual;
  const std::size_t count =
      are_aligned && each > most ? least_huge_windows : std::max(most / std::max<std::size_t>(each, 1), least_windows);
  if (calls <= count * each) return {{0, trace.duration}};

  // Whatever fills most of the spacing stands for itself alone.
  const Ns spacing = trace.duration / static_cast<Ns>(count);
  std::vector<Window> windows;
  std::vector<Window> others;
  Ns left = 0;
  for (std::size_t i = 1; i < bounds.size(); ++i) {
    const Window window{bounds[i - 1], bounds[i]};
    const bool stands_alone = is_most_of(window.to - window.from, spacing);
    (stands_alone ? windows : others).push_back(window);
    left += stands_alone ? 0 : window.to - window.from;
  }
  const Ns drawn = std::max<Ns>(static_cast<Ns>(count) - std::ssize(windows),
                                windows.empty() ? 1 : static_cast<Ns>(std::min(count, least_windows)));
  Ns seen = 0;
  Ns hits = 0;
  for (Window window : others) {
    seen += window.to - window.from;
    const Ns before = hits;
    while (hits < drawn && portion(left, 2 * hits + 1, 2 * drawn) < seen) ++hits;
    window.weight = ratio(left, window.to - window.from) * ratio(hits - before, drawn);
    if (hits > before) windows.push_back(window);
  }
  std::ranges::sort(windows, {}, &Window::from);
  return windows.empty() ? std::vector<Window>{{0, trace.duration}} : windows;
}

}  // namespace culprit::analysis
