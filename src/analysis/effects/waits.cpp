// Waits are too many to explain one by one here. The passes in waits/ and causes/ have done so on every partition.

#include "analysis/effects/effect.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

std::vector<Instance> explain_waits(const Scene& scene) {
  std::vector<Instance> all;
  for (const auto& [key, group] : scene.charges.groups) {
    if (scene.is_negligible(group.cost * 10)) continue;
    const Ns waited = total(group.waiters);
    Instance one{"wait", heaviest(group.objects),          {}, heaviest(group.symptoms), heaviest(group.latecomers),
                 {},     key.lock ? "holder" : "latecomer"};
    one.count = group.count;
    for (const Cause& cause : explain(scene.trace.code, group)) {
      for (const LocationId waiter :
           cause.time * 100 > group.cost ? notable(group.waiters) : std::vector<LocationId>()) {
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
