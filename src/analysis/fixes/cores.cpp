// What if the cores were not spent on spinning or page faults, or left unused by a binding or by a lone thread?

#include <numeric>
#include <ranges>

#include "analysis/fixes/proposers.hpp"
#include "analysis/predict/resolve.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// One thread runs at a time while the busy cores are within this of one.
constexpr double most_from_one_core = 0.3;

/// When the samples of one kind were in a function.
Intervals times_of_samples(const RunSummary& run, trace::SampleKind kind, FunctionId function) {
  Intervals times;
  for (const trace::Timeline& timeline : run.trace.timelines) {
    for (const trace::Sample& sample : timeline.samples) {
      if (sample.kind == kind && run.site_function(sample.stack) == function)
        times.emplace_back(sample.time - 1, sample.time);
    }
  }
  return times;
}

/// A candidate for all the time of one activity, which the samples of this kind show.
Candidate candidate_for(const RunSummary& run, const char* shape, Activity activity, trace::SampleKind kind) {
  Group group;
  Profile profile;
  for (const LocationId id : run.trace.locations.ids()) {
    for (const auto& [item, time] : run.profiles[id]) {
      if (item.activity != activity) continue;
      if (item.stack) profile[item] += time;
      group.latecomers[id] += time;
      group.cost += time;
    }
  }
  std::vector<Cause> breakdown = join_nameless(run.trace.code, excess_of(run.trace.code, profile));
  const StackId cause = breakdown.empty() ? StackId() : breakdown.front().stack;
  group.intervals = times_of_samples(run, kind, run.site_function(cause));
  Candidate candidate = candidate_from(run, shape, group);
  candidate.breakdown = std::move(breakdown);
  candidate.symptom = candidate.cause = cause;
  return candidate;
}

/// Of the periods that lie wholly between those times. A server's start and end say nothing of its load.
double busy_share(const RunSummary& run, LocationId id, Ns from, Ns to) {
  constexpr Ns periods = LocationUse::periods;
  const Ns first = from > 0 ? portion(periods, from, run.trace.duration) + 1 : 0;
  const Ns last = std::min(portion(periods, to, run.trace.duration), periods);
  const auto& busy = run.core_use.locations[id].busy;
  if (first >= last) return 0;
  return ratio(std::accumulate(busy.begin() + first, busy.begin() + last, Ns{0}),
               portion(run.trace.duration, last - first, periods));
}

/// When the location was last seen at work in the function, or 0.
Ns last_seen_in(const RunSummary& run, LocationId id, FunctionId function) {
  const auto samples = run.trace.timelines[id].samples | std::views::reverse;
  const auto last = std::ranges::find(samples, function, [&](const auto& one) { return run.site_function(one.stack); });
  return last == samples.end() ? 0 : (*last).time;
}

/// For how long a slot went on in the function after all its peers had left it for good. 0 if none was ever in it
/// meanwhile. Its locations are sorted.
Ns time_after_peers(const RunSummary& run, const std::vector<LocationId>& slot, TeamId team, FunctionId function) {
  Ns began = run.trace.duration;
  Ns own = 0;
  Ns peers = 0;
  for (const LocationId id : run.teams.all[team].members) {
    const Ns last = last_seen_in(run, id, function);
    const bool is_own = std::ranges::binary_search(slot, id);
    if (is_own && last > 0) began = std::min(began, run.trace.locations[id].begin);
    Ns& latest = is_own ? own : peers;
    latest = std::max(latest, last);
  }
  return peers > began ? std::max<Ns>(own - peers, 0) : 0;
}

/// Whether those that work singly are a pool, or a program that a script runs. Two threads may only answer each other.
bool is_pool_or_step(const RunSummary& run, const std::map<LocationId, Ns>& workers) {
  if (notable(workers).size() > 2) return true;
  const LocationId first = heaviest(workers);
  const trace::Location& location = run.trace.locations[first];
  return location.is_main && location.creator && is_most_of(workers.at(first), total(workers)) &&
         run.trace.process_of(location.creator).name != run.trace.process_of(first).name;
}

}  // namespace

