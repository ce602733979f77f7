// What if a function were faster? The rules' proposals ask that.

#include "analysis/fixes/proposers.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {

Candidate speed_up(const Trace& trace, const Table<LocationId, Profile>& profiles, const Model& model,
                   std::string_view function, double factor) {
  Candidate candidate{.to = trace.duration};
  std::map<StackId, Ns> stacks;
  std::map<LocationId, Ns> times;
  for (const LocationId id : trace.locations.ids()) {
    for (const auto& [item, time] : profiles[id]) {
      StackId at = is_busy(item.activity) ? item.stack : StackId();
      while (at && trace.code.function(trace.code.function_of(at)).name != function) at = trace.code.caller(at);
      if (!at) continue;
      stacks[at] += time;
      times[id] += time;
    }
  }
  for (const auto& [id, time] : times)
    scale_work(candidate.fix, id, 1 - ratio(time, busy_time(profiles[id])) * (1 - factor));
  candidate.symptom = candidate.cause = heaviest(stacks);
  candidate.locations = notable(times);
  candidate.lost = portion(total(times), trace.wall, trace.duration);
  candidate.prediction = predict(model, candidate.fix);
  return candidate;
}

}  // namespace culprit::analysis
