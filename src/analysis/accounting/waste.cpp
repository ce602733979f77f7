#include "analysis/accounting/waste.hpp"

#include <numeric>

#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

using ByActivity = std::array<Ns, activity_count>;

Ns sum_of(const ByActivity& times, std::initializer_list<Activity> activities) {
  Ns sum = 0;
  for (const Activity activity : activities) sum += times[static_cast<std::size_t>(activity)];
  return sum;
}

Bin sum_of(const std::vector<Bin>& bins) {
  Bin whole;
  for (const Bin& bin : bins) whole += bin;
  return whole;
}

std::vector<LocationId> workers_of(const RunSummary& run) {
  std::vector<LocationId> workers = run.trace.locations.ids();
  std::erase_if(workers,
                [&](LocationId id) { return !run.teams.works(run.trace, id) || run.trace.locations[id].is_callback; });
  return workers;
}

/// Core time in the trace's time, by whose it was.
struct Owners {
  Ns capacity = 0;
  Ns program = 0;
  Ns launcher = 0;
  Ns others = 0;
};

/// Where the kernel's idle time was not noted, other programs show only in the time that threads which fit their cores
/// spent waiting for one.
Owners find_owners(const RunSummary& run, const Bin& whole) {
  const Trace& trace = run.trace;
  const auto for_trace = [&](Ns time) { return portion(time, trace.duration, trace.wall); };
  Owners owners{.capacity = scaled(trace.duration, run.model->cores())};
  for (const trace::Timeline& timeline : trace.timelines)
    owners.program += timeline.usage.empty() ? 0 : timeline.usage.back().cpu;
  owners.program = std::max(owners.program, std::accumulate(whole.on_core.begin(), whole.on_core.end(), Ns{0}));
  owners.program = std::min(owners.program, owners.capacity);
  Ns not_idle = 0;
  for (const trace::Host& host : trace.hosts) {
    owners.launcher += for_trace(host.launcher_cpu);
    not_idle += trace.duration * host.cores - for_trace(host.idle.value_or(0));
  }
  owners.launcher = std::min(owners.launcher, owners.capacity - owners.program);

  std::map<ResourceId, std::vector<LocationId>> users;
  for (const LocationId id : workers_of(run)) users[run.model->resource_of[id]].push_back(id);
  const bool is_counted =
      std::ranges::all_of(trace.hosts, [](const trace::Host& host) { return host.idle && host.quota_cores == 0; });
  const bool fit = std::ranges::all_of(users, [&](const auto& one) {
    return static_cast<double>(assign_slots(trace, one.second).size()) <= run.model->resources[one.first].units;
  });
  const bool is_throttled =
      std::ranges::any_of(trace.hosts, [](const trace::Host& host) { return host.throttled > 0; });
  const Ns runnable = fit && !is_throttled ? sum_of(whole.off_core, {Activity::runnable}) : 0;
  const Ns others = (is_counted ? not_idle - owners.program : runnable) - owners.launcher;
  owners.others = std::clamp<Ns>(others, 0, owners.capacity - owners.program - owners.launcher);
  return owners;
}

/// How the waiting divides by what it is blamed on, as shares.
struct Blame {
  double on_idle = 0;      ///< Down its chain, somebody was idle.
  double on_runnable = 0;  ///< The latecomer had no core.
  double served = 0;       ///< A server was working on the waiter's request, or on another's.
  double scattered = 0;    ///< In groups that are each too small for a fix.
};

Blame divide_blame(const RunSummary& run) {
  // The idle time itself is in the chains too, beside the waiting that was passed on to it.
  Ns on_idle = run.delay_costs.idle;
  for (const CallTotal& one : run.totals.calls) on_idle -= one.idle;
  Ns whole = on_idle = std::max<Ns>(on_idle, 0);
  Ns runnable = 0;
  Ns served = 0;
  Ns scattered = 0;
  for (const auto& [key, group] : run.delay_costs.groups) {
    whole += group.cost;
    if (run.is_negligible(group.cost)) {
      scattered += group.cost;
      continue;
    }
    const bool is_service = run.teams.serves(run.trace, key.late_team, key.waiting_team);
    served += is_service ? group.cost : 0;
    for (const Cause& cause : explain(run.trace, group))
      runnable += cause.activity == Activity::runnable && !is_service ? cause.time : 0;
  }
  return {ratio(on_idle, whole), ratio(runnable, whole), ratio(served, whole), ratio(scattered, whole)};
}

