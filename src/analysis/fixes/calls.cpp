// What if an I/O call or a sleep cost nothing?

#include "analysis/fixes/proposers.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// Linux delays an acknowledgement by 40 ms, give or take a tick of its clock.
constexpr std::pair ack_delay{36 * millisecond, 52 * millisecond};
/// A request for a connection that was dropped is sent again after a second. The server's accept began a little later.
constexpr std::pair retry_delay{800 * millisecond, 1100 * millisecond};

/// Members of a team wait for one another's calls if they are blocked in those for this share of their busy time.
constexpr double least_turns_share = 0.25;
/// More calls than this for each flush are the file's own traffic, which fewer flushes would leave.
constexpr std::int64_t most_calls_per_flush = 8;

/// The blocking calls from one function of the user's.
struct BlockingSite : Group {
  std::map<StackId, Ns> stacks;
  std::map<std::string, std::int64_t> counts;  ///< By the name of the call.
  Ns blocked = 0;
  Ns on_sockets = 0;
  Ns polling = 0;
  Ns timed_out = 0;
  Ns flushing = 0;
  Ns for_flushes = 0;  ///< In other functions' calls that are made for each flush.
};

/// A commit writes, and may open and remove, the files that it flushes. Fewer commits spare all of that.
void join_commits(const Trace& trace, std::vector<BlockingSite>& sites) {
  const auto flushes = std::ranges::max_element(sites, {}, &BlockingSite::flushing);
  if (flushes == sites.end() || !is_most_of(flushes->flushing, flushes->cost)) return;
  std::set<std::string> files;
  for (const auto& [id, time] : flushes->objects) {
    if (id && trace.objects[id].is_named) files.insert(trace.objects[id].name);
  }
  for (BlockingSite& site : sites) {
    Ns on_files = 0;
    for (const auto& [id, time] : site.objects) on_files += id && files.contains(trace.objects[id].name) ? time : 0;
    if (&site == &*flushes || !is_most_of(on_files, site.cost) || site.count > most_calls_per_flush * flushes->count ||
        site.cost > flushes->flushing)
      continue;
    flushes->cost += site.cost;
    flushes->for_flushes += site.cost;
    flushes->blocked += site.blocked;
    add_all(flushes->latecomers, site.latecomers);
    add_all(flushes->objects, site.objects);
    add_all(flushes->stacks, site.stacks);
    site = {};
  }
}

std::vector<BlockingSite> find_blocking_sites(const RunSummary& run) {
  std::map<FunctionId, BlockingSite> by_function;
  for (const CallTotal& one : run.totals.calls) {
    const Call& call = one.call;
    const bool is_idle = (call.open_ended || run.trace.locations[one.location].is_helper) && call.action != Action::io;
    const FunctionId function = one.blocks() && !is_idle ? run.site_function(call.stack) : FunctionId();
    if (!function || run.is_working_sleep(one.time.activity, call.stack)) continue;
    BlockingSite& site = by_function[function];
    site.cost += one.own_time();
    site.count += one.count;
    site.counts[run.trace.code.name_of(call.stack)] += one.count;
    site.latecomers[one.location] += one.own_time();
    site.objects[call.action == Action::sleep ? ObjectId() : call.object] += one.own_time();
    site.intervals.emplace_back(call.begin, call.end);
    site.stacks[call.stack] += one.own_time();
    site.blocked += one.time.off_core;
    if (call.object && run.trace.objects[call.object].type == ObjectType::socket) site.on_sockets += one.own_time();
    if (call.object && run.trace.objects[call.object].type == ObjectType::polled) site.polling += one.own_time();
    if (call.failed) site.timed_out += one.own_time();
    if (symbols::has_role(run.trace.code.name_of(call.stack), symbols::Role::flushes_file))
      site.flushing += one.own_time();
  }
  std::vector<BlockingSite> sites;
  sites.reserve(by_function.size());
  for (auto& [function, site] : by_function) sites.push_back(std::move(site));
  join_commits(run.trace, sites);
  return sites;
}

/// When each of the site's calls was.
Intervals list_calls(const Trace& trace, const BlockingSite& site) {
  Intervals intervals;
  for (const auto& [id, time] : site.latecomers) {
    for (const Call& call : trace.timelines[id].calls.all()) {
      if (site.stacks.contains(call.stack)) intervals.emplace_back(call.begin, call.end);
    }
  }
  return intervals;
}

/// The share of the time that is in calls on sockets whose length is within the range.
double share_lasting(const Trace& trace, const BlockingSite& site, std::pair<Ns, Ns> range) {
  Ns time = 0;
  for (const auto& [begin, end] : site.on_sockets > 0 ? list_calls(trace, site) : Intervals())
    time += end - begin >= range.first && end - begin <= range.second ? end - begin : 0;
  return std::min(ratio(time, site.cost), 1.0);
}

Ns time_under_contended_locks(const RunSummary& run, const BlockingSite& site) {
  Ns time = 0;
  for (const auto& [id, lock] : run.totals.locks) {
    for (const auto& [stack, blocking] : lock.blocking)
      time += lock.is_contended && site.stacks.contains(stack) ? blocking : 0;
  }
  return std::min(time, site.cost);
}

