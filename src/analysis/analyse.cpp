#include "analysis/analyse.hpp"

#include "analysis/accounting/split.hpp"
#include "analysis/critical_path/critical_path.hpp"
#include "analysis/effects/effect.hpp"
#include "analysis/graph/graph.hpp"
#include "analysis/overview.hpp"
#include "analysis/picture/sketch.hpp"
#include "analysis/waits/waits.hpp"
#include "base/flat_map.hpp"
#include "base/parallel.hpp"
#include "base/progress.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

struct ProfileRow {
  LocationId location;
  bool is_critical;
  Item item;
  Ns time;
};

struct WaitRow {
  LocationId location;
  WaitKind kind;
  StackId stack;
  Ns time;
};

/// The local passes up to each lane's profile.
std::vector<Profile> measure_lanes(Partition& partition) {
  std::vector<Profile> profiles;
  Ledger ledger(keys_for(partition.trace.code));
  for (Lane& lane : partition.lanes) {
    list_waits(partition.trace, partition.settings, lane);
    if (lane.has_cpu_times) split_time(partition.trace, partition.settings, lane);
    Tally tally;
    tally_interval(lane, lane.location.begin, lane.location.end, ledger, tally);
    profiles.push_back(resolve(partition.trace, tally));
  }
  return profiles;
}

void gather_profiles(Partition& partition, const std::vector<Profile>& profiles, const std::vector<Tally>& critical,
                     RunSummary& run) {
  run.profiles = Table<LocationId, Profile>(partition.trace.locations.size());
  auto feed = feed_to<ProfileRow>(partition.exchange, [&](const ProfileRow& row) {
    (row.is_critical ? run.critical_path : run.profiles[row.location])[row.item] += row.time;
    if (!row.is_critical) run.profile[row.item] += row.time;
    if (row.is_critical && !row.item.is_sample) run.on_critical_path[row.location] += row.time;
  });
  for (std::size_t i = 0; i < profiles.size(); ++i) {
    for (const auto& [item, time] : profiles[i]) feed.send(0, {partition.lanes[i].id, false, item, time});
    for (const auto& [item, time] : critical[i]) feed.send(0, {partition.lanes[i].id, true, item, time});
  }
  feed.finish();
  run.critical_path = resolve(partition.trace, run.critical_path);
}

void gather_waits(Partition& partition, RunSummary& run) {
  auto feed = feed_to<WaitRow>(partition.exchange, [&](const WaitRow& row) {
    run.waits[{row.kind, row.stack}] += row.time;
    run.waiting[row.location] += row.time;
  });
  FlatMap<std::uint64_t, Ns> sums;
  for (const Lane& lane : partition.lanes) {
    sums.clear();
    for (const Wait& wait : lane.waits)
      sums[word_of(static_cast<std::uint32_t>(wait.kind), wait.stack.index)] += wait.until - wait.begin;
    for (const auto& [key, time] : sums) feed.send(0, {lane.id, static_cast<WaitKind>(key >> 32U), StackId(key), time});
  }
  feed.finish();
}

/// Makes room for the steps.
void keep_waits_in(const std::vector<Window>& windows, Lane& lane) {
  Column<Wait> kept;
  std::size_t next = 0;
  for (const Window& window : windows) {
    const std::size_t first = std::min(lane.call_after(window.from), lane.rows.size());
    next = std::max(next, lane.wait_after(std::min(lane.gap_end(first), window.from)));
    for (; next < lane.waits.size() && lane.waits[next].begin <= window.to; ++next) kept.push_back(lane.waits[next]);
  }
  lane.waits = std::move(kept);
}

void gather_holds(Partition& partition, RunSummary& run) {
  struct HoldRow {
    LocationId location;
    Hold hold;
  };
  std::set<ObjectId> wanted;
  for (const trace::FailedAttempts& attempts : partition.trace.failed_attempts) wanted.insert(attempts.object);
  auto feed =
      feed_to<HoldRow>(partition.exchange, [&](const HoldRow& row) { run.holds[row.location].push_back(row.hold); });
  for (const Lane& lane : partition.lanes) {
    for (const Hold& hold : lane.holds) {
      if (wanted.contains(hold.lock)) feed.send(0, {lane.id, hold});
    }
  }
  feed.finish();
}

/// For export.
void copy_waits(const Partition& partition, Table<LocationId, Column<trace::StatedWait>>& lists) {
  for (const Lane& lane : partition.lanes) {
    for (const Wait& wait : lane.waits)
      lists[lane.id].push_back({wait.begin, wait.until, wait.kind, wait.peer, wait.is_idle});
  }
}

