// A trace with no dependencies does not show who waits. But a location that does far more of the same work than its
// peers, for most of the run, is likely to be waited for. What if they shared it evenly?

#include <fmt/format.h>

#include "analysis/fixes/proposers.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

constexpr std::size_t most_named = 4;

std::map<FunctionId, Ns> work_by_function(const RunSummary& run, LocationId id) {
  std::map<FunctionId, Ns> times;
  for (const auto& [item, time] : run.profiles[id]) {
    if (item.activity == Activity::user && item.stack && item.stack != run.trace.outside)
      times[run.site_function(item.stack)] += time;
  }
  return times;
}

/// Locations are peers if each spends most of its work in functions that the other has too, in about those shares.
bool do_same_work(const std::map<FunctionId, Ns>& one, const std::map<FunctionId, Ns>& other) {
  const Ns whole = total(one);
  const Ns others = total(other);
  Ns common = 0;
  for (const auto& [function, time] : one) common += std::min(time, portion(value_at(other, function), whole, others));
  return is_most_of(common, whole);
}

void propose_among(const RunSummary& run, const std::map<LocationId, Ns>& loads, std::vector<Candidate>& candidates) {
  const Trace& trace = run.trace;
  std::vector<Ns> all;
  std::ranges::copy(loads | std::views::values, std::back_inserter(all));
  const Ns usual = median(all);
  const Ns most = std::ranges::max(all);
  const Ns gain = most - total(loads) / std::ssize(loads);
  if (run.is_negligible(gain) || most == usual) return;
  Candidate candidate{.shape = "peers", .from = 0, .to = trace.duration, .lost = gain * std::ssize(loads)};
  for (const auto& [id, load] : loads)
    (is_most_of(load - usual, most - usual) ? candidate.locations : candidate.waiters).push_back(id);
  const auto mean_profile = [&](const std::vector<LocationId>& some) {
    Profile mean;
    for (const LocationId id : some) {
      for (const auto& [item, time] : run.profiles[id])
        mean[item] += item.activity == Activity::user ? time / std::ssize(some) : 0;
    }
    return mean;
  };
  set_causes(run, excess_of(trace.code, mean_profile(candidate.locations), mean_profile(candidate.waiters)), candidate);
  if (candidate.locations.size() <= most_named && trace.locations[candidate.locations.front()].is_named) {
    const auto name_of = [&](LocationId id) { return trace.locations[id].name; };
    candidate.words["who"] =
        fmt::format("'{}'", fmt::join(candidate.locations | std::views::transform(name_of), "' and '"));
  }
  candidate.fix.emplace_back(Reschedule{gain, true});
  candidate.prediction = predict(*run.model, candidate.fix);
  candidate.measures.merge(Measures{{"load", to_seconds(most)}, {"next-load", to_seconds(usual)}, {"inferred", 1}});
  candidates.push_back(std::move(candidate));
}

}  // namespace

void propose_peers(const RunSummary& run, std::vector<Candidate>& candidates) {
  Table<LocationId, std::map<FunctionId, Ns>> work;
  std::map<LocationId, Ns> loads;
  for (const LocationId id : run.trace.locations.ids()) loads[id] = total(work[work.add(work_by_function(run, id))]);
  const LocationId busiest = heaviest(loads);
  std::erase_if(loads,
                [&](const auto& one) { return one.second == 0 || !do_same_work(work[one.first], work[busiest]); });
  if (loads.size() > 1) propose_among(run, loads, candidates);
}

}  // namespace culprit::analysis