/// As the program sleep does.
bool only_sleeps(const RunSummary& run, LocationId id) {
  const trace::Process& process = run.trace.process_of(id);
  return run.trace.locations[id].is_main && run.teams.of(id).mostly_sleeps() && !process.accepts_clients &&
         !process.is_client;
}

/// The waits that the site's calls cause, in all groups.
Group waits_caused(const RunSummary& run, const BlockingSite& site) {
  std::set<FunctionId> functions;
  for (const auto& [stack, time] : site.stacks) functions.insert(run.site_function(stack));
  Group caused;
  for (const auto& [key, group] : run.delay_costs.groups) {
    if (run.is_negligible(group.cost)) continue;
    Ns cost = 0;
    for (const Cause& cause : explain(run.trace, group)) {
      if ((cause.activity == Activity::io || cause.activity == Activity::sleep) &&
          functions.contains(run.site_function(cause.stack)))
        cost += cause.time;
    }
    caused.cost += cost;
    for (const auto& [id, time] : group.waiters) caused.waiters[id] += portion(time, cost, group.cost);
    for (const auto& [stack, time] : group.symptoms) caused.symptoms[stack] += portion(time, cost, group.cost);
  }
  return caused;
}

/// How long the members of a team wait for one another.
Ns waiting_within(const RunSummary& run, TeamId team) {
  Ns time = 0;
  for (const auto& [key, group] : run.delay_costs.groups)
    time += key.late_team == team && key.waiting_team == team ? total(group.waiters) : 0;
  return time;
}

}  // namespace

void propose_calls(const RunSummary& run, std::vector<Candidate>& candidates) {
  std::vector<BlockingSite> sites = find_blocking_sites(run);
  keep_costliest(run, sites);
  for (BlockingSite& site : sites) {
    const StackId cause = heaviest(site.stacks);
    site.count = std::max<std::int64_t>(site.counts[run.trace.code.name_of(cause)], 1);
    const Group caused = waits_caused(run, site);
    if (!run.is_negligible(caused.cost)) {
      site.waiters = caused.waiters;
      site.symptoms = caused.symptoms;
    }
    if (!run.trace.episodes.empty()) site.intervals = list_calls(run.trace, site);
    Candidate candidate = candidate_from(run, "call", site);
    candidate.cause = cause;
    if (!candidate.symptom) candidate.symptom = cause;
    const ObjectId object = heaviest(site.objects);
    candidate.object = is_most_of(site.objects[object], site.cost) ? object : ObjectId();
    candidate.lost = run.for_run(site.cost + caused.cost);
    Scale free_calls{{.parts = {Part::call}}};
    for (const auto& [stack, time] : site.stacks) free_calls.what.stacks.insert(stack);
    candidate.fix.emplace_back(free_calls);
    remove_lag(candidate.fix, candidate.waiters);
    // Threads that take turns at the call have it equally on their paths, so it is not blamed for their waits.
    const LocationId caller = heaviest(site.latecomers);
    Ns freed = std::min(site.blocked, caused.cost);
    if (const Team& team = run.teams.of(caller);
        candidate.locations.size() > 1 && ratio(site.blocked, team.busy) > least_turns_share) {
      remove_lag(candidate.fix, team.members);
      freed = site.cost + std::min(waiting_within(run, run.teams.id_of[caller]), site.cost * (team.slots - 1));
    }
    // Those that wait for a sleeper may only be waiting for it to end.
    if (!run.profile.contains({Activity::sleep, cause}) && site.on_sockets == 0)
      serve_sooner(run, caller, freed, candidate.fix);
    candidate.prediction = predict_within(*run.model, candidate.fix, Bound::time_removed, run.for_run(site.cost));
    candidate.measures.merge(Measures{{"in-calls", to_seconds(run.for_run(site.cost))},
                                      {"for-flushes", to_seconds(run.for_run(site.for_flushes))},
                                      {"caused", to_seconds(run.for_run(caused.cost))},
                                      {"blocking-share", ratio(site.blocked, site.cost)},
                                      {"socket-share", ratio(site.on_sockets, site.cost)},
                                      {"polling-share", ratio(site.polling, site.cost)},
                                      {"timed-out-share", ratio(site.timed_out, site.cost)},
                                      {"ack-delay-share", share_lasting(run.trace, site, ack_delay)},
                                      {"retry-share", share_lasting(run.trace, site, retry_delay)},
                                      {"under-lock-share", ratio(time_under_contended_locks(run, site), site.cost)},
                                      {"serves", run.trace.process_of(caller).accepts_clients ? 1 : 0},
                                      {"is-sleeper", only_sleeps(run, caller) ? 1 : 0},
                                      {"sleeps", run.profile.contains({Activity::sleep, cause}) ? 1 : 0}});
    candidates.push_back(std::move(candidate));
  }
}

}  // namespace culprit::analysis