/// Adds up wall time by state. A bin in which half of the usable cores are wasted loses half of its length.
class WasteCounter {
 public:
  explicit WasteCounter(const RunSummary& run)
      : cores_(run.model->cores()),
        slots_(std::max<Ns>(std::ssize(assign_slots(run.trace, workers_of(run))), 1)),
        blame_(divide_blame(run)) {
    const Bin whole = sum_of(run.core_use.bins);
    const Owners owners = find_owners(run, whole);
    taken_ = std::min(ratio(owners.others + owners.launcher, sum_of(whole.off_core, {Activity::runnable})), 1.0);
    const Ns measuring = sum_of(whole.on_core, {Activity::measuring});
    paid_ = ratio(run.paid_part_of(measuring), measuring);
    taken_by_launcher_ = ratio(owners.launcher, owners.others + owners.launcher);
  }

  void add(const Bin& bin) {
    using enum Activity;
    const Ns capacity = scaled(bin.length, cores_);
    const Ns used = std::accumulate(bin.on_core.begin(), bin.on_core.end(), bin.working_sleep - bin.polling);
    const Ns usable = std::min(std::max({slots_ * bin.length - bin.coordinating, used, bin.length}), capacity);
    weight_ = ratio(bin.length, std::max(usable, used));
    times["spare-cores"] += portion(portion(bin.length, capacity - usable, capacity), std::min(used, usable), usable);
    lose("spinning", sum_of(bin.on_core, {spin}));
    lose("synchronising", sum_of(bin.on_core, {sync}));
    lose("transfers", sum_of(bin.on_core, {transfer}));
    lose("page-faults", sum_of(bin.on_core, {fault}));
    lose("kernel", sum_of(bin.on_core, {kernel}));
    lose("measuring", scaled(sum_of(bin.on_core, {measuring}), paid_));

    // More workers may be off their cores than there are cores to spare. Those that hold others up come first.
    left_ = std::max<Ns>(usable - used, 0);
    if (!bin.is_in_focus) lose("start-up", take(left_));
    lose_to_others(take(scaled(sum_of(bin.off_core, {runnable}), taken_)));
    lose("blocked", take(sum_of(bin.off_core, {blocked})));
    lose("io", take(sum_of(bin.off_core, {io})));
    lose("sleep", take(sum_of(bin.off_core, {sleep})));
    lose("transfers", take(sum_of(bin.off_core, {transfer})));
    lose("synchronising", take(sum_of(bin.off_core, {sync})));
    lose_to_waiting(take(sum_of(bin.off_core, {wait})), bin.outside > sum_of(bin.off_core, {idle}));
    lose("outside", take(bin.outside));
    lose("idle", take(sum_of(bin.off_core, {idle})));
    lose("no-core", take(sum_of(bin.off_core, {runnable})));
    lose("absent", take(left_));
  }

  std::map<std::string_view, Ns> times;

 private:
  Ns take(Ns time) {
    time = std::clamp<Ns>(time, 0, left_);
    left_ -= time;
    return time;
  }
  void lose(std::string_view state, Ns core_time) { times[state] += scaled(core_time, weight_); }
  void lose_to_others(Ns time) {
    lose("measuring", scaled(time, taken_by_launcher_));
    lose("other-programs", scaled(time, 1 - taken_by_launcher_));
  }
  void lose_to_waiting(Ns time, bool idles_for_outside) {
    lose(idles_for_outside ? "outside" : "idle", scaled(time, blame_.on_idle));
    lose_to_others(scaled(time, blame_.on_runnable * taken_));
    lose("no-core", scaled(time, blame_.on_runnable * (1 - taken_)));
    lose("scattered", scaled(time, blame_.scattered));
    lose("served", scaled(time, blame_.served));
    lose("waiting", scaled(time, 1 - blame_.on_idle - blame_.on_runnable - blame_.served - blame_.scattered));
  }

  double cores_;
  Ns slots_;
  Blame blame_;
  double taken_ = 0;  ///< The share of the time with no core in which something else had one.
  double taken_by_launcher_ = 0;
  double paid_ = 1;  ///< The share of the measuring that the run really paid.

  // For one bin.
  double weight_ = 0;
  Ns left_ = 0;  ///< Idle core time that no state has yet.
};

/// Each state's time by stack and by location. One that is no worker counts only where it takes a core.
struct Whereabouts {
  std::map<StackId, Ns> stacks;
  std::map<LocationId, Ns> locations;
};

