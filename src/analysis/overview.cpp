#include "analysis/overview.hpp"

#include "analysis/accounting/waste.hpp"
#include "analysis/devices/overview.hpp"
#include "analysis/efficiency/efficiency.hpp"
#include "analysis/fixes/proposers.hpp"
#include "analysis/hangs/hangs.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A thread that runs for less than this may well fall between two samples,
constexpr Ns shortest_sampled_usually = 20 * millisecond;
/// or for less than this many of the longest period that the sampler has had.
constexpr Ns periods_to_be_sampled = 4;
/// A new thread copies the sampler's perf events for each core, and frees them at its end. A new process also reports
/// what it maps. They cost as much as this many readings of a thread's usage, whose price is calibrated.
constexpr Ns readings_per_inherited_core = 12;
constexpr Ns readings_per_followed_process = 100;
/// Samples come by chance, so time counts as unsampled only where fewer than one in this many have come.
constexpr Ns sampling_slack = 2;

bool stays_in_libraries(const trace::Code& code, const Profile& profile) {
  const auto is_in_library = [&](FunctionId id) { return code.function(id).in_library; };
  return std::ranges::all_of(profile, [&](const auto& entry) {
    return std::ranges::all_of(code.user_path(entry.first.stack), is_in_library);
  });
}

std::vector<LibraryPool> find_pools(const RunSummary& run) {
  const trace::Code& code = run.trace.code;
  std::map<std::string, std::set<LocationId>> own_threads;
  std::map<std::string, std::set<LocationId>> users;
  for (const LocationSummary& summary : run.teams.summaries) {
    // A library may also start threads that it hardly uses, or in which it calls the program back.
    const bool is_used = ratio(summary.busy + summary.spin, run.trace.duration) >= run.settings.working_share;
    if (summary.root && code.function(summary.root).in_library && is_used &&
        stays_in_libraries(code, run.profiles[summary.id]))
      own_threads[code.function(summary.root).module].insert(summary.id);
    else if (summary.dominant && run.teams.of(summary.id).is_working)
      users[code.function(summary.dominant).module].insert(summary.id);
  }
  std::vector<LibraryPool> pools;
  for (const auto& [library, threads] : own_threads) {
    std::vector<LocationId> callers;
    std::ranges::set_difference(users[library], threads, std::back_inserter(callers));
    pools.push_back({library, static_cast<int>(assign_slots(run.trace, {threads.begin(), threads.end()}).size()),
                     static_cast<int>(assign_slots(run.trace, callers).size())});
  }
  return pools;
}

/// The gain if the critical path's largest function were twice as fast everywhere.
Ns gain_from_top_function(const RunSummary& run, const Analysis& analysis) {
  if (analysis.critical_path.empty() || run.trace.devices.size() > 0) return 0;
  const diagnosis::Site& top = analysis.critical_path.front().site;
  const trace::Code& code = run.trace.code;
  Fix fix;
  for (const LocationSummary& summary : run.teams.summaries) {
    Ns inside = 0;
    for (const auto& [item, time] : run.profiles[summary.id]) {
      if (!is_busy(item.activity) || !item.stack) continue;
      const auto is_top = [&](FunctionId id) { return code.function(id).name == top.within; };
      if (top.within.empty() ? code.name_of(code.site(item.stack)) == top.function
                             : std::ranges::any_of(code.user_path(item.stack), is_top)) {
        inside += time;
      }
    }
    if (inside > 0) scale_work(fix, summary.id, 1 - ratio(inside, summary.busy) / 2);
  }
  if (fix.empty()) return 0;
  remove_lag(fix, run.trace.locations.ids());
  return predict(*run.model, fix).gain;
}

