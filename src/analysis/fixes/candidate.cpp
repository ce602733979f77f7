#include "analysis/fixes/proposers.hpp"

#include "base/statistics.hpp"
#include "symbols/purpose.hpp"

namespace culprit::analysis {
namespace {

/// A loss is in a phase if more than this share of its time is.
constexpr double phase_share = 0.75;
/// A location with this many times less of a loss than the one with most is not named.
constexpr Ns most_over_notable = 8;
/// A thread that has not started, or has ended, has no stack to show. A real wait's stack is preferred unless that wait
/// is this many times shorter.
constexpr Ns stackless_discount = 10;

/// The shortest of the location's phases that covers most of the intervals.
std::string phase_of(const Trace& trace, LocationId id, const std::vector<std::pair<Ns, Ns>>& intervals) {
  std::map<std::string, std::pair<Ns, Ns>> phases;
  Ns whole = 0;
  for (const auto& [from, to] : intervals) whole += to - from;
  for (const trace::Episode& episode : trace.episodes) {
    if (episode.is_state || (episode.location != id && episode.location != trace.locations[id].creator)) continue;
    auto& [length, covered] = phases[episode.name];
    length += episode.end - episode.begin;
    for (auto at = std::ranges::upper_bound(intervals, episode.begin, {}, &std::pair<Ns, Ns>::second);
         at != intervals.end() && at->first < episode.end; ++at) {
      covered += overlap(at->first, at->second, episode.begin, episode.end);
    }
  }
  std::erase_if(phases, [&](const auto& phase) { return phase.second.second <= scaled(whole, phase_share); });
  return phases.empty() ? ""
                        : std::ranges::min_element(phases, {}, [](const auto& phase) { return phase.second; })->first;
}

/// The standard error of the intervals' mean length, as a share of it. Another run would differ by about that.
double unsteadiness_of(const std::vector<std::pair<Ns, Ns>>& intervals) {
  double sum = 0;
  double squares = 0;
  for (const auto& [from, to] : intervals) {
    sum += to_seconds(to - from);
    squares += std::pow(to_seconds(to - from), 2);
  }
  const auto count = static_cast<double>(intervals.size());
  return count < 2 || sum <= 0 ? 0 : std::sqrt(std::max(squares / (sum * sum) - 1 / count, 0.0));
}

}  // namespace

bool has_beneath(const trace::Code& code, StackId stack, symbols::Role role) {
  for (StackId at = stack; at != code.site(stack); at = code.caller(at)) {
    if (symbols::has_role(code.name_of(at), role)) return true;
  }
  return false;
}

bool is_users(const trace::Code& code, StackId stack) {
  return stack && !code.function(code.function_of(code.site(stack))).is_runtime;
}

bool is_starting(const trace::Code& code, StackId stack) {
  for (; stack; stack = code.caller(stack)) {
    if (symbols::has_role(code.name_of(stack), symbols::Role::starts_program)) return true;
  }
  return false;
}

bool is_in_scheduler(const trace::Code& code, StackId stack) {
  while (stack && !symbols::is_scheduler(code.function(code.function_of(stack)).module)) stack = code.caller(stack);
  return static_cast<bool>(stack);
}

void free_locks(const RunSummary& run, const std::set<ObjectId>& locks, Fix& fix) {
  for (const ObjectId lock : locks) fix.emplace_back(Unlock{lock});
  std::set<LocationId> slowed;
  std::map<LocationId, std::set<FunctionId>> unwrapped;
  for (const CallTotal& one : run.totals.calls) {
    if (one.call.folded && one.call.contended && locks.contains(one.call.object)) slowed.insert(one.location);
    if (locks.contains(one.call.object) && run.trace.objects[one.call.object].evidence == trace::Evidence::inferred)
      unwrapped[one.location].insert(run.site_function(one.call.stack));
  }
  // No call times the waiting and waking that such a lock does, in the library and in the kernel.
  for (const auto& [id, functions] : unwrapped) {
    for (const Activity activity : {Activity::kernel, Activity::sync}) {
      if (activity == Activity::sync && slowed.contains(id)) continue;
      Ns at_lock = 0;
      for (const auto& [item, time] : run.profiles[id])
        at_lock += item.activity == activity && functions.contains(run.site_function(item.stack)) ? time : 0;
      fix.emplace_back(Scale{{.activities = {activity}, .parts = {Part::gap}, .locations = {id}},
                             1 - ratio(at_lock, time_in(run.profiles[id], {activity}))});
    }
  }
  if (!slowed.empty())
    fix.emplace_back(Scale{{.activities = {Activity::sync}, .parts = {Part::gap}, .locations = slowed}});
}

Service find_service(const RunSummary& run) {
  Service service;
  for (const auto& [key, group] : run.delay_costs.groups) {
    const Team& waiting = run.teams.all[key.waiting_team];
    const bool sets_pace = waiting.is_working && waiting.mostly_sleeps();
    if (key.lock || (run.is_negligible(total(group.waiters)) && !sets_pace) ||
        !run.teams.serves(run.trace, key.late_team, key.waiting_team))
      continue;
    service.servers.insert(key.late_team);
    service.clients.insert(key.waiting_team);
    add_all(service.serving, group.latecomers);
    add_all(service.asking, group.waiters);
  }
  return service;
}

void free_clients(const RunSummary& run, const Service& service, LocationId worker, Fix& fix) {
  if (!service.servers.contains(run.teams.id_of[worker])) return;
  for (const TeamId client : service.clients) remove_lag(fix, run.teams.all[client].members);
}

void serve_sooner(const RunSummary& run, LocationId worker, Ns freed, Fix& fix) {
  const Service service = find_service(run);
  if (!service.servers.contains(run.teams.id_of[worker])) return;
  free_clients(run, service, worker, fix);
  Ns cpu = 0;
  for (const trace::Timeline& timeline : run.trace.timelines)
    cpu += timeline.usage.empty() ? 0 : timeline.usage.back().cpu;
  Ns gain = std::min(freed / run.teams.of(worker).slots, room_on_cores(run.trace.duration, cpu, run.model->cores()));
  for (const TeamId client : service.clients) gain = std::min(gain, run.trace.duration - run.teams.all[client].load());
  fix.emplace_back(Reschedule{run.for_run(gain)});
}

std::vector<LocationId> notable(const std::map<LocationId, Ns>& times) {
  const Ns most = value_at(times, heaviest(times));
  std::vector<LocationId> locations;
  for (const auto& [id, time] : times) {
    if (time * most_over_notable >= most) locations.push_back(id);
  }
  return locations;
}

Candidate candidate_from(const RunSummary& run, const char* shape, const Group& group) {
  std::map<StackId, Ns> symptoms = group.symptoms;
  symptoms[StackId()] /= stackless_discount;
  Candidate candidate{shape, heaviest(symptoms), {}, {}, notable(group.latecomers), notable(group.waiters)};
  if (candidate.symptom) candidate.object = heaviest(group.objects);
  const auto intervals = unite(group.intervals);
  candidate.from = intervals.empty() ? 0 : intervals.front().first;
  candidate.to = intervals.empty() ? run.trace.duration : intervals.back().second;
  if (!group.latecomers.empty()) candidate.phase = phase_of(run.trace, heaviest(group.latecomers), intervals);
  candidate.late_path = resolve(run.trace, group.late);
  candidate.early_path = resolve(run.trace, group.early);
  candidate.lost = run.for_run(group.cost);
  candidate.measures = {{"waited", to_seconds(run.for_run(total(group.waiters)))},
                        {"count", static_cast<double>(run.for_run(group.count))},
                        {"folded-share", ratio(group.folded, total(group.waiters))},
                        {"unsteadiness", unsteadiness_of(intervals)}};
  return candidate;
}

void set_causes(const RunSummary& run, const std::vector<Cause>& causes, Candidate& candidate) {
  std::map<Activity, Ns> activities;
  for (const Cause& cause : causes) {
    const bool is_work = cause.activity == Activity::kernel || run.is_working_sleep(cause.activity, cause.stack);
    activities[is_work ? Activity::user : cause.activity] += cause.time;
    if (cause.stack && is_busy(cause.activity) && cause.time > 0) candidate.breakdown.push_back(cause);
  }
  candidate.breakdown = join_nameless(run.trace.code, candidate.breakdown);
  // Kernel time with no place is the sum of many unknown sites, so it is the cause only if it outweighs all the known
  // ones together.
  Ns whole = 0;
  for (const Cause& cause : candidate.breakdown) whole += cause.time;
  const auto first = std::ranges::find_if(candidate.breakdown, [&](const Cause& cause) {
    return cause.stack != run.trace.kernel || is_most_of(cause.time, whole);
  });
  if (first != candidate.breakdown.end()) candidate.cause = first->stack;
  const Ns all = total(activities);
  candidate.measures["work-share"] = ratio(activities[Activity::user], all);
  candidate.measures["blocking-share"] = ratio(activities[Activity::io] + activities[Activity::sleep], all);
  candidate.measures["fault-share"] = ratio(activities[Activity::fault], all);
  candidate.measures["no-core-share"] = ratio(activities[Activity::runnable], all);
}

}  // namespace culprit::analysis