void propose_spin(const RunSummary& run, std::vector<Candidate>& candidates) {
  if (run.is_negligible(time_in(run.profile, {Activity::spin}))) return;
  Candidate candidate = candidate_for(run, "spin", Activity::spin, trace::SampleKind::spin);
  candidate.waiters = candidate.locations;
  candidate.fix.emplace_back(Scale{{.activities = {Activity::spin}, .parts = {Part::gap, Part::call}}});
  for (const CallTotal& one : run.totals.calls) {
    const Call& call = one.call;
    if (call.action == Action::yield && call.synchronises) candidate.fix.emplace_back(Scale{{.stacks = {call.stack}}});
    if (call.action == Action::acquire && call.spins) candidate.fix.emplace_back(Scale{{.objects = {call.object}}});
  }
  candidate.prediction = predict(*run.model, candidate.fix);
  candidates.push_back(std::move(candidate));
}

void propose_polling(const RunSummary& run, std::vector<Candidate>& candidates) {
  Group group;
  for (const CallTotal& one : run.totals.calls) {
    if (one.polling() == 0) continue;
    group.cost += one.polling();
    group.latecomers[one.location] += one.polling();
    group.symptoms[one.call.stack] += one.polling();
    group.objects[one.call.object] += one.polling();
  }
  if (run.is_negligible(group.cost)) return;
  group.waiters = group.latecomers;
  Candidate candidate = candidate_from(run, "polling", group);
  candidate.cause = candidate.symptom;
  candidate.fix.emplace_back(Scale{{.activities = {Activity::spin}, .parts = {Part::wait}}});
  candidate.prediction = predict(*run.model, candidate.fix);
  candidates.push_back(std::move(candidate));
}

void propose_faults(const RunSummary& run, std::vector<Candidate>& candidates) {
  if (run.is_negligible(time_in(run.profile, {Activity::fault}))) return;
  Candidate candidate = candidate_for(run, "faults", Activity::fault, trace::SampleKind::faults);
  candidate.fix.emplace_back(Scale{{.activities = {Activity::fault}}});
  candidate.prediction = predict(*run.model, candidate.fix);
  std::int64_t faults = 0;
  for (const trace::Timeline& timeline : run.trace.timelines)
    faults += timeline.usage.empty() ? 0 : timeline.usage.back().faults;
  candidate.measures["count"] = static_cast<double>(run.for_run(faults));
  candidates.push_back(std::move(candidate));
}

void propose_binding(const RunSummary& run, std::vector<Candidate>& candidates) {
  std::map<std::tuple<int, int, trace::HostId>, Group> bindings;
  for (const LocationId id : run.trace.locations.ids()) {
    const trace::Location& location = run.trace.locations[id];
    if (location.cores == 0 || location.cores >= run.model->cores_for(id) || !run.teams.of(id).is_working) continue;
    Group& group = bindings[{location.cores, location.first_core, run.trace.process_of(id).host}];
    group.cost += group.waiters[id] = group.latecomers[id] = time_in(run.profiles[id], {Activity::runnable});
    add_all(group.late, run.profiles[id]);
  }
  const auto worst = std::ranges::max_element(bindings, {}, [](const auto& entry) { return entry.second.cost; });
  if (worst == bindings.end() || run.is_negligible(worst->second.cost)) return;
  Candidate candidate = candidate_from(run, "binding", worst->second);
  set_causes(run, excess_of(run.trace.code, worst->second.late), candidate);
  candidate.symptom = candidate.cause;
  candidate.fix = unbind(*run.model);
  candidate.prediction = predict(*run.model, candidate.fix);
  candidate.measures.merge(Measures{{"seats", std::get<0>(worst->first)}, {"first-core", std::get<1>(worst->first)}});
  candidates.push_back(std::move(candidate));
}