std::map<std::string_view, Whereabouts> find_whereabouts(const RunSummary& run) {
  using enum Activity;
  const std::map<Activity, std::string_view> states{
      {kernel, "kernel"},      {fault, "page-faults"},  {spin, "spinning"},
      {sync, "synchronising"}, {transfer, "transfers"}, {io, "io"},
      {sleep, "sleep"},        {blocked, "blocked"},    {runnable, "no-core"}};
  std::map<std::string_view, Whereabouts> all;
  const auto add = [&](std::string_view state, LocationId id, StackId stack, Ns time) {
    all[state].locations[id] += time;
    if (stack) all[state].stacks[stack] += time;
  };
  for (const LocationId id : run.trace.locations.ids()) {
    const bool works = run.teams.works(run.trace, id);
    const Ns unseen = works ? time_in(run.profiles[id], {blocked}) : 0;
    for (const auto& [item, time] : run.profiles[id]) {
      const bool takes_core = item.activity == spin || item.activity == kernel || item.activity == fault;
      if ((works || takes_core) && states.contains(item.activity)) add(states.at(item.activity), id, item.stack, time);
      // Blocking that no wrapper saw has no stack, but it is somewhere in the code that its location runs.
      if (item.activity == user && item.stack)
        all["blocked"].stacks[item.stack] += portion(unseen, time, run.teams.summaries[id].busy);
    }
  }
  for (const CallTotal& one : run.totals.calls) {
    const bool starts_or_stops = one.call.object && run.trace.objects[one.call.object].wait == WaitKind::start_stop;
    if (starts_or_stops || !run.teams.works(run.trace, one.location)) continue;
    add("waiting", one.location, one.call.stack, one.waited);
    const bool coordinates = one.call.object && run.trace.objects[one.call.object].kind == ObjectKind::end;
    if (!coordinates && (one.call.paradigm != Paradigm::mpi || !one.call.object))
      add("idle", one.location, one.call.stack, one.idle);
  }
  all["outside"] = all["idle"];
  all["served"] = all["scattered"] = all["waiting"];
  return all;
}

}  // namespace

std::vector<diagnosis::CoreTime> measure_core_time(const RunSummary& run) {
  using enum Activity;
  const Bin whole = sum_of(run.core_use.bins);
  const Owners owners = find_owners(run, whole);
  const Ns counted = std::accumulate(whole.on_core.begin(), whole.on_core.end(), Ns{0});
  Ns system = 0;
  for (const trace::Timeline& timeline : run.trace.timelines)
    system += timeline.usage.empty() ? 0 : timeline.usage.back().system;
  // The timer sampler gives a system call's time to the code that made it, so there the kernel's own count says more.
  const Ns in_kernel = sum_of(whole.on_core, {kernel, io, sleep, idle, wait}) - whole.polling;
  const Ns seen_in_kernel = in_kernel + sum_of(whole.on_core, {fault, sync, transfer, spin, measuring}) + whole.polling;
  const Ns hidden = std::clamp<Ns>(system - seen_in_kernel, 0, sum_of(whole.on_core, {user}));
  // A call's CPU time that the account puts down to waiting for a core was spent getting through the call.
  const Ns uncounted = std::max<Ns>(owners.program - counted, 0);
  const Ns measured = sum_of(whole.on_core, {measuring});
  const Ns paid = run.paid_part_of(measured);
  std::vector<std::pair<const char*, Ns>> uses{{"work", sum_of(whole.on_core, {user}) - hidden},
                                               {"kernel", in_kernel + hidden},
                                               {"page_faults", sum_of(whole.on_core, {fault})},
                                               {"spinning", sum_of(whole.on_core, {spin}) + whole.polling},
                                               {"synchronising", sum_of(whole.on_core, {sync, transfer}) + uncounted},
                                               {"measuring", paid}};
  // Without CPU times, locations that shared a core all seem to have been running.
  for (Fraction fit(owners.program, counted + uncounted - measured + paid); auto& [use, time] : uses)
    time = fit.of(time);
  uses.back().second += owners.launcher;
  uses.emplace_back("other_programs", owners.others);
  uses.emplace_back("idle", owners.capacity - owners.program - owners.launcher - owners.others);
  std::vector<diagnosis::CoreTime> rows;
  rows.reserve(uses.size());
  for (const auto& [use, time] : uses) rows.push_back({use, to_seconds(run.for_run(time))});
  return rows;
}

std::vector<Waste> measure_waste(const RunSummary& run) {
  WasteCounter counter(run);
  for (const Bin& bin : run.core_use.bins) {
    if (bin.is_in_focus || run.trace.has_cpu_times) {
      counter.add(bin);
    } else {
      counter.times["start-up"] += bin.length;
    }
  }
  std::map<std::string_view, Whereabouts> whereabouts = find_whereabouts(run);
  std::vector<Waste> rows;
  for (const auto& [state, time] : ranked(counter.times)) {
    const Whereabouts& own = whereabouts[state];
    if (time > 0) rows.push_back({std::string(state), run.for_run(time), heaviest(own.stacks), notable(own.locations)});
  }
  return rows;
}

}  // namespace culprit::analysis