/// The CPU time outside calls that no sample stands for. Short threads are judged together. Samples are of user code,
/// so a thread's system time is held against it only if it has none at all.
Ns unsampled_time(const RunSummary& run) {
  const Trace& trace = run.trace;
  Ns unsampled = 0;
  Ns in_short_threads = 0;
  Ns shortest_sampled = shortest_sampled_usually;
  for (const trace::Timeline& timeline : trace.timelines) {
    for (const trace::Sample& sample : timeline.samples) {
      if (sample.kind != trace::SampleKind::faults)
        shortest_sampled = std::max(shortest_sampled, periods_to_be_sampled * sample.weight);
    }
  }
  for (const LocationId id : trace.locations.ids()) {
    const trace::Timeline& timeline = trace.timelines[id];
    if (timeline.usage.empty()) continue;
    const Ns cpu = time_in(run.profiles[id], {Activity::user, Activity::kernel});
    Ns sampled = 0;
    for (const trace::Sample& sample : timeline.samples)
      sampled += sample.kind == trace::SampleKind::work || sample.kind == trace::SampleKind::kernel ? sample.weight : 0;
    const Ns missing = std::max<Ns>(cpu - timeline.usage.back().system, 0) - sampling_slack * sampled;
    if (cpu < shortest_sampled) {
      in_short_threads += missing;
    } else {
      unsampled += sampled == 0 ? cpu : std::max<Ns>(missing - shortest_sampled, 0);
    }
  }
  return unsampled + std::max<Ns>(in_short_threads - shortest_sampled, 0);
}

/// At least this share of the run passed with every thread waiting for the world outside. It is 0 for a server that
/// is known to have waited for clients, and for an MPI job, whose start-up counts as such a wait.
double outside_share(const RunSummary& run) {
  const Trace& trace = run.trace;
  Ns active = 0;
  for (const LocationId id : trace.locations.ids()) {
    if (trace.is_rank(id) || trace.process_of(id).accepts_clients) return 0;
    for (const auto& [item, time] : run.profiles[id]) active += time;
  }
  return std::max(1 - ratio(active, trace.duration), 0.0);
}

/// The work of processes that did not exit by themselves, and whose results nobody was seen to wait for. A pool's
/// workers are often killed once they have delivered.
Ns cut_off_time(const RunSummary& run) {
  const Trace& trace = run.trace;
  if (std::ranges::none_of(trace.processes, &trace::Process::was_cut)) return 0;
  std::set<ObjectId> awaited;
  for (const CallTotal& one : run.totals.calls) {
    const Call& call = one.call;
    if (!trace.process_of(one.location).was_cut && call.action == Action::await && call.object &&
        !trace.objects[call.object].location)
      awaited.insert(call.object);
  }
  std::set<trace::ProcessId> delivering;
  for (const CallTotal& one : run.totals.calls) {
    if (one.call.action == Action::notify && awaited.contains(one.call.object))
      delivering.insert(trace.locations[one.location].process);
  }
  std::map<trace::ProcessId, Ns> work;
  for (const LocationId id : trace.locations.ids()) {
    if (trace.process_of(id).was_cut)
      work[trace.locations[id].process] += time_in(run.profiles[id], {Activity::user, Activity::kernel});
  }
  std::erase_if(work, [&](const auto& one) { return delivering.contains(one.first); });
  return total(work);
}

/// The most locations alive at once among those that compute or spin.
int count_active_threads(const RunSummary& run) {
  std::vector<LocationId> active;
  for (const LocationSummary& summary : run.teams.summaries) {
    const trace::Location& location = run.trace.locations[summary.id];
    if (ratio(summary.busy + summary.spin, location.end - location.begin) >= run.settings.working_share ||
        run.trace.is_rank(summary.id))
      active.push_back(summary.id);
  }
  return static_cast<int>(assign_slots(run.trace, active).size());
}

/// The share of the critical path that is idle, or has no function to its name.
double unnamed_share_of_path(const RunSummary& run) {
  const Trace& trace = run.trace;
  Ns named = 0;
  for (const auto& [item, time] : run.critical_path) {
    // Waiting for a core, and measuring, are named by what they are.
    const bool is_named = item.activity == Activity::runnable || item.activity == Activity::measuring || item.stack;
    named += is_named ? time : 0;
  }
  return std::max(1 - ratio(named, trace.duration), 0.0);
}

/// The kernel spends this time before a thread's first record and after its last, so no timeline has it.
Ns inheriting_time(const Trace& trace) {
  Ns time = 0;
  for (const trace::Location& location : trace.locations) {
    const trace::Host& host = trace.hosts[trace.processes[location.process].host];
    if (!location.creator || !host.prices.are_paid || host.prices.samples_by_timer) continue;
    time += host.prices.usage_reading *
            (readings_per_inherited_core * host.cores + (location.is_main ? readings_per_followed_process : 0));
  }
  return time;
}

