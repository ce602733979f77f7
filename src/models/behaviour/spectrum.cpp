#include "models/behaviour/spectrum.hpp"

#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <unsupported/Eigen/FFT>

#include "base/statistics.hpp"
#include "models/distributions.hpp"

namespace culprit::models {
namespace {

constexpr std::size_t points_for_visit = 8;
constexpr std::size_t longest_signal = 1U << 16U;
constexpr std::size_t most_signals = 96;
constexpr std::size_t most_states_used = 8;
/// Fewer cycles than this are a trend.
constexpr double least_cycles = 3.5;
constexpr double band_width = 1.04;
/// A peak leaks into this many steps of the resolution on each side.
constexpr double peak_clearance = 2;
/// The band below a peak starts at this share of its frequency, clear of a cycle whose length wanders.
constexpr double lower_side_start = 0.8;
/// It never starts below this share, where drift outweighs any cycle.
constexpr double lowest_side_start = 0.3;
/// The band above starts about as far from the peak, on a logarithmic scale.
constexpr double upper_side_start = 1.22;
/// The band below is narrow, so that it stops short of the peak at half the frequency.
constexpr double lower_side_width = 0.85;
/// So is the band above, which must stop short of the next harmonic.
constexpr double upper_side_width = 1.1;
/// However many values a band has, a peak stands this many times above its sides.
constexpr double least_peak_over_sides = 2;
/// A band of few values must stand higher, by this many standard errors, since many bands are tried.
constexpr double peak_chance_margin = 16;
/// With fewer cycles than this in the signal, a few phases can look like a period.
constexpr double few_cycles = 30;
/// So a peak there must stand this many times higher still.
constexpr double few_cycles_margin = 30;
/// The highest peak is this factor below the spectrum's end, which leaves room for the band above it.
constexpr double upper_side_room = 1.4;
/// Bands are tried this factor apart, well within their width, so that no peak falls between two.
constexpr double band_step = 1.01;
/// A peak that is this many times weaker than the strongest band does not describe the run.
constexpr double strongest_band_over_peak = 20;
/// A peak's centre of power has settled after this many moves.
constexpr int centring_rounds = 4;
/// Frequencies or periods within this share of each other are those of one cycle.
constexpr double period_tolerance = 0.06;
/// A state seldom comes more often than this in one cycle.
constexpr int highest_harmonic = 8;
/// A lower peak is the fundamental unless the harmonic is this many times stronger.
constexpr double harmonic_over_fundamental = 12;
/// A sequence of fewer visits cannot show a cycle twice.
constexpr std::size_t least_signal_visits = 4;
/// A signal that is this many times shorter than the longest would be mostly padding.
constexpr std::size_t longest_over_shortest_signal = 4;
/// A state whose returns vary by less than this share of their mean is regular by its times alone.
constexpr double regular_spread = 0.2;
/// One whose times vary more needs this many returns to show a cycle.
constexpr double least_loose_returns = 8;
/// Its times must still vary clearly less than random arrivals, whose spread is 1.
constexpr double loose_spread = 0.64;
/// And the visits between its returns may vary by only a fifth, of which this is the square.
constexpr double regular_visits_variance = 0.04;

/// The share of each step that is in the state. With no state given, 1 where a visit begins.
std::vector<double> signal_of(const Sequence& sequence, std::optional<StateId> state, Ns from, double step,
                              std::size_t length) {
  std::vector<double> signal(length);
  const auto place_of = [&](Ns time) {
    return std::clamp(static_cast<double>(time - from) / step, 0.0, static_cast<double>(length));
  };
  auto i = static_cast<std::size_t>(std::ranges::upper_bound(sequence.visits, from, {}, &Visit::begin) -
                                    sequence.visits.begin());
  for (i -= i > 0 ? 1 : 0; i < sequence.visits.size(); ++i) {
    const double begin = place_of(sequence.visits[i].begin);
    if (begin >= static_cast<double>(length)) break;
    if (state && sequence.visits[i].state != *state) continue;
    const double end =
        state ? place_of(sequence.end_of(i)) : std::min(begin + points_for_visit / 2.0, static_cast<double>(length));
    for (auto at = static_cast<std::size_t>(begin); static_cast<double>(at) < end; ++at)
      signal[at] += std::min(end, static_cast<double>(at) + 1) - std::max(begin, static_cast<double>(at));
  }
  return signal;
}

void add_periodogram(Eigen::FFT<double>& transform, std::vector<double> signal, std::vector<double>& power) {
  const auto length = static_cast<double>(signal.size());
  const double mean = std::accumulate(signal.begin(), signal.end(), 0.0) / length;
  for (double at = 0.5; double& value : signal)
    value = (value - mean) * std::pow(std::sin(std::numbers::pi * at++ / length), 2);
  signal.resize(2 * power.size());
  std::vector<std::complex<double>> parts;
  transform.fwd(parts, signal);
  for (std::size_t i = 0; i < power.size(); ++i) power[i] += std::norm(parts[i]);
}

class Powers {
 public:
  explicit Powers(const Spectrum& spectrum) : spectrum_(spectrum), sums_(spectrum.power.size() + 1) {
    std::partial_sum(spectrum.power.begin(), spectrum.power.end(), sums_.begin() + 1);
  }

