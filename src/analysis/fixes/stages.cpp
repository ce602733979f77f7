// What if a pipeline's slowest stage kept pace?

#include "analysis/fixes/proposers.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// Beside stages with this many times less to do, keeping pace would mean doing next to none of the work.
constexpr Ns load_over_trivial = 15;

bool computes(const RunSummary& run, const Candidate& candidate) {
  Profile profile;
  for (const LocationId id : candidate.locations) add_all(profile, run.profiles[id]);
  return run.trace.has_cpu_times && !run.trace.is_rank(candidate.locations.front()) && candidate.cause &&
         is_most_of(time_in(profile, {Activity::user, Activity::kernel}), busy_time(profile));
}

/// Whether a stage is a program of its own, with no source to make it cheaper.
bool is_ready_made(const RunSummary& run, const std::vector<std::pair<TeamId, Ns>>& stages,
                   const Candidate& candidate) {
  const auto program_of = [&](LocationId id) -> const std::string& { return run.trace.process_of(id).name; };
  const auto is_of_program = [&](const auto& stage) {
    return program_of(run.teams.all[stage.first].members.front()) == program_of(candidate.locations.front());
  };
  return std::ranges::count_if(stages, is_of_program) == 1 && run.trace.code.describe(candidate.cause).line == 0;
}

/// For a stage that can only be run on more cores, and so gains no more than those give.
void bound_by_cores(const RunSummary& run, const std::vector<std::pair<TeamId, Ns>>& stages, Candidate& candidate) {
  Fix spread{Spread{candidate.locations, static_cast<int>(run.model->cores_for(candidate.locations.front()))}};
  for (const auto& [id, load] : stages) remove_lag(spread, run.teams.all[id].members);
  const Ns unbounded = candidate.prediction.gain;
  candidate.prediction = predict_within(*run.model, candidate.fix, Bound::cores, predict(*run.model, spread).gain);
  candidate.measures["only-spreads"] = candidate.prediction.gain < unbounded ? 1 : 0;
}

/// What if one of the stages, which are slowest first, kept pace with a quicker one?
Candidate stage_candidate(const RunSummary& run, const std::vector<std::pair<TeamId, Ns>>& stages, std::size_t slow,
                          std::size_t pace) {
  const Team& slowest = run.teams.all[stages[slow].first];
  Group group;
  for (const auto& [key, other] : run.delay_costs.groups) {
    if (!key.lock && key.late_team == stages[slow].first && is_between_stages(run, key)) group.merge(other);
  }
  Candidate candidate = candidate_from(run, "stage", group);
  candidate.locations = slowest.members;
  Profile own;
  for (const LocationId member : slowest.members) {
    add_all(own, run.profiles[member]);
    scale_work(candidate.fix, member, ratio(stages[pace].second, stages[slow].second));
  }
  set_causes(run, excess_of(run.trace.code, own), candidate);
  for (const auto& [id, load] : stages) {
    const Team& team = run.teams.all[id];
    remove_lag(candidate.fix, team.members);
    if (team.slots > 1) candidate.fix.emplace_back(Spread{team.members, team.slots});
  }
  candidate.prediction = predict(*run.model, candidate.fix);
  const bool is_alone = stages[pace].second * load_over_trivial < stages[slow].second;
  if (slowest.slots < run.model->cores() && computes(run, candidate) &&
      (is_alone || is_ready_made(run, stages, candidate)))
    bound_by_cores(run, stages, candidate);
  candidate.measures.merge(Measures{{"seats", slowest.slots},
                                    {"stages", static_cast<double>(stages.size())},
                                    {"load", to_seconds(run.for_run(stages[slow].second))},
                                    {"next-load", to_seconds(run.for_run(stages[pace].second))}});
  return candidate;
}

}  // namespace

void propose_stages(const RunSummary& run, std::vector<Candidate>& candidates) {
  std::map<TeamId, std::map<TeamId, Ns>> pipelines;
  for (const TeamId id : run.teams.all.ids()) {
    if (!run.teams.all[id].neighbours.empty()) pipelines[run.teams.all[id].pipeline][id] = run.teams.all[id].load();
  }
  for (const auto& [pipeline, loads] : pipelines) {
    const auto stages = ranked(loads);
    Candidate slowest = stage_candidate(run, stages, 0, 1);
    if (!run.is_negligible(portion(slowest.lost, run.trace.duration, run.trace.wall)))
      candidates.push_back(std::move(slowest));
    // Two that are about as slow hide each other.
    for (std::size_t slow = 0;
         slow < 2 && stages.size() > 2 && stages[1].second - stages[2].second > stages[0].second - stages[1].second;
         ++slow) {
      Candidate& spare = candidates.emplace_back(stage_candidate(run, stages, slow, 2));
      spare.measures["spare"] = 1;
      spare.lost = std::max(spare.lost, run.for_run(stages[slow].second - stages[2].second));
    }
  }
}

}  // namespace culprit::analysis
