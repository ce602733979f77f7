#include "analysis/overview.hpp"
#include "base/sort.hpp"
#include "base/statistics.hpp"
#include "symbols/known.hpp"

namespace culprit::analysis {
namespace {

constexpr const char* unexplained = "unexplained";

/// Adds up causes by function, whatever their activity.
class Shares {
 public:
  explicit Shares(const trace::Code& code) : code_(code) {}

  void add(const Cause& cause) {
    if (cause.stack) {
      stacks_[code_.name_of(code_.entry(cause.stack))][cause.stack] += cause.time;
    } else {
      const bool is_ours = cause.activity == Activity::measuring;
      add(cause.activity == Activity::runnable ? "(waiting for a core)"
          : is_ours                            ? "(measuring)"
                                               : unexplained,
          cause.time);
    }
  }
  void add(const std::string& name, Ns time) { stacks_[name][{}] += time; }

  [[nodiscard]] std::vector<diagnosis::Share> list() const {
    std::map<std::string, Ns> sums;
    for (const auto& [name, stacks] : stacks_) sums[name] = total(stacks);
    std::vector<diagnosis::Share> shares;
    for (const auto& [name, time] : ranked(sums)) {
      const StackId stack = heaviest(stacks_.at(name));
      if (time > 0) shares.push_back({stack ? code_.describe(stack) : diagnosis::Site{name}, to_seconds(time)});
    }
    return shares;
  }