  [[nodiscard]] std::size_t index_of(double hertz) const {
    return std::min(static_cast<std::size_t>(std::lround(hertz / spectrum_.step)), spectrum_.power.size() - 1);
  }
  [[nodiscard]] double sum(double from, double to) const {
    return std::max(sums_[index_of(to) + 1] - sums_[index_of(from)], 0.0);
  }
  [[nodiscard]] double mean(double from, double to) const {
    return sum(from, to) / static_cast<double>(index_of(to) + 1 - index_of(from));
  }
  [[nodiscard]] double sum_around(double hertz) const { return sum(hertz / band_width, hertz * band_width); }
  [[nodiscard]] double mean_around(double hertz) const { return mean(hertz / band_width, hertz * band_width); }

  /// Whether it stands above both sides by more than chance allows in a band of that many independent values.
  [[nodiscard]] bool is_peak(double hertz) const {
    const double values = std::max(hertz * (band_width - 1 / band_width) / spectrum_.resolution / 2, 1.0);
    const double clear = peak_clearance * spectrum_.resolution;
    const double below = std::max(std::min(hertz * lower_side_start, hertz - clear), hertz * lowest_side_start);
    const double above = std::max(hertz * upper_side_start, hertz + clear);
    const double sides = std::max(mean(below * lower_side_width, below), mean(above, above * upper_side_width));
    return mean_around(hertz) > sides * (least_peak_over_sides + peak_chance_margin / std::sqrt(values) +
                                         (hertz < few_cycles * spectrum_.resolution ? few_cycles_margin : 0));
  }

