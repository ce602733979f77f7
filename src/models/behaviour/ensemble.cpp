#include "models/behaviour/ensemble.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/statistics.hpp"

namespace culprit::models {

StateId Ensemble::state_named(const std::string& name) {
  const auto [entry, is_new] = numbers_.try_emplace(name, states_.size());
  if (is_new) states_.push_back(name);
  if (states_.size() > most_states)
    throw Error(fmt::format("there are more than {} states, which is too many to model. Choose coarser ones.",
                            format_count(most_states)));
  return entry->second;
}

std::pair<Ns, Ns> Ensemble::span() const {
  if (sequences.empty()) return {};
  std::pair all{sequences.front().visits.front().begin, sequences.front().end};
  for (const Sequence& one : sequences)
    all = {std::min(all.first, one.visits.front().begin), std::max(all.second, one.end)};
  return all;
}

std::vector<Ns> Ensemble::times() const {
  std::vector<Ns> sums(states_.size());
  for (const Sequence& sequence : sequences) {
    for (std::size_t i = 0; i < sequence.visits.size(); ++i) sums[sequence.visits[i].state] += sequence.holding(i);
  }
  return sums;
}

std::vector<std::pair<StateId, Ns>> Ensemble::ranked_times() const {
  std::map<StateId, Ns> by_state;
  for (StateId state = 0; const Ns time : times()) by_state[state++] = time;
  return ranked(by_state);
}

std::size_t Ensemble::visit_count() const {
  std::size_t count = 0;
  for (const Sequence& sequence : sequences) count += sequence.visits.size();
  return count;
}

}  // namespace culprit::models