 private:
  const trace::Code& code_;
  std::map<std::string, std::map<StackId, Ns>> stacks_;
};

std::vector<diagnosis::Share> list_blame(const RunSummary& run) {
  Shares shares(run.trace.code);
  for (const auto& [key, group] : run.delay_costs.groups) {
    Ns left = group.cost;
    for (const Cause& cause : explain(run.trace, group)) {
      shares.add({cause.activity, cause.stack, run.for_run(cause.time)});
      left -= cause.time;
    }
    // A section too short to be sampled is still known by where its lock is taken.
    shares.add({Activity::user, key.lock ? heaviest(group.symptoms) : StackId(), run.for_run(left)});
  }
  std::vector<diagnosis::Share> blame = shares.list();
  if (run.delay_costs.idle > 0) blame.push_back({{"(idle)"}, to_seconds(run.for_run(run.delay_costs.idle))});
  return blame;
}

std::vector<diagnosis::Wait> tabulate_waits(const RunSummary& run) {
  const trace::Code& code = run.trace.code;
  std::map<std::pair<WaitKind, std::pair<FunctionId, int>>, std::map<StackId, Ns>> sites;
  for (const auto& [key, time] : run.waits) {
    sites[{key.first, code.line_of(key.second)}][key.second] += time;
  }
  std::vector<diagnosis::Wait> waits;
  waits.reserve(sites.size());
  for (const auto& [key, stacks] : sites) {
    waits.push_back(
        {trace::name_of(key.first), code.describe(heaviest(stacks)), to_seconds(run.for_run(total(stacks)))});
  }
  rank_by(waits, &diagnosis::Wait::seconds);
  return waits;
}

/// Time and calls by stack. A trace that holds only windows brings its own totals.
std::vector<trace::Total> totals_of(const RunSummary& run) {
  if (!run.trace.totals.empty()) return run.trace.totals;
  std::map<StackId, trace::Total> sums;
  for (const auto& [item, time] : run.profile) sums[item.stack].time += time;
  for (const CallTotal& one : run.totals.calls) {
    sums[one.call.stack].time += one.waited + one.idle;
    if (!one.call.implied || one.call.folded) sums[one.call.stack].calls += one.count;
  }
  std::vector<trace::Total> totals;
  totals.reserve(sums.size());
  for (const auto& [stack, sum] : sums) totals.push_back({stack, sum.calls, sum.time});
  return totals;
}

std::vector<diagnosis::Region> list_regions(const RunSummary& run) {
  const trace::Code& code = run.trace.code;
  const auto is_culprits = [&](StackId stack) {
    const trace::Function& function = code.function(code.function_of(stack));
    return function.is_runtime && symbols::has_role(function.name, symbols::Role::culprits);
  };
  std::map<std::string, Ns> inclusive;
  std::map<std::string, trace::Total> own;
  for (const trace::Total& sum : totals_of(run)) {
    // What a function inlines from a runtime's headers is its own time; a call into a library is not.
    StackId leaf = sum.stack;
    if (leaf && code.frame(leaf).line > 0) leaf = code.site(leaf);
    while (leaf && is_culprits(leaf)) leaf = code.caller(leaf);
    std::set<std::string> names;
    for (StackId at = leaf; at; at = code.caller(at)) {
      if (!is_culprits(at)) names.insert(code.name_of(at));
    }
    for (const std::string& name : names) inclusive[name] += sum.time;
    own[code.name_of(leaf)].time += sum.time;
    own[code.name_of(leaf)].calls += sum.calls;
  }
  std::vector<diagnosis::Region> regions;
  for (const auto& [name, time] : ranked(inclusive)) {
    const trace::Total& sum = own[name];
    regions.push_back(
        {name, sum.calls > 0 ? std::optional(sum.calls) : std::nullopt, to_seconds(time), to_seconds(sum.time)});
  }
  return regions;
}

std::vector<diagnosis::LocationTimes> list_locations(const RunSummary& run) {
  std::map<LocationId, Ns> blame;
  for (const auto& [key, group] : run.delay_costs.groups) add_all(blame, group.latecomers);
  std::vector<diagnosis::LocationTimes> all;
  for (const LocationId id : run.trace.locations.ids()) {
    all.push_back({to_seconds(run.for_run(run.waiting[id])), to_seconds(run.for_run(blame[id])),
                   to_seconds(run.for_run(run.on_critical_path[id]))});
  }
  return all;
}

/// The busiest first.
diagnosis::Table tabulate_locations(const RunSummary& run) {
  const Trace& trace = run.trace;
  std::map<LocationId, Ns> loads;
  Table<LocationId, std::map<std::string, Ns>> regions(trace.locations.size());
  for (const LocationId id : trace.locations.ids()) {
    for (const auto& [item, time] : run.profiles[id]) {
      if (item.activity == Activity::user) regions[id][trace.code.name_of(trace.code.site(item.stack))] += time;
    }
    if (!trace.locations[id].is_profile_only) loads[id] = total(regions[id]);
  }
  diagnosis::Table table{"time_by_location", "Time by location:", {"location", "work_s", "share", "mostly_in"}};
  for (const auto& [id, time] : ranked(loads))
    table.rows.push_back(
        {trace.locations[id].name, to_seconds(time), ratio(time, trace.duration), heaviest(regions[id])});
  return table;
}

std::vector<diagnosis::Episode> list_episodes(const RunSummary& run, bool states) {
  std::map<std::string, Ns> times;
  std::map<std::string, std::int64_t> counts;
  for (const trace::Episode& episode : run.trace.episodes) {
    if (episode.is_state != states) continue;
    times[episode.name] += episode.end - episode.begin;
    ++counts[episode.name];
  }
  std::vector<diagnosis::Episode> episodes;
  for (const auto& [name, time] : ranked(times))
    episodes.push_back({name, run.for_run(counts[name]), to_seconds(run.for_run(time))});
  return episodes;
}

}  // namespace

void write_tables(const RunSummary& run, Analysis& analysis) {
  if (analysis.wait_lists.size() > 0) analysis.totals = totals_of(run);
  analysis.phases = list_episodes(run, false);
  analysis.states = list_episodes(run, true);
  analysis.regions = run.trace.has_cpu_times ? list_regions(run) : run.trace.regions;
  if (!run.trace.has_dependencies) {
    if (run.trace.locations.size() > 0) analysis.time_by_location = tabulate_locations(run);
    return;
  }
  analysis.locations = list_locations(run);
  for (const auto& [key, group] : run.delay_costs.groups) {
    const char* kind = key.lock                                ? "lock_contention"
                       : is_most_of(group.alone, group.direct) ? "serial_section"
                                                               : "load_imbalance";
    for (const Cause& cause : explain(run.trace, group))
      analysis.losses.push_back({cause.stack, kind, run.for_run(cause.time)});
  }
  analysis.waits = tabulate_waits(run);
  analysis.blame = list_blame(run);
  Shares critical(run.trace.code);
  for (const Cause& cause : excess_of(run.trace.code, run.critical_path)) {
    critical.add({cause.activity, cause.stack, run.for_run(cause.time)});
  }
  const Trace& trace = run.trace;
  Ns idle = trace.duration - total(run.critical_path);
  const Ns around_job = std::min(trace.focus_begin + std::max<Ns>(trace.duration - trace.focus_end, 0), idle);
  if (!run.is_negligible(around_job)) {
    critical.add(trace.devices.size() > 0 ? "(warm-up)" : "(starting and stopping MPI)", run.for_run(around_job));
    idle -= around_job;
  }
  if (!run.is_negligible(idle)) critical.add("(idle)", run.for_run(idle));
  analysis.critical_path = critical.list();
}

}  // namespace culprit::analysis
