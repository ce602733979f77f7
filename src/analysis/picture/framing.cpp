// A run that fits the allowance is shown event by event. A longer one is cut into cells of sums, with exact windows
// around a typical wait at each of the places where most time is lost.

#include "analysis/picture/sketch.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A location is short-lived if the run is this many times longer.
constexpr Ns run_over_short_life = 8;
/// An exact window that needs too many strokes shrinks to this share, until it fits.
constexpr double window_shrink = 2.0 / 3;
/// Of long-lived locations, and of short-lived ones.
constexpr std::array<std::size_t, 2> most_rows{2048, 6000};
constexpr std::size_t most_places = 5;
constexpr std::size_t least_frames = 3;
constexpr Ns strokes_in_cell = 4;
constexpr Ns least_cells = 32;
constexpr Ns most_cells = 1500;

/// One lane's waits at one place.
struct Spot {
  WaitKind kind;
  StackId stack;
  LocationId location;
  LocationId peer;  ///< In a typical one of them.
  Ns until = 0;
  Ns time = 0;
};

/// For each of the costliest places, the lane that waits longest there.
std::vector<Spot> find_spots(Partition& partition) {
  Mail<Spot> mail(partition.exchange);
  for (const Lane& lane : partition.lanes) {
    std::map<std::pair<WaitKind, StackId>, std::vector<const Wait*>> places;
    std::map<std::pair<WaitKind, StackId>, Ns> times;
    for (const Wait& wait : lane.waits) {
      if (wait.is_idle) continue;
      places[{wait.kind, wait.stack}].push_back(&wait);
      times[{wait.kind, wait.stack}] += wait.until - wait.begin;
    }
    const auto costliest = ranked(times);
    for (const auto& [place, time] : costliest | std::views::take(most_places)) {
      const Wait* one = typical(std::move(places[place]), [](const Wait* wait) { return wait->until - wait->begin; });
      mail.send_to_all({one->kind, one->stack, lane.id, one->peer, one->until, time});
    }
  }
  std::vector<Spot> all = mail.deliver();
  std::ranges::sort(all, {}, [](const Spot& spot) { return std::pair(-spot.time, spot.location); });
  std::map<std::pair<WaitKind, StackId>, Ns> times;
  for (const Spot& spot : all) times[{spot.kind, spot.stack}] += spot.time;
  std::vector<Spot> spots;
  for (const auto& entry : ranked(times)) {
    if (spots.size() < most_places)
      spots.push_back(
          *std::ranges::find(all, entry.first, [](const Spot& spot) { return std::pair(spot.kind, spot.stack); }));
  }
  return spots;
}

/// Short-lived threads cost little, since they share rows in the page. Of too many, an even sample is taken.
std::set<LocationId> choose_rows(const Trace& trace, const std::vector<Spot>& spots) {
  std::array<std::vector<LocationId>, 2> by_life;
  for (const LocationId id : trace.locations.ids()) {
    const Ns life = trace.locations[id].end - trace.locations[id].begin;
    if (life > 0) by_life[life * run_over_short_life < trace.duration ? 1 : 0].push_back(id);
  }
  std::set<LocationId> shown;
  for (const Spot& spot : spots) shown.insert({spot.location, spot.peer ? spot.peer : spot.location});
  for (std::size_t kind = 0; kind < 2; ++kind) {
    const std::size_t count = std::min(by_life[kind].size(), most_rows[kind]);
    for (std::size_t i = 0; i < count; ++i) shown.insert(by_life[kind][i * by_life[kind].size() / count]);
  }
  return shown;
}

/// No fewer than it takes to draw the interval exactly.
Ns count_strokes(Partition& partition, const std::set<LocationId>& shown, Ns from, Ns to) {
  Ns count = 0;
  for (const Lane& lane : partition.lanes) {
    if (!shown.contains(lane.id)) continue;
    const auto sample_after = [&](Ns time) {
      return std::ranges::upper_bound(lane.timeline.samples, time, {}, &trace::Sample::time);
    };
    const auto calls = static_cast<Ns>(lane.call_after(to) - lane.call_after(from));
    const auto slices = static_cast<Ns>(lane.slice_after(to) - lane.slice_after(from));
    count += calls * (partition.trace.has_cpu_times ? 3 : 2) + slices +
             static_cast<Ns>(lane.wait_after(to) - lane.wait_after(from)) + 2 * (sample_after(to) - sample_after(from));
  }
  return sum_over(partition.exchange, count);
}

std::vector<std::pair<Ns, Ns>> choose_exact(Partition& partition, const std::set<LocationId>& shown,
                                            const std::vector<Spot>& spots, Ns allowed) {
  const Ns duration = partition.trace.duration;
  const Ns needed = count_strokes(partition, shown, 0, duration);
  if (needed <= allowed) return {{0, duration}};
  std::vector<Ns> centres;
  centres.reserve(most_places);
  for (const Spot& spot : spots) centres.push_back(spot.until);
  const Ns missing = std::max<Ns>(least_frames - std::ssize(centres), 0);
  for (Ns i = 0; i < missing; ++i) centres.push_back(portion(duration, 2 * i + 1, 2 * missing));
  const Ns each = allowed / std::ssize(centres);
  std::vector<std::pair<Ns, Ns>> windows;
  for (const Ns centre : centres) {
    for (Ns reach = portion(duration, each, needed); reach > 1; reach = scaled(reach, window_shrink)) {
      const std::pair window(std::max<Ns>(centre - reach / 2, 0), std::min(centre + reach / 2, duration));
      if (count_strokes(partition, shown, window.first, window.second) > each) continue;
      if (window.first < window.second) windows.push_back(window);
      break;
    }
  }
  return unite(std::move(windows));
}

}  // namespace

Framing frame_timeline(Partition& partition, const Allowance& allowance) {
  const Ns duration = partition.trace.duration;
  const std::vector<Spot> spots = find_spots(partition);
  Framing framing{choose_rows(partition.trace, spots)};
  if (framing.shown.empty() || duration <= 0) return {};
  const Ns cells = std::clamp(allowance.summed / strokes_in_cell / std::ssize(framing.shown), least_cells, most_cells);
  Ns now = 0;
  const auto sum_until = [&](Ns end) {
    const Ns from = now;
    const Ns count = std::min(portion(cells, end - from, duration) + 1, end - from);
    for (Ns cell = 1; cell <= count; ++cell) {
      const Ns to = from + portion(end - from, cell, count);
      framing.periods.push_back({std::exchange(now, to), to, false});
    }
  };
  for (const auto& [from, to] : choose_exact(partition, framing.shown, spots, allowance.exact)) {
    sum_until(from);
    framing.periods.push_back({from, now = to, true});
  }
  sum_until(duration);
  return framing;
}

}  // namespace culprit::analysis
