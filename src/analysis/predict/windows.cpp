#include "analysis/predict/windows.hpp"

#include "base/slabs.hpp"

namespace culprit::analysis {
namespace {

constexpr std::size_t windows_wanted = 20;
/// Fewer would say nothing of how the run changes.
constexpr std::size_t least_windows = 4;
/// A window's ends hold back a fix by about one round of the program, so it must span many.
constexpr std::size_t least_calls_each = 192;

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
  const auto most = static_cast<std::size_t>(trace.has_cpu_times ? partition.settings.most_replayed_timed
                                                                 : partition.settings.most_replayed);
  const std::size_t each = std::max(most / windows_wanted, least_calls_each * sum_over(partition.exchange, active));
  const std::size_t count = std::max<std::size_t>(most / std::max<std::size_t>(each, 1), least_windows);
  if (calls <= count * each) return {{0, trace.duration}};

  SlabCutter cutter(partition.exchange, each);
  for (const Lane& lane : partition.lanes)
    cutter.add(lane.id.index, lane.rows.size(), [&](std::size_t i) { return lane.rows[i].begin; });
  std::vector<Ns> bounds = cutter.cut();
  bounds.front() = 0;
  bounds.back() = trace.duration;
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
  const Ns drawn =
      std::max<Ns>(static_cast<Ns>(count) - std::ssize(windows), std::ssize(windows) > 0 ? Ns{least_windows} : 1);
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
