// Clocks run at different rates. A drift that is less than the waits breaks no order of cause and effect, and yet moves
// waiting from one rank to another. So it is found from moments that two ranks have in common, all through the run.

#include <queue>
#include <span>

#include "base/statistics.hpp"
#include "formats/events/assembly.hpp"

namespace culprit::formats::events {
namespace {

/// A clock that is off by less than this is left alone.
constexpr Ns notable_error = 200 * microsecond;
constexpr std::size_t least_readings = 5;
/// No more than this many of one pair of processes go into its line.
constexpr std::size_t most_readings = 48;
/// A drift must move the clock by this many times the readings' usual distance from its line.
constexpr Ns drift_over_scatter = 12;
/// Two readings give a slope if they are one part in this many of all their time apart.
constexpr Ns span_over_baseline = 4;

/// How far another process's clock is ahead.
struct Line {
  std::size_t other = 0;
  ClockCorrection lead;
};

/// Theil and Sen's line, which a few late leavers do not move. The readings are in order of time.
ClockCorrection fit_line(std::span<const Reading> all) {
  std::vector<Reading> readings;
  for (std::size_t i = 0; i < all.size(); i += 1 + all.size() / most_readings) readings.push_back(all[i]);
  const Ns span = readings.back().time - readings.front().time;
  std::vector<double> slopes;
  for (const Reading& early : readings) {
    for (const Reading& late : readings) {
      if (late.time - early.time > span / span_over_baseline)
        slopes.push_back(ratio(late.lead - early.lead, late.time - early.time));
    }
  }
  const auto median_of = [&](auto value) {
    std::vector<Ns> values;
    std::ranges::transform(readings, std::back_inserter(values), value);
    return median(std::move(values));
  };
  ClockCorrection line{.pivot = readings.front().time, .drift = median(std::move(slopes))};
  const auto error = [&](const Reading& one) { return one.lead - (line(one.time) - one.time); };
  if (std::abs(line.drift) <= most_drift && readings.size() >= least_readings) {
    line.offset = median_of(error);
    const Ns scatter = median_of([&](const Reading& one) { return std::abs(error(one)); });
    if (std::abs(scaled(span, line.drift)) > std::max(notable_error, drift_over_scatter * scatter)) return line;
  }
  return {line.pivot, median_of([](const Reading& one) { return one.lead; })};
}

/// Goes out from the lowest process of each connected set, whose clock stands.
std::vector<ClockCorrection> solve(std::vector<Reading> readings, std::size_t processes, bool moves_offsets) {
  std::ranges::sort(readings);
  std::vector<std::vector<Line>> lines(processes);
  for (auto first = readings.begin(), last = first; first != readings.end(); first = last) {
    last = std::find_if(first, readings.end(),
                        [&](const Reading& one) { return one.one != first->one || one.other != first->other; });
    if (!moves_offsets && last - first < static_cast<std::ptrdiff_t>(least_readings)) continue;
    ClockCorrection lead = fit_line({first, last});
    const Ns other_pivot = lead.pivot + lead.offset;
    if (!moves_offsets || std::abs(lead.offset) < notable_error) lead.offset = 0;
    lines[first->one].push_back({first->other, {other_pivot, lead.offset, lead.drift}});
    lines[first->other].push_back({first->one, {lead.pivot, -lead.offset, -lead.drift}});
  }
  std::vector<ClockCorrection> corrections(processes);
  std::vector<bool> is_placed(processes);
  for (std::size_t root = 0; root < processes; ++root) {
    std::queue<std::size_t> next;
    if (!is_placed[root]) next.push(root);
    for (is_placed[root] = true; !next.empty(); next.pop()) {
      const ClockCorrection known = corrections[next.front()];
      for (const auto& [other, lead] : lines[next.front()]) {
        if (is_placed[other]) continue;
        is_placed[other] = true;
        corrections[other] = {lead.pivot, known(lead.pivot - lead.offset) - lead.pivot, known.drift - lead.drift};
        next.push(other);
      }
    }
  }
  return corrections;
}

}  // namespace

std::vector<ClockCorrection> find_drifts(Assembly& assembly) {
  const Layout& layout = assembly.shard.layout;
  const bool has_devices = layout.devices.size() > 0;
  const auto may_drift = [](const Summary& one) { return scaled(one.end - one.begin, most_drift) > notable_error; };
  if (assembly.has_mpi_threads || layout.states_waits || layout.has_one_clock || layout.processes.size() < 2 ||
      (!has_devices && std::ranges::none_of(assembly.summaries, may_drift)))
    return {};
  std::vector<Reading> readings = read_meetings(assembly);
  if (!has_devices && sum_over(assembly.exchange, readings.size()) < 2 * least_readings * (layout.processes.size() - 1))
    readings = read_messages(assembly);
  Mail<Reading> evidence(assembly.exchange);
  for (const Reading& reading : readings) evidence.send_to_first(reading);
  Mail<ClockCorrection> answer(assembly.exchange);
  const std::vector<ClockCorrection> found = solve(evidence.deliver(), layout.processes.size(), has_devices);
  if (std::ranges::any_of(found, [](const ClockCorrection& one) { return one.offset != 0 || one.drift != 0; })) {
    for (const ClockCorrection& one : found) answer.send_to_all(one);
  }
  return answer.deliver();
}

}  // namespace culprit::formats::events