std::vector<Candidate> propose_fixes(const RunSummary& run) {
  std::vector<std::vector<Candidate>> proposed(proposers.size());
  std::atomic<Ns> done = 0;
  const auto propose = [&](std::size_t i) {
    show_progress("pricing the fixes", ratio(done++, std::ssize(proposers)));
    proposers[i](run, proposed[i]);
  };
  // A replay of several windows keeps the cores busy by itself.
  if (run.model->steps.scripts.size() == 1) {
    for_each_on_cores(proposers.size(), propose);
  } else {
    for (std::size_t i = 0; i < proposers.size(); ++i) propose(i);
  }
  std::vector<Candidate> all;
  for (std::vector<Candidate>& some : proposed) std::ranges::move(some, std::back_inserter(all));
  const auto is_set_apart = [&](LocationId id) { return run.trace.process_of(id).is_set_apart; };
  std::erase_if(all, [&](const Candidate& one) {
    return !one.locations.empty() && std::ranges::all_of(one.locations, is_set_apart);
  });
  return all;
}

void analyse_partition(const Trace& trace, const Settings& settings, Exchange& exchange, double page_share,
                       Analysis& analysis) {
  Partition partition(trace, settings, exchange);
  constexpr Ns passes = 7;
  auto begin_pass = [&, done = 0]() mutable {
    if (exchange.rank() == 0) show_progress("analysing the waits", ratio(done++, passes));
  };
  begin_pass();
  build_graph(partition);
  begin_pass();
  const std::vector<Profile> profiles = measure_lanes(partition);
  begin_pass();
  RunSummary run{trace, settings};
  const std::vector<Use> uses = gather_uses(partition);
  run.teams = form_teams(trace, settings, summarise_locations(partition, profiles), uses);
  run.teams.working_sleeps = find_working_sleeps(partition, run.teams);
  judge_waits(partition, run.teams);
  divide_waits(partition, run.teams);

  begin_pass();
  const std::vector<Ns> slabs = partition.slabs_of_waits();
  const std::vector<Window> windows = choose_windows(partition);
  run.delay_costs = assign_delay_costs(partition, run.teams, slabs, windows);
  begin_pass();
  std::vector<diagnosis::Leg> legs;
  gather_profiles(partition, profiles,
                  trace_critical_path(partition, run.teams, slabs, page_share > 0 ? &legs : nullptr), run);
  gather_waits(partition, run);
  if (page_share > 0) {
    auto sketch = std::make_shared<const Sketch>(sketch_run(partition, run, std::exchange(legs, {}), page_share));
    if (exchange.rank() == 0) analysis.sketch = std::move(sketch);
  }
  begin_pass();
  run.core_use = gather_core_use(partition, run.teams);
  run.device_use = gather_device_use(partition);
  run.totals = gather_totals(partition);
  gather_holds(partition, run);
  if (analysis.wait_lists.size() > 0 && trace.has_dependencies) copy_waits(partition, analysis.wait_lists);
  for (Lane& lane : partition.lanes) {
    if (!is_whole(trace, windows)) keep_waits_in(windows, lane);
  }
  begin_pass();
  Steps steps = gather_steps(partition, windows);
  if (exchange.rank() != 0) return;

  partition.lanes.clear();
  run.model = analysis.model =
      std::make_shared<const Model>(build_model(trace, run.teams, run.totals, std::move(steps)));
  // With devices it is their time that counts, and not the cores'.
  if (trace.devices.size() > 0) {
    propose_device_fixes(run, analysis.candidates);
  } else if (trace.has_dependencies) {
    analysis.candidates = propose_fixes(run);
  } else {
    propose_peers(run, analysis.candidates);
  }
  analysis.effects = explain_effects(run, analysis.candidates);
  if (trace.has_cpu_times) find_inflation(run, analysis.candidates);
  const auto spares = std::ranges::stable_partition(
      analysis.candidates, [](const Candidate& one) { return !one.measures.contains("spare"); });
  analysis.spares.assign(spares.begin(), spares.end());
  analysis.candidates.erase(spares.begin(), spares.end());
  write_overview(run, analysis);
  analysis.profiles = std::move(run.profiles);
  analysis.calls = std::move(run.totals.calls);
}

}  // namespace

Analysis analyse(const Trace& trace, const Settings& settings, std::size_t partitions, bool lists_waits,
                 double page_share) {
  Analysis analysis;
  if (lists_waits) analysis.wait_lists = Table<LocationId, Column<trace::StatedWait>>(trace.locations.size());
  run_partitions(partitions,
                 [&](Exchange& exchange) { analyse_partition(trace, settings, exchange, page_share, analysis); });
  return analysis;
}

Analysis analyse(const Trace& trace, const Settings& settings, Exchange& exchange, double page_share) {
  Analysis analysis;
  analyse_partition(trace, settings, exchange, page_share, analysis);
  return analysis;
}

}  // namespace culprit::analysis
