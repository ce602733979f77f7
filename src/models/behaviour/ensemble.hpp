#pragma once

// Chitra's program execution sequences: which state something was in, from when.

#include <map>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace culprit::models {

using StateId = std::uint32_t;

/// More states than this make no model that anyone could read.
inline constexpr std::size_t most_states = 10'000;

struct Visit {
  Ns begin = 0;
  StateId state = 0;
};

struct Sequence {
  std::string name;
  std::size_t run = 0;
  std::vector<Visit> visits;
  Ns end = 0;

  [[nodiscard]] Ns end_of(std::size_t visit) const { return visit + 1 < visits.size() ? visits[visit + 1].begin : end; }
  [[nodiscard]] Ns holding(std::size_t visit) const { return end_of(visit) - visits[visit].begin; }
  /// Does nothing if it is in that state already.
  void change_to(StateId state, Ns time) {
    if (visits.empty() || visits.back().state != state) visits.push_back({time, state});
  }
};

/// The sequences of one or several runs, over the same states.
class Ensemble {
 public:
  std::vector<std::string> runs;
  std::vector<Sequence> sequences;

  /// Throws an Error past `most_states`.
  StateId state_named(const std::string& name);
  [[nodiscard]] const std::vector<std::string>& states() const { return states_; }
  /// From the first visit to the last end.
  [[nodiscard]] std::pair<Ns, Ns> span() const;
  /// For each state.
  [[nodiscard]] std::vector<Ns> times() const;
  /// The states with their times, the longest first.
  [[nodiscard]] std::vector<std::pair<StateId, Ns>> ranked_times() const;
  [[nodiscard]] std::size_t visit_count() const;

 private:
  std::vector<std::string> states_;
  std::map<std::string, StateId> numbers_;
};

// Transforms. A sequence that is left with nothing is dropped.

void clip(Ensemble& ensemble, Ns from, Ns to);
/// Makes one visit of each time that these states follow one another. Returns how often they did.
std::size_t aggregate(Ensemble& ensemble, const std::vector<std::string>& states, const std::string& name);
/// Renames the states whose names have a match, and joins neighbouring visits to it. Returns how many there were.
std::size_t project(Ensemble& ensemble, const std::string& pattern, const std::string& name);
/// Lumps together the states with less than this share both of the time and of the visits.
std::size_t filter(Ensemble& ensemble, double share);
/// Clips transients and aggregates what is deterministic. Returns the options that would do the same.
std::vector<std::string> simplify(Ensemble& ensemble);
/// Makes one sequence of each run's, whose state is how many of them are in which.
void join(Ensemble& ensemble);

}  // namespace culprit::models
