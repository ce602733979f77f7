#include "models/behaviour/describe.hpp"

#include <numeric>
#include <ranges>

#include "base/statistics.hpp"
#include "models/behaviour/markov.hpp"
#include "models/behaviour/phases.hpp"
#include "models/behaviour/spectrum.hpp"
#include "models/behaviour/tree.hpp"

namespace culprit::models {
namespace {

constexpr std::size_t most_strips = 16;
constexpr Ns strip_length = 72;
constexpr std::size_t events_shown = 256;
constexpr std::size_t bands_shown = 72;
constexpr std::size_t most_tracked = 600'000;
constexpr std::size_t most_tracks = 2048;

std::string name_of(const Ensemble& ensemble, const Sequence& sequence) {
  return ensemble.runs.size() > 1 ? ensemble.runs[sequence.run] + ": " + sequence.name : sequence.name;
}

diagnosis::Strip strip_of(const Ensemble& ensemble, const Sequence& sequence, const std::vector<int>& places) {
  diagnosis::Strip strip{name_of(ensemble, sequence)};
  for (const Visit& visit : sequence.visits | std::views::take(events_shown))
    strip.by_event.push_back(places[visit.state]);
  const auto [from, to] = ensemble.span();
  std::size_t first = 0;
  for (Ns column = 0; column < strip_length; ++column) {
    const Ns begin = from + portion(to - from, column, strip_length);
    const Ns end = from + portion(to - from, column + 1, strip_length);
    while (first < sequence.visits.size() && sequence.end_of(first) <= begin) ++first;
    std::map<int, Ns> times;
    for (std::size_t i = first; i < sequence.visits.size() && sequence.visits[i].begin < end; ++i)
      times[places[sequence.visits[i].state]] +=
          std::min(end, sequence.end_of(i)) - std::max(begin, sequence.visits[i].begin);
    strip.by_time.push_back(times.empty() ? -1 : heaviest(times));
  }
  return strip;
}

/// If not all fit, whole sequences are taken at even steps. If not even one does, its start is.
void add_tracks(const Ensemble& ensemble, const std::vector<int>& places, diagnosis::Behaviour& behaviour) {
  const std::size_t stride =
      std::max((ensemble.visit_count() - 1) / most_tracked, (ensemble.sequences.size() - 1) / most_tracks) + 1;
  behaviour.has_all_tracks = stride == 1;
  for (std::size_t i = 0, left = most_tracked; i < ensemble.sequences.size() && left > 0; i += stride) {
    const Sequence& sequence = ensemble.sequences[i];
    diagnosis::Track& track = behaviour.tracks.emplace_back(diagnosis::Track{name_of(ensemble, sequence)});
    for (const Visit& visit : sequence.visits | std::views::take(left)) {
      track.times_ns.push_back(visit.begin);
      track.states.push_back(places[visit.state]);
    }
    track.times_ns.push_back(sequence.end_of(track.states.size() - 1));
    left -= track.states.size();
  }
}

}  // namespace

diagnosis::Behaviour describe(const Ensemble& ensemble, bool keeps_tracks) {
  diagnosis::Behaviour behaviour{.inputs = ensemble.runs, .sequences = ensemble.sequences.size()};
  behaviour.from_s = to_seconds(ensemble.span().first);
  behaviour.to_s = to_seconds(ensemble.span().second);
  behaviour.chain = fit_chain(ensemble);
  const Spectrum spectrum = spectrum_of(ensemble);
  behaviour.period_s = period_of(ensemble, spectrum);
  behaviour.spectrum = bands_of(spectrum, bands_shown);
  behaviour.kinship = test_kinship(ensemble);
  behaviour.predictors = find_predictors(ensemble);

  const std::vector<Ns> bounds = find_phases(ensemble);
  for (std::size_t i = 1; bounds.size() > 2 && i < bounds.size(); ++i) {
    Ensemble part = ensemble;
    clip(part, bounds[i - 1], bounds[i]);
    behaviour.phases.push_back({to_seconds(bounds[i - 1]), to_seconds(bounds[i]), fit_chain(part)});
    behaviour.chain.fits = false;
  }
  std::map<std::string, int> numbers;
  for (const diagnosis::State& state : behaviour.chain.states) numbers.emplace(state.name, numbers.size());
  std::vector<int> places;
  for (const std::string& name : ensemble.states()) places.push_back(value_at(numbers, name));
  for (const Sequence& sequence : ensemble.sequences | std::views::take(most_strips))
    behaviour.strips.push_back(strip_of(ensemble, sequence, places));
  if (keeps_tracks) add_tracks(ensemble, places, behaviour);
  return behaviour;
}

}  // namespace culprit::models
