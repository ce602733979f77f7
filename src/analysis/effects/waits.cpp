// Waits are too many to explain one by one here. The passes in waits/ and causes/ have done so on every partition.

#include "analysis/effects/effect.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// Waits are shown down to this many times less than is worth a replay.
constexpr Ns replayed_over_shown = 10;
/// A cause is shown if it has more than one part in this many of its group's cost.
constexpr Ns group_over_shown_cause = 100;

std::vector<Instance> explain_waits(const RunSummary& run) {
  std::vector<Instance> all;
  for (const auto& [key, group] : run.delay_costs.groups) {
    if (run.is_negligible(group.cost * replayed_over_shown)) continue;
    const Ns waited = total(group.waiters);
    Instance one{"wait", heaviest(group.objects),          {}, heaviest(group.symptoms), heaviest(group.latecomers),
                 {},     key.lock ? "holder" : "latecomer"};
    one.count = group.count;
    for (const Cause& cause : explain(run.trace, group)) {
      for (const LocationId waiter :
           cause.time* group_over_shown_cause > group.cost ? notable(group.waiters) : std::vector<LocationId>()) {
        std::tie(one.location, one.cause, one.cost) =
            std::tuple(waiter, cause.stack, portion(cause.time, group.waiters.at(waiter), waited));
        all.push_back(one);
        one.count = 0;
      }
    }
  }
  return all;
}

}  // namespace

const Effect waits{explain_waits};

}  // namespace culprit::analysis