void propose_turns(const RunSummary& run, std::vector<Candidate>& candidates) {
  const Trace& trace = run.trace;
  Group group;
  Ns blind = 0;
  for (const LocationId id : trace.locations.ids()) {
    if (!run.teams.works(trace, id)) continue;
    group.cost += group.latecomers[id] = run.teams.summaries[id].busy;
    blind += trace.process_of(id).sees_calls ? 0 : run.teams.summaries[id].busy;
  }
  const bool is_blind = is_most_of(blind, busy_time(run.profile));
  const double cores = run.model->cores();
  if (!trace.has_cpu_times || cores < 2 || (!is_blind && group.latecomers.size() < 2)) return;
  Ns alone = 0;
  Intervals when;
  for (Ns end = 0; const Bin& bin : run.core_use.bins) {
    end += bin.length;
    const double used = ratio(std::accumulate(bin.on_core.begin(), bin.on_core.end(), Ns{0}), bin.length);
    const bool is_crowded = is_most_of(bin.off_core[static_cast<std::size_t>(Activity::runnable)], bin.length);
    if (std::abs(used - 1) >= most_from_one_core || is_crowded) continue;
    alone += bin.length;
    when.emplace_back(end - bin.length, end);
  }
  Profile lone_work;
  std::map<LocationId, Ns> lone_workers;
  for (const auto& [id, busy] : group.latecomers) {
    for (const trace::Sample& sample : trace.timelines[id].samples) {
      if (!sample.is_of_user_code() || alone == 0 || !is_during(when, sample.time)) continue;
      lone_work[{Activity::user, sample.stack}] += sample.weight;
      lone_workers[id] += sample.weight;
    }
  }
  if (!is_blind && !(is_most_of(total(lone_work), trace.duration) && is_pool_or_step(run, lone_workers))) return;
  Candidate candidate = candidate_from(run, "turns", group);
  set_causes(run, excess_of(trace.code, lone_work), candidate);
  candidate.symptom = candidate.cause;
  candidate.lost = run.for_run(scaled(alone, cores - 1));
  candidate.measures.merge(
      Measures{{"seats", cores}, {"waits-seen", is_blind ? 0 : 1}, {"load", to_seconds(run.for_run(alone))}});
  candidate.fix.emplace_back(Reschedule{run.for_run(scaled(alone, 1 - 1 / cores))});
  candidate.prediction = predict(*run.model, candidate.fix);
  candidates.push_back(std::move(candidate));
}

void propose_idle_cores(const RunSummary& run, std::vector<Candidate>& candidates) {
  Table<LocationId, Ns> cpu;
  for (const Profile& profile : run.profiles)
    cpu.add(time_in(profile, {Activity::user, Activity::kernel, Activity::fault}));
  for (const CallTotal& one : run.totals.calls) cpu[one.location] += one.blocks() ? one.time.on_core : 0;
  std::vector<LocationId> workers = run.trace.locations.ids();
  std::erase_if(workers, [&](LocationId id) { return !run.teams.works(run.trace, id); });
  // Programs that a script runs one after another share a slot.
  Group busiest;
  for (const std::vector<LocationId>& slot : assign_slots(run.trace, workers)) {
    Group group;
    for (const LocationId id : slot) group.cost += group.latecomers[id] = cpu[id];
    if (group.cost > busiest.cost) busiest = std::move(group);
  }
  const LocationId first = heaviest(busiest.latecomers);
  if (!first || !run.trace.has_cpu_times) return;
  for (const auto& [key, group] : run.delay_costs.groups) {
    if (key.late_team != run.teams.id_of[first] || !run.teams.serves(run.trace, key.late_team, key.waiting_team))
      continue;
    add_all(busiest.waiters, group.waiters);
    add_all(busiest.symptoms, group.symptoms);
    if (!run.is_negligible(group.cost)) std::ranges::copy(group.intervals, std::back_inserter(busiest.intervals));
  }
  const Ns others = std::accumulate(cpu.begin(), cpu.end(), Ns{0}) - busiest.cost;
  Spread spread{.slots = static_cast<int>(run.model->cores_for(first))};
  if ((busiest.cost <= others && busiest.waiters.empty()) || spread.slots < 2) return;
  Profile profile;
  for (const auto& [id, time] : busiest.latecomers) {
    spread.among.push_back(id);
    add_all(profile, run.profiles[id]);
  }
  Candidate candidate = candidate_from(run, "cores", busiest);
  set_causes(run, excess_of(run.trace.code, profile), candidate);
  if (!candidate.symptom) candidate.symptom = candidate.cause;
  const Ns after_peers =
      candidate.cause ? time_after_peers(run, spread.among, run.teams.id_of[first], run.site_function(candidate.cause))
                      : 0;
  candidate.lost = run.for_run(std::max<Ns>(spread.slots * run.trace.duration - busiest.cost - others, 0));
  candidate.measures.merge(Measures{{"seats", spread.slots},
                                    {"serves", run.trace.process_of(first).accepts_clients ? 1 : 0},
                                    {"serving-share", busy_share(run, first, candidate.from, candidate.to)},
                                    {"load", to_seconds(run.for_run(busiest.cost))},
                                    {"after-peers", to_seconds(run.for_run(after_peers))},
                                    {"next-load", to_seconds(run.for_run(others))}});
  candidate.fix.emplace_back(std::move(spread));
  remove_lag(candidate.fix, candidate.waiters);
  candidate.prediction = predict(*run.model, candidate.fix);
  candidates.push_back(std::move(candidate));
}

}  // namespace culprit::analysis
