#include "analysis/teams/ranks.hpp"

#include <set>

#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// Ranks by the function that takes most of their time.
using Roles = std::map<FunctionId, std::vector<LocationId>>;

bool run_different_code(const Portraits& portraits, const Roles& roles, const std::set<LocationId>& ranks) {
  return std::ranges::none_of(portraits.of_mains, [&](const FunctionTime& time) {
    const Portrait& portrait = portraits.all[time.location];
    if (!ranks.contains(time.location) || time.function == portrait.dominant || !roles.contains(time.function))
      return false;
    // A rank with next to nothing to do has no function of its own.
    const Portrait& owner = portraits.all[roles.at(time.function).front()];
    return time.exclusive * 10 > portrait.busy && time.exclusive * 50 > owner.in_dominant &&
           owner.busy * 10 > portrait.busy;
  });
}

bool feed_one_another(const Settings& settings, const Portraits& portraits, const Roles& roles,
                      const std::set<LocationId>& ranks, std::int64_t collectives) {
  std::map<std::pair<FunctionId, FunctionId>, std::int64_t> flows;
  for (const Waiting& row : portraits.waiting) {
    if (ranks.contains(row.waiter) && ranks.contains(row.peer))
      flows[{portraits.all[row.peer].dominant, portraits.all[row.waiter].dominant}] += row.messages;
  }
  std::erase_if(flows,
                [&](const auto& flow) { return static_cast<double>(flow.second) < 2 * settings.queue_handoffs; });
  if (flows.empty() || collectives * 4 > flows[heaviest(flows)]) return false;
  if (std::ranges::any_of(flows, [](const auto& flow) { return flow.first.first == flow.first.second; })) return false;
  const bool is_one_way =
      flows.size() < roles.size() &&
      std::ranges::none_of(
          flows, [&](const auto& flow) { return flows.contains({flow.first.second, flow.first.first}); });
  const auto [few, many] = std::minmax({roles.begin()->second.size(), roles.rbegin()->second.size()});
  return is_one_way || (roles.size() == 2 && few == 1 && many > 1);
}

}  // namespace

void join_ranks(const Trace& trace, const Settings& settings, const Portraits& portraits, const std::vector<Use>& uses,
                DisjointSets& sets) {
  std::map<int, std::set<LocationId>> jobs;
  for (const LocationId id : trace.locations.ids()) {
    if (trace.is_rank(id)) jobs[trace.process_of(id).job].insert(id);
  }
  std::map<LocationId, std::int64_t> collectives;
  for (const Use& use : uses) {
    if (trace.objects[use.object].wait != WaitKind::start_stop) collectives[use.location] += use.collectives;
  }
  for (const auto& [job, ranks] : jobs) {
    Roles roles;
    std::int64_t most = 0;
    for (const LocationId id : ranks) {
      roles[portraits.all[id].dominant].push_back(id);
      most = std::max(most, collectives[id]);
    }
    const bool has_stages = roles.size() > 1 && run_different_code(portraits, roles, ranks) &&
                            feed_one_another(settings, portraits, roles, ranks, most);
    for (const auto& [function, members] : roles) {
      for (const LocationId id : members) sets.join((has_stages ? members.front() : *ranks.begin()).index, id.index);
    }
  }
}

}  // namespace culprit::analysis