 private:
  const Spectrum& spectrum_;
  std::vector<double> sums_;
};

/// In hertz.
std::optional<double> fundamental_of(const Spectrum& spectrum) {
  if (spectrum.power.empty()) return std::nullopt;
  const Powers powers(spectrum);
  const double lowest = least_cycles * spectrum.resolution;
  const double highest = spectrum.step * static_cast<double>(spectrum.power.size()) / upper_side_room;
  std::map<double, double> peaks;
  double all = 0;
  for (int band = 0; lowest * std::pow(band_step, band) < highest; ++band) {
    const double hertz = lowest * std::pow(band_step, band);
    all = std::max(all, powers.sum_around(hertz));
    if (powers.is_peak(hertz)) peaks[hertz] = powers.sum_around(hertz);
  }
  if (peaks.empty() || peaks[heaviest(peaks)] < all / strongest_band_over_peak) return std::nullopt;
  const auto centre_of = [&](double hertz) {
    for (int round = 0; round < centring_rounds; ++round) {
      const double reach = std::max(hertz * period_tolerance, peak_clearance * spectrum.resolution);
      std::pair<double, double> sums;
      for (std::size_t i = powers.index_of(std::max(hertz - reach, 0.0)); i <= powers.index_of(hertz + reach); ++i)
        sums = {sums.first + spectrum.power[i] * spectrum.step * static_cast<double>(i),
                sums.second + spectrum.power[i]};
      hertz = sums.second > 0 ? sums.first / sums.second : hertz;
    }
    return hertz;
  };
  // A state that comes several times in a cycle makes a harmonic the strongest.
  const double strongest = centre_of(heaviest(peaks));
  double hertz = strongest;
  for (int harmonic = 2; harmonic <= highest_harmonic; ++harmonic) {
    const double lower = strongest / harmonic;
    if (lower >= lowest && powers.is_peak(lower) &&
        powers.sum_around(lower) * harmonic_over_fundamental > peaks[heaviest(peaks)])
      hertz = lower;
  }
  return hertz;
}

/// How often a state comes round.
struct Recurrence {
  Moments time;
  Moments visits;
};

std::vector<Recurrence> recurrences_of(const Ensemble& ensemble) {
  std::map<StateId, std::pair<std::vector<double>, std::vector<double>>> gaps;
  for (const Sequence& sequence : ensemble.sequences) {
    std::map<StateId, std::size_t> last;
    for (std::size_t i = 1; i < sequence.visits.size(); ++i) {
      const auto [entry, is_new] = last.try_emplace(sequence.visits[i].state, i);
      if (is_new) continue;
      gaps[entry->first].first.push_back(to_seconds(sequence.visits[i].begin - sequence.visits[entry->second].begin));
      gaps[entry->first].second.push_back(static_cast<double>(i - std::exchange(entry->second, i)));
    }
  }
  std::vector<Recurrence> all;
  all.reserve(gaps.size());
  for (const auto& [state, own] : gaps) all.push_back({moments_of(own.first), moments_of(own.second)});
  return all;
}

}  // namespace

Spectrum spectrum_of(const Ensemble& ensemble) {
  Ns whole = 0;
  std::vector<std::optional<StateId>> states;
  for (const auto& [state, time] : ensemble.ranked_times()) {
    whole += time;
    if (time > 0 && states.size() < most_states_used) states.emplace_back(state);
  }
  if (states.empty()) return {};
  if (states.size() == 1) states = {std::nullopt};
  const double step = ratio(whole, static_cast<Ns>(ensemble.visit_count() * points_for_visit));
  const auto steps_in = [&](const Sequence& one) {
    return static_cast<std::size_t>(static_cast<double>(one.end - one.visits.front().begin) / step);
  };
  std::map<const Sequence*, std::size_t> liveliness;
  for (const Sequence& sequence : ensemble.sequences) liveliness[&sequence] = sequence.visits.size();
  const std::size_t length = std::min(steps_in(*heaviest(liveliness)), longest_signal);
  if (length < least_signal_visits * points_for_visit) return {};

  Spectrum spectrum{0, second / step / static_cast<double>(length), std::vector<double>(std::bit_ceil(length))};
  spectrum.step = second / step / static_cast<double>(2 * spectrum.power.size());
  Eigen::FFT<double> transform;
  std::size_t signals = 0;
  for (const auto& [sequence, visits] : ranked(liveliness)) {
    for (std::size_t done = 0; done == 0 || done + length <= steps_in(*sequence); done += length) {
      const std::size_t own = std::min(length, steps_in(*sequence));
      if (own * longest_over_shortest_signal < length || (signals += states.size()) > most_signals) break;
      const Ns from = sequence->visits.front().begin + static_cast<Ns>(static_cast<double>(done) * step);
      for (const std::optional<StateId> state : states)
        add_periodogram(transform, signal_of(*sequence, state, from, step, own), spectrum.power);
    }
  }
  return spectrum;
}

std::optional<double> period_of(const Ensemble& ensemble, const Spectrum& spectrum) {
  const std::optional<double> hertz = fundamental_of(spectrum);
  const auto [from, to] = ensemble.span();
  std::map<double, double> merits;
  for (const auto& [time, visits] : recurrences_of(ensemble)) {
    // A state's own pace is more exact than a peak. And one that always comes round in as many visits shows a cycle
    // whose times vary too much for a sharp peak.
    const double spread = std::sqrt(time.variance) / time.mean;
    const bool is_regular =
        time.count >= 2 && time.count * time.mean * 2 > to_seconds(to - from) &&
        (spread < regular_spread || (time.count >= least_loose_returns && spread < loose_spread &&
                                     visits.variance < regular_visits_variance * visits.mean * visits.mean));
    if (hertz ? std::abs(time.mean * *hertz - 1) < period_tolerance : is_regular)
      merits[time.mean] = hertz ? -std::abs(time.mean * *hertz - 1) : time.mean;
  }
  if (!merits.empty()) return heaviest(merits);
  return hertz ? std::optional(1 / *hertz) : std::nullopt;
}

std::vector<diagnosis::Band> bands_of(const Spectrum& spectrum, std::size_t count) {
  if (spectrum.power.empty()) return {};
  const Powers powers(spectrum);
  const double width = std::pow(spectrum.step * static_cast<double>(spectrum.power.size()) / spectrum.resolution,
                                1.0 / static_cast<double>(count));
  std::vector<diagnosis::Band> bands;
  double most = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const double from = spectrum.resolution * std::pow(width, i);
    most = std::max(
        most,
        bands.emplace_back(diagnosis::Band{from * std::sqrt(width), powers.mean(from, from * width) * from}).power);
  }
  for (diagnosis::Band& band : bands) band.power = most > 0 ? band.power / most : 0;
  return bands;
}

double distance_between(const Spectrum& one, const Spectrum& other) {
  const double lowest = least_cycles * std::max(one.resolution, other.resolution);
  std::array<std::map<int, double>, 2> octaves;
  for (std::size_t side = 0; side < 2; ++side) {
    const Spectrum& spectrum = side == 0 ? one : other;
    for (std::size_t i = 1; i < spectrum.power.size(); ++i) {
      // Each value is shared between two octaves, so that a peak near a border does not jump.
      const double octave = std::log2(spectrum.step * static_cast<double>(i) / lowest);
      if (octave < 0) continue;
      octaves[side][static_cast<int>(octave)] += spectrum.power[i] * (1 - octave + std::floor(octave));
      octaves[side][static_cast<int>(octave) + 1] += spectrum.power[i] * (octave - std::floor(octave));
    }
  }
  const std::array sums{total(octaves[0]), total(octaves[1])};
  if (sums[0] <= 0 || sums[1] <= 0) return 0;
  double common = 0;
  for (const auto& [octave, power] : octaves[0])
    common += std::min(power / sums[0], value_at(octaves[1], octave) / sums[1]);
  return 1 - common;
}

}  // namespace culprit::models