/// Of the servers' time on a core, how much goes to receiving requests and sending replies. Clients that are the slower
/// side hardly wait, so a server is then known by accepting them and by being busy.
double request_share(const RunSummary& run, const Service& service) {
  const auto serves = [&](LocationId id) {
    return service.serving.empty() ? run.trace.process_of(id).accepts_clients : service.serving.contains(id);
  };
  Ns passing = 0;
  Ns whole = 0;
  for (const LocationId id : run.trace.locations.ids())
    whole += serves(id) ? time_in(run.profiles[id], {Activity::user, Activity::kernel, Activity::fault}) : 0;
  for (const CallTotal& one : run.totals.calls) {
    if (!serves(one.location)) continue;
    whole += one.time.on_core;
    // Calls that were folded across connections, and polls of several, have no one socket.
    const bool is_passing = one.call.object ? run.trace.objects[one.call.object].type == ObjectType::socket
                                            : one.call.action == Action::io || one.call.action == Action::idle;
    passing += is_passing ? one.time.on_core : 0;
  }
  return !service.serving.empty() || is_most_of(whole, run.trace.duration) ? ratio(passing, whole) : 0;
}

/// What measuring took from the threads. An MPI call's own times have room for only a part of its price.
Ns measuring_time(const RunSummary& run) {
  Ns priced = 0;
  for (const CallTotal& one : run.totals.calls)
    priced += one.call.paradigm == Paradigm::mpi ? one.count * run.trace.rests.message_price : 0;
  return run.paid_part_of(std::max(time_in(run.profile, {Activity::measuring}), priced)) + inheriting_time(run.trace);
}

/// CPU time in the program's own functions, and in none of a runtime's that they call.
Ns own_work(const RunSummary& run) {
  const trace::Code& code = run.trace.code;
  Ns time = 0;
  for (const auto& [item, part] : run.profile)
    time += item.activity == Activity::user && item.stack && !code.function(code.function_of(item.stack)).is_runtime
                ? part
                : 0;
  return time;
}

Ns useful_time(const RunSummary& run) {
  Ns useful = 0;
  for (const LocationUse& use : run.core_use.locations)
    useful += use.location && !run.trace.locations[use.location].device ? use.useful : 0;
  return useful;
}

/// The most processes at once that use OpenMP.
double count_openmp_processes(const RunSummary& run) {
  std::map<trace::ProcessId, LocationId> first;
  for (const CallTotal& one : run.totals.calls) {
    if (one.call.paradigm == Paradigm::openmp)
      first.try_emplace(run.trace.locations[one.location].process, one.location);
  }
  const auto locations = first | std::views::values;
  return static_cast<double>(assign_slots(run.trace, {locations.begin(), locations.end()}).size());
}

