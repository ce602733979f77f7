#include "analysis/analyse.hpp"

#include "analysis/critical_path/critical_path.hpp"
#include "analysis/overview.hpp"
#include "analysis/timing/spans.hpp"

namespace culprit::analysis {
namespace {

struct ProfileRow {
  LocationId location;  ///< None for the critical path.
  Item item;
  Ns time;
};

struct WaitRow {
  WaitKind kind;
  StackId stack;
  Ns time;
};

void gather_profiles(Partition& partition, const std::vector<Profile>& profiles, const Tally& critical, Scene& scene) {
  Mail<ProfileRow> mail(partition.exchange);
  for (std::size_t i = 0; i < profiles.size(); ++i) {
    for (const auto& [item, time] : profiles[i]) mail.send_to_first({partition.lanes[i].id, item, time});
  }
  for (const auto& [item, time] : critical) mail.send_to_first({{}, item, time});
  scene.profiles = Table<LocationId, Profile>(partition.trace.locations.size());
  for (const ProfileRow& row : mail.deliver()) {
    (row.location ? scene.profiles[row.location] : scene.critical_path)[row.item] += row.time;
    if (row.location) scene.profile[row.item] += row.time;
  }
  scene.critical_path = resolve(scene.critical_path);
}

void gather_waits(Partition& partition, Scene& scene) {
  std::map<std::pair<WaitKind, StackId>, Ns> sums;
  for (const Lane& lane : partition.lanes) {
    for (const Wait& wait : lane.waits) sums[{wait.kind, wait.stack}] += wait.until - wait.begin;
  }
  Mail<WaitRow> mail(partition.exchange);
  for (const auto& [key, time] : sums) mail.send_to_first({key.first, key.second, time});
  for (const WaitRow& row : mail.deliver()) scene.waits[{row.kind, row.stack}] += row.time;
}

void analyse_partition(const Trace& trace, const Settings& settings, Exchange& exchange, Analysis& analysis) {
  Partition partition{trace, settings, exchange};
  for (const LocationId id : trace.locations.ids()) {
    if (partition.owns(id)) partition.lanes.push_back({id, trace.locations[id], trace.timelines[id]});
  }
  for (Lane& lane : partition.lanes) measure_spans(trace, lane);
  const std::vector<Use> uses = match_calls(partition);
  std::vector<Profile> profiles;
  for (Lane& lane : partition.lanes) {
    split_calls(settings, lane);
    Tally tally;
    add_interval(lane, lane.location.begin, lane.location.end, &tally);
    profiles.push_back(resolve(tally));
  }

  Scene scene{trace, settings, form_teams(trace, settings, draw_portraits(partition, profiles), uses)};
  list_waits(partition, scene.teams);
  scene.charges = charge_waits(partition, scene.teams, cut_pieces(partition, scene.teams));
  gather_profiles(partition, profiles, trace_critical_path(partition, scene.teams), scene);
  gather_waits(partition, scene);
  auto steps = gather_steps(partition);
  if (exchange.rank() != 0) return;

  partition.lanes.clear();
  scene.replay = analysis.replay = std::make_shared<Replay>(trace, settings, scene.teams, std::move(steps));
  scene.working_sleeps = find_working_sleeps(scene);
  for (const auto propose : proposers) propose(scene, analysis.candidates);
  write_overview(scene, analysis);
}

}  // namespace

Analysis analyse(const Trace& trace, const Settings& settings, std::size_t partitions) {
  Analysis analysis;
  run_partitions(partitions, [&](Exchange& exchange) { analyse_partition(trace, settings, exchange, analysis); });
  return analysis;
}

}  // namespace culprit::analysis
