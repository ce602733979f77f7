#include "analysis/teams/ranks.hpp"

#include <set>

#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A rank shares in another role's function if that has more than one part in this many of its work,
constexpr Ns work_over_shared = 10;
/// and more than one part in this many of what the role's own rank spends in it.
constexpr Ns owner_over_shared = 50;
/// A rank with this many times less work than another has next to nothing to do, and so no function of its own.
constexpr Ns busy_over_idle_rank = 10;
/// Ranks that feed one another pass at least this many messages for each collective. With fewer they work in step.
constexpr std::int64_t messages_per_collective = 4;

/// Ranks by the function that takes most of their time.
using Roles = std::map<FunctionId, std::vector<LocationId>>;

bool run_different_code(const LocationSummaries& summaries, const Roles& roles, const std::set<LocationId>& ranks) {
  return std::ranges::none_of(summaries.of_mains, [&](const FunctionTime& time) {
    const LocationSummary& summary = summaries.all[time.location];
    if (!ranks.contains(time.location) || time.function == summary.dominant || !roles.contains(time.function))
      return false;
    const LocationSummary& owner = summaries.all[roles.at(time.function).front()];
    return time.exclusive * work_over_shared > summary.busy && time.exclusive * owner_over_shared > owner.in_dominant &&
           owner.busy * busy_over_idle_rank > summary.busy;
  });
}

bool feed_one_another(const Settings& settings, const LocationSummaries& summaries, const Roles& roles,
                      const std::set<LocationId>& ranks, std::int64_t collectives) {
  std::map<std::pair<FunctionId, FunctionId>, std::int64_t> flows;
  for (const Waiting& row : summaries.waiting) {
    if (ranks.contains(row.waiter) && ranks.contains(row.peer))
      flows[{summaries.all[row.peer].dominant, summaries.all[row.waiter].dominant}] += row.messages;
  }
  std::erase_if(flows, [&](const auto& flow) { return static_cast<double>(flow.second) < settings.least_stream(); });
  if (flows.empty() || collectives * messages_per_collective > flows[heaviest(flows)]) return false;
  if (std::ranges::any_of(flows, [](const auto& flow) { return flow.first.first == flow.first.second; })) return false;
  const bool is_one_way =
      flows.size() < roles.size() &&
      std::ranges::none_of(
          flows, [&](const auto& flow) { return flows.contains({flow.first.second, flow.first.first}); });
  const auto [few, many] = std::minmax({roles.begin()->second.size(), roles.rbegin()->second.size()});
  return is_one_way || (roles.size() == 2 && few == 1 && many > 1);
}

}  // namespace

void join_ranks(const Trace& trace, const Settings& settings, const LocationSummaries& summaries,
                const std::vector<Use>& uses, DisjointSets& sets) {
  std::map<int, std::set<LocationId>> jobs;
  for (const LocationId id : trace.locations.ids()) {
    if (trace.is_rank(id)) jobs[trace.process_of(id).job].insert(id);
  }
  std::map<LocationId, std::int64_t> collectives;
  for (const Use& use : uses) collectives[use.location] += use.collectives;
  for (const auto& [job, ranks] : jobs) {
    Roles roles;
    std::int64_t most = 0;
    for (const LocationId id : ranks) {
      roles[summaries.all[id].dominant].push_back(id);
      most = std::max(most, collectives[id]);
    }
    const bool has_stages = roles.size() > 1 && run_different_code(summaries, roles, ranks) &&
                            feed_one_another(settings, summaries, roles, ranks, most);
    for (const auto& [function, members] : roles) {
      for (const LocationId id : members) sets.join((has_stages ? members.front() : *ranks.begin()).index, id.index);
    }
  }
}

}  // namespace culprit::analysis