Measures measure_run(const RunSummary& run, Analysis& analysis) {
  const Trace& trace = run.trace;
  trace::Host host{.cores = 0, .machine_cores = 0};
  for (const trace::Host& one : trace.hosts) {
    host.cores += one.cores;
    host.machine_cores += one.machine_cores;
    host.quota_cores += one.quota_cores;
    host.throttled += one.throttled;
    host.speed_spread = std::max(host.speed_spread, one.speed_spread);
  }
  using enum Activity;
  const Ns cpu = time_in(run.profile, {user, kernel, fault, sync, transfer, spin, measuring});
  Ns call_cpu = 0;
  std::map<StackId, Ns> unknown;
  std::map<LocationId, Ns> unknown_by_location;
  for (const CallTotal& one : run.totals.calls) {
    call_cpu += one.blocks() ? one.time.on_core : 0;
    if (one.call.rest != Rest::unknown) continue;
    unknown[one.call.stack] += one.idle + one.own_time();
    unknown_by_location[one.location] += one.idle + one.own_time();
  }
  Ns blind_cpu = 0;
  Ns in_callbacks = 0;
  Ns unseen = 0;
  Ns lifetimes = 0;
  std::int64_t samples = 0;
  for (const LocationId id : trace.locations.ids()) {
    if (!trace.process_of(id).sees_calls && !trace.process_of(id).is_brief) blind_cpu += run.teams.summaries[id].busy;
    if (trace.locations[id].is_callback) in_callbacks += run.teams.summaries[id].busy;
    if (run.teams.of(id).is_working) unseen += time_in(run.profiles[id], {blocked});
    samples += trace.has_cpu_times ? std::ssize(trace.timelines[id].samples) : 0;
    lifetimes += trace.locations[id].end - trace.locations[id].begin;
  }
  // One rank of many that is in such a call can hold up all the others. Without CPU times, though, any long call whose
  // partner is missing counts, and only their sum says much.
  const double unknown_share = trace.has_cpu_times
                                   ? ratio(value_at(unknown_by_location, heaviest(unknown_by_location)), trace.duration)
                                   : ratio(total(unknown), lifetimes);
  const double cores = run.model->cores();
  analysis.unknown_site = heaviest(unknown);
  const bool is_confined = cores < host.cores;
  const Service service = find_service(run);
  const std::size_t under_way = std::max(assign_slots(trace, notable(service.serving)).size(),
                                         assign_slots(trace, notable(service.asking)).size());
  const bool is_paced =
      std::ranges::any_of(service.clients, [&](TeamId id) { return run.teams.all[id].mostly_sleeps(); });
  return {{"wall", to_seconds(trace.wall)},
          {"span", to_seconds(trace.has_cpu_times ? trace.wall : run.judged_time())},
          {"coverage", trace.wall > trace.duration || trace.has_gaps ? ratio(trace.detailed, trace.wall) : 1},
          {"cores", cores},
          {"machine-cores", host.machine_cores},
          {"quota-cores", host.quota_cores},
          {"throttled", to_seconds(host.throttled)},
          {"unconfined-gain", is_confined ? to_seconds(predict(*run.model, unbind(*run.model, true)).gain) : 0},
          {"locations", static_cast<double>(trace.locations.size())},
          {"ranks", static_cast<double>(
                        std::ranges::count_if(trace.processes, [](auto& process) { return process.rank >= 0; }))},
          {"openmp-processes", count_openmp_processes(run)},
          {"threads", count_active_threads(run)},
          {"samples", static_cast<double>(samples)},
          {"busy-cores",
           trace.has_cpu_times ? ratio(cpu + call_cpu, trace.duration) : ratio(useful_time(run), run.judged_time())},
          {"working-cores", ratio(own_work(run), trace.duration)},
          {"callback-cores", ratio(in_callbacks, trace.duration)},
          {"spin-share", ratio(time_in(run.profile, {Activity::spin}), cpu)},
          {"unseen", to_seconds(run.for_run(unseen))},
          {"blind-share", ratio(blind_cpu, busy_time(run.profile))},
          {"no-core-share", ratio(time_in(run.profile, {Activity::runnable}), cpu)},
          {"cut-off", to_seconds(run.for_run(cut_off_time(run)))},
          {"unsampled", to_seconds(run.for_run(unsampled_time(run)))},
          {"outside-share", trace.has_cpu_times ? outside_share(run) : 0},
          {"unknown-share", unknown_share},
          {"measuring", to_seconds(run.for_run(measuring_time(run)))},
          {"speed-spread", host.speed_spread},
          {"unnamed-path", unnamed_share_of_path(run)},
          {"has-server", std::ranges::any_of(trace.processes, &trace::Process::accepts_clients) ? 1 : 0},
          {"requests-at-once", static_cast<double>(under_way)},
          {"request-share", request_share(run, service)},
          {"is-paced", is_paced ? 1 : 0},
          {"replayed", run.model->share()},
          {"replay-error", run.model->error()},
          {"top-gain", to_seconds(gain_from_top_function(run, analysis))}};
}

}  // namespace

void write_overview(const RunSummary& run, Analysis& analysis) {
  write_tables(run, analysis);
  analysis.efficiency = measure_efficiency(run);
  analysis.core_time = measure_core_time(run);
  analysis.waste = measure_waste(run);
  analysis.stuck = find_stuck(run);
  analysis.pools = find_pools(run);
  analysis.measures = measure_run(run, analysis);
  write_devices(run, analysis);
  for (const Candidate& candidate : analysis.candidates) {
    if (candidate.shape == "spin") analysis.spin_site = candidate.cause;
  }
}

}  // namespace culprit::analysis
