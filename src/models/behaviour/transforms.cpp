#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <regex>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/sort.hpp"
#include "base/text.hpp"
#include "models/behaviour/ensemble.hpp"
#include "models/behaviour/phases.hpp"

namespace culprit::models {
namespace {

/// A transient takes no more of the visits, and no more of the time, than this.
constexpr double longest_transient = 0.3;
constexpr std::size_t longest_pattern = 1000;
/// The library's matcher recurses for each character.
constexpr std::size_t longest_matched = 2000;
/// A transient lasts while one visit in this many is to a state that never comes again.
constexpr std::size_t transient_visits_per_passing = 3;
/// One state may follow another this often by chance.
constexpr int most_chance_successions = 2;

void drop_empty(Ensemble& ensemble) {
  std::erase_if(ensemble.sequences, [](const Sequence& one) { return one.visits.empty(); });
}

std::size_t lump(Ensemble& ensemble, const std::set<StateId>& states, const std::string& name) {
  const StateId lumped = ensemble.state_named(name);
  for (Sequence& sequence : ensemble.sequences) {
    for (const Visit& visit : std::exchange(sequence.visits, {})) {
      if (states.contains(visit.state) || visit.state == lumped) {
        sequence.change_to(lumped, visit.begin);
      } else {
        sequence.visits.push_back(visit);
      }
    }
  }
  return states.size();
}

std::map<StateId, std::int64_t> count_visits(const Ensemble& ensemble) {
  std::map<StateId, std::int64_t> counts;
  for (const Sequence& sequence : ensemble.sequences) {
    for (const Visit& visit : sequence.visits) ++counts[visit.state];
  }
  return counts;
}

/// How many of the visits, from one end, are a transient: mostly in states that are never seen further in.
template <class Visits>
std::size_t transient_length(const Visits& visits) {
  const auto reach = static_cast<std::size_t>(static_cast<double>(visits.size()) * longest_transient);
  std::set<StateId> lasting;
  for (const Visit& visit : visits | std::views::drop(reach)) lasting.insert(visit.state);
  std::size_t length = 0;
  for (std::size_t i = 0, passing = 0; i < reach; ++i) {
    if (!lasting.contains(visits[i].state) && ++passing * transient_visits_per_passing > i) length = i + 1;
  }
  return length;
}

void clip_transients(Ensemble& ensemble) {
  for (Sequence& sequence : ensemble.sequences) {
    const std::size_t tail = transient_length(sequence.visits | std::views::reverse);
    const std::size_t head = transient_length(sequence.visits);
    sequence.end = sequence.end_of(sequence.visits.size() - tail - 1);
    sequence.visits.resize(sequence.visits.size() - tail);
    sequence.visits.erase(sequence.visits.begin(), sequence.visits.begin() + static_cast<std::ptrdiff_t>(head));
  }
  // The same states can also be used differently at first or at last.
  const std::vector<Ns> bounds = find_phases(ensemble);
  for (std::size_t i = 1; bounds.size() > 2 && i < bounds.size(); ++i) {
    const Ns most = scaled(bounds.back() - bounds.front(), longest_transient);
    if (bounds[i - 1] - bounds.front() <= most && bounds.back() - bounds[i] <= most)
      return clip(ensemble, bounds[i - 1], bounds[i]);
  }
}

/// Runs of states of which each always leads to the next, and is the only way into it. A cycle begins where the first
/// sequence enters it.
std::vector<std::vector<StateId>> find_certain_runs(const Ensemble& ensemble) {
  std::map<StateId, std::set<StateId>> after;
  std::map<StateId, std::set<StateId>> before;
  std::vector<StateId> in_order;
  for (const Sequence& sequence : ensemble.sequences) {
    for (std::size_t i = 0; i < sequence.visits.size(); ++i) {
      const StateId state = sequence.visits[i].state;
      if (after.try_emplace(state).second) in_order.push_back(state);
      if (i == 0) continue;
      after[sequence.visits[i - 1].state].insert(state);
      before[state].insert(sequence.visits[i - 1].state);
    }
  }
  std::map<StateId, std::int64_t> counts = count_visits(ensemble);
  std::map<StateId, StateId> next;
  std::set<StateId> followers;
  for (const auto& [state, others] : after) {
    const bool is_certain = others.size() == 1 && *others.begin() != state && before[*others.begin()].size() == 1;
    if (is_certain && counts[state] > most_chance_successions) followers.insert(next[state] = *others.begin());
  }
  std::ranges::stable_partition(in_order, [&](StateId state) { return !followers.contains(state); });
  std::vector<std::vector<StateId>> runs;
  for (const StateId first : in_order) {
    std::vector<StateId> run{first};
    while (const auto link = next.extract(run.back())) {
      if (link.mapped() != first) run.push_back(link.mapped());
    }
    if (run.size() > 1) runs.push_back(std::move(run));
  }
  return runs;
}

/// What is left of a run at either end of a sequence.
void trim_remains(Sequence& sequence, const std::vector<StateId>& run) {
  const auto is_part = [&](const Visit& visit) { return std::ranges::count(run, visit.state) > 0; };
  for (; !sequence.visits.empty() && is_part(sequence.visits.back()); sequence.visits.pop_back())
    sequence.end = sequence.visits.back().begin;
  sequence.visits.erase(sequence.visits.begin(), std::ranges::find_if_not(sequence.visits, is_part));
}

}  // namespace

void clip(Ensemble& ensemble, Ns from, Ns to) {
  for (Sequence& sequence : ensemble.sequences) {
    std::vector<Visit> kept;
    for (std::size_t i = 0; i < sequence.visits.size(); ++i) {
      const Visit& visit = sequence.visits[i];
      if (visit.begin < to && (visit.begin >= from || sequence.end_of(i) > from))
        kept.push_back({std::max(visit.begin, from), visit.state});
    }
    sequence.visits = std::move(kept);
    sequence.end = std::min(sequence.end, to);
  }
  drop_empty(ensemble);
}

std::size_t aggregate(Ensemble& ensemble, const std::vector<std::string>& states, const std::string& name) {
  std::vector<StateId> run;
  run.reserve(states.size());
  for (const std::string& state : states) run.push_back(ensemble.state_named(state));
  const StateId whole = ensemble.state_named(name);
  std::size_t count = 0;
  for (Sequence& sequence : ensemble.sequences) {
    const std::vector<Visit> visits = std::exchange(sequence.visits, {});
    for (std::size_t i = 0; i < visits.size();) {
      const bool matches =
          std::ranges::equal(visits | std::views::drop(i) | std::views::take(run.size()), run, {}, &Visit::state);
      sequence.visits.push_back({visits[i].begin, matches ? whole : visits[i].state});
      count += matches ? 1 : 0;
      i += matches ? run.size() : 1;
    }
  }
  return count;
}

std::size_t project(Ensemble& ensemble, const std::string& pattern, const std::string& name) {
  std::set<StateId> states;
  try {
    if (pattern.size() > longest_pattern) throw std::regex_error(std::regex_constants::error_complexity);
    const std::regex expression(pattern);
    for (const auto& [state, count] : count_visits(ensemble)) {
      if (std::regex_search(ensemble.states()[state].substr(0, longest_matched), expression)) states.insert(state);
    }
  } catch (const std::regex_error&) {
    throw Error(
        fmt::format("--project: '{}' is no regular expression of at most {} characters. Put a backslash before any "
                    "bracket that is part of a name.",
                    shorten(pattern, 80), longest_pattern));
  }
  return lump(ensemble, states, name);
}

std::size_t filter(Ensemble& ensemble, double share) {
  const std::vector<Ns> times = ensemble.times();
  const Ns whole = std::accumulate(times.begin(), times.end(), Ns{0});
  const auto visits = static_cast<Ns>(ensemble.visit_count());
  std::set<StateId> rare;
  for (const auto& [state, count] : count_visits(ensemble)) {
    if (ratio(times[state], whole) < share && ratio(count, visits) < share) rare.insert(state);
  }
  return lump(ensemble, rare, "other");
}

std::vector<std::string> simplify(Ensemble& ensemble) {
  std::vector<std::string> options;
  const std::pair<Ns, Ns> whole = ensemble.span();
  clip_transients(ensemble);
  if (const auto [from, to] = ensemble.span(); std::pair(from, to) != whole)
    options.push_back(fmt::format("--clip {}:{}", to_seconds(from), to_seconds(to)));
  for (const std::vector<StateId>& run : find_certain_runs(ensemble)) {
    std::vector<std::string> names;
    names.reserve(run.size());
    for (const StateId state : run) names.push_back(ensemble.states()[state]);
    const std::string name = fmt::format("{}", fmt::join(names, "+"));
    if (aggregate(ensemble, names, name) == 0) continue;
    for (Sequence& sequence : ensemble.sequences) trim_remains(sequence, run);
    drop_empty(ensemble);
    options.push_back(shell_join({"--aggregate", fmt::format("{}={}", fmt::join(names, ","), name)}));
  }
  return options;
}

void join(Ensemble& ensemble) {
  struct Change {
    Ns time;
    StateId state;
    int step;
  };
  std::map<std::size_t, std::vector<Change>> by_run;
  for (const Sequence& sequence : std::exchange(ensemble.sequences, {})) {
    for (std::size_t i = 0; i < sequence.visits.size(); ++i) {
      by_run[sequence.run].push_back({sequence.visits[i].begin, sequence.visits[i].state, 1});
      by_run[sequence.run].push_back({sequence.end_of(i), sequence.visits[i].state, -1});
    }
  }
  std::map<std::map<StateId, int>, StateId> known;
  for (auto& [run, changes] : by_run) {
    sort_by(changes, &Change::time);
    Sequence joint{"all", run, {}, changes.back().time};
    std::map<StateId, int> counts;
    for (std::size_t i = 0; i + 1 < changes.size(); ++i) {
      if ((counts[changes[i].state] += changes[i].step) == 0) counts.erase(changes[i].state);
      if (changes[i + 1].time == changes[i].time) continue;
      const auto [entry, is_new] = known.try_emplace(counts);
      std::set<std::string> parts;
      for (const auto& [state, count] : is_new ? counts : std::map<StateId, int>())
        parts.insert(fmt::format("{} x{}", ensemble.states()[state], count));
      if (is_new)
        entry->second = ensemble.state_named(parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, " + ")));
      joint.change_to(entry->second, changes[i].time);
    }
    ensemble.sequences.push_back(std::move(joint));
  }
  drop_empty(ensemble);
}

}  // namespace culprit::models
