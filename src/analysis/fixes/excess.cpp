// What if excess work were spread over the team?

#include <numeric>

#include "analysis/fixes/proposers.hpp"
#include "base/sort.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A group is the start of a chain if its cost is more than this multiple of the waiting that it causes directly.
constexpr double least_chain_cost = 1.25;
/// Ranks that run a function on next to no data still have a share in it, unless that is this many times less than what
/// counts as none for threads.
constexpr double threads_over_ranks_no_share = 8;
/// Ranks stand out if their time in a function, over the whole run, differs by one part in this many of the waiting for
/// it.
constexpr Ns waiting_over_difference = 3;
/// Spreading takes the waiting out of at least two slots, so it saves at most half of the waiting that the work caused.
/// This leaves room for the noise in that figure.
constexpr double most_gain_per_waiting = 0.75;
/// An excess is followed through this many parts of its time. Each must hold a few steps to be measured at all.
constexpr Ns steadiness_parts = 8;
/// An excess stays with one location if that has this share of the lateness.
constexpr double least_fixed_share = 0.8;

bool starts_chain(const Group& group) { return group.cost > scaled(group.direct, least_chain_cost); }

/// How much the waiters did in the same stretches, as a share of what the latecomers did.
double early_share(const Trace& trace, const Group& group) {
  // Down a chain, most waits are between two that did the same work. Those would drown out the few that start it.
  if (starts_chain(group)) return ratio(group.matched, group.cost);
  return ratio(busy_time(resolve(trace, group.early)), busy_time(resolve(trace, group.late)));
}

/// Whether one thread is at work for most of the run, and a second next to never.
bool work_never_overlaps(const RunSummary& run) {
  Ns first = 0;
  Ns others = 0;
  for (const Bin& bin : run.core_use.bins) {
    const Ns work = bin.on_core[static_cast<std::size_t>(Activity::user)] +
                    bin.off_core[static_cast<std::size_t>(Activity::runnable)];
    first += std::min(work, bin.length);
    others += std::max<Ns>(work - bin.length, 0);
  }
  return is_most_of(first, run.trace.duration) && ratio(others, first) < run.settings.no_share;
}

/// Judged instance by instance, since a barrier that is passed by spinning is unseen and joins two stretches into one.
/// Ranks that run the same function on next to no data have a share, however small. So do threads whose waits are
/// inferred, since the edges of those are too rough to show a small one.
bool works_alone(const RunSummary& run, const Group& group, StackId cause, bool across_ranks) {
  // No call marks the end of a scheduler's parallel loop, so the stretch before a worker's sleep includes that loop.
  const trace::Code& code = run.trace.code;
  if (cause && is_in_scheduler(code, heaviest(group.symptoms)) && !is_in_scheduler(code, cause)) return true;
  const FunctionId function = run.site_function(cause);
  const auto time_in_function = [&](const Tally& tally) {
    Ns sum = 0;
    for (const auto& [item, time] : resolve(run.trace, tally))
      sum += is_busy(item.activity) && run.site_function(item.stack) == function ? time : 0;
    return sum;
  };
  const LocationId late = heaviest(group.latecomers);
  const LocationId waiter = heaviest(group.waiters);
  const auto time_over_run = [&](LocationId id) {
    Ns sum = 0;
    for (const auto& [item, time] : run.profiles[id])
      sum += is_busy(item.activity) && run.site_function(item.stack) == function ? time : 0;
    return sum;
  };
  // A pool's worker that has run out of tasks had its share before it began to wait.
  if (late && waiter && !across_ranks && !run.trace.locations[late].runs_openmp && run.teams.same(late, waiter) &&
      run.trace.locations[late].creator == run.trace.locations[waiter].creator &&
      ratio(group.count, std::ssize(group.waiters)) < run.settings.queue_handoffs &&
      ratio(time_over_run(waiter), time_over_run(late)) > run.settings.no_share)
    return false;
  // Where a pool's workers get one job in turn, each instance compares two jobs, and says nothing of who had a share.
  if (!across_ranks && starts_chain(group) && notable(group.latecomers).size() > 1 && work_never_overlaps(run))
    return true;
  const ObjectId object = heaviest(group.objects);
  const bool is_inferred = object && run.trace.objects[object].evidence == trace::Evidence::inferred;
  return is_most_of(group.alone, group.direct) &&
         ((!across_ranks && !is_inferred) || ratio(time_in_function(group.early), time_in_function(group.late)) <
                                                 run.settings.no_share / threads_over_ranks_no_share);
}

struct Excess : Group {
  bool across_ranks = false;
  bool alone_at_it = false;
  StackId cause;
};

/// The location that is nearly always the late one, or none.
LocationId fixed_latecomer(const Group& group) {
  const LocationId late = heaviest(group.latecomers);
  return ratio(value_at(group.latecomers, late), total(group.latecomers)) > least_fixed_share ? late : LocationId();
}

/// A rank that has more of the data has more of every loop. And a share that is now small and now none is one share.
bool have_one_fix(const RunSummary& run, const Excess& larger, const Excess& smaller) {
  const LocationId late = fixed_latecomer(larger);
  if (!late || late != fixed_latecomer(smaller) || larger.across_ranks != smaller.across_ranks || !larger.cause)
    return false;
  if (larger.alone_at_it == smaller.alone_at_it) return larger.across_ranks && !larger.alone_at_it;
  if (run.is_negligible(smaller.cost)) return false;
  const auto is_on_its_line = [&](StackId stack) {
    return run.trace.code.line_of(stack) == run.trace.code.line_of(smaller.cause);
  };
  // A rank's share may be too small for its main loop to get a sample, and still show in another loop of the stretch.
  if (larger.across_ranks && larger.alone_at_it)
    return std::ranges::any_of(explain(run.trace, larger), is_on_its_line, &Cause::stack);
  return is_on_its_line(larger.cause);
}

/// Functions in excess between the same synchronisations are one fix, and so is one function in excess in several
/// places.
std::vector<Excess> group_by_fix(const RunSummary& run) {
  std::map<std::tuple<StackId, TeamId, bool>, Group> by_place;
  for (const auto& [key, group] : run.delay_costs.groups) {
    const Team& waiting = run.teams.all[key.waiting_team];
    const bool could_help = waiting.is_working || waiting.slots > 1;
    if (!key.lock && could_help && !is_between_stages(run, key) &&
        !run.teams.serves(run.trace, key.late_team, key.waiting_team))
      by_place[{key.stack, key.late_team, key.across_ranks}].merge(group);
  }
  std::map<std::tuple<FunctionId, TeamId, bool, bool>, Excess> by_function;
  for (const auto& [place, group] : by_place) {
    const auto& [stack, team, across_ranks] = place;
    Candidate probe;
    set_causes(run, explain(run.trace, group), probe);
    const FunctionId function = run.site_function(probe.cause);
    const bool is_alone = works_alone(run, group, probe.cause, across_ranks);
    Excess& excess = by_function[{function, team, across_ranks, is_alone}];
    if (group.cost >= excess.cost) excess.cause = probe.cause;
    excess.merge(group);
    std::tie(excess.across_ranks, excess.alone_at_it) = std::tie(across_ranks, is_alone);
  }
  std::vector<Excess> groups;
  groups.reserve(by_function.size());
  for (auto& [key, group] : by_function) groups.push_back(std::move(group));
  rank_by(groups, &Group::cost);
  std::vector<Excess> fixes;
  for (Excess& group : groups) {
    const auto same = std::ranges::find_if(fixes, [&](const Excess& fix) { return have_one_fix(run, fix, group); });
    if (same == fixes.end()) {
      fixes.push_back(std::move(group));
      continue;
    }
    same->alone_at_it &= group.alone_at_it;
    same->merge(group);
  }
  return fixes;
}

/// How alike two profiles are in shape, from 0 to 1. Nothing samples the kernel, so its time may be anything's.
double likeness(const RunSummary& run, const std::vector<Cause>& excess, const Profile& whole) {
  std::map<FunctionId, Ns> own;
  std::map<FunctionId, Ns> all;
  for (const Cause& cause : excess) own[run.site_function(cause.stack)] += cause.time;
  for (const auto& [item, time] : whole) {
    if (is_busy(item.activity)) all[run.site_function(item.stack)] += time;
  }
  double common = 0;
  for (const auto& [function, time] : own) {
    const bool is_kernel = run.trace.kernel && function == run.site_function(run.trace.kernel);
    common += std::min(ratio(time, total(own)), is_kernel ? 1 : ratio(all[function], total(all)));
  }
  return common;
}

/// How much less the team's light members did than its heavy ones, as a share, in each of some equal parts of the time
/// that the excess spans. Smallest first. A core's speed drifts from part to part, and an excess of work does not.
std::vector<double> excess_by_period(const RunSummary& run, const std::vector<LocationId>& members, Ns from, Ns to) {
  constexpr Ns periods = LocationUse::periods;
  const Ns first = portion(periods, from + run.trace.duration / periods / 2, run.trace.duration);
  const Ns last = std::min(portion(periods, to + run.trace.duration / periods / 2, run.trace.duration), periods);
  const auto busy_in = [&](LocationId id, Ns begin, Ns end) {
    const auto& busy = run.core_use.locations[id].busy;
    return std::accumulate(busy.begin() + begin, busy.begin() + end, Ns{0});
  };
  if (last - first < steadiness_parts) return {};
  std::vector<Ns> totals;
  totals.reserve(members.size());
  for (const LocationId id : members) totals.push_back(busy_in(id, first, last));
  const auto [least, most] = std::ranges::minmax(totals);
  std::vector<double> excesses;
  for (Ns part = 0; part < steadiness_parts; ++part) {
    const auto bound = [&](Ns number) { return first + (last - first) * number / steadiness_parts; };
    std::array<Ns, 2> sums{};
    std::array<Ns, 2> counts{};
    for (std::size_t i = 0; i < members.size(); ++i) {
      const std::size_t is_heavy = is_most_of(totals[i] - least, most - least) ? 1 : 0;
      sums[is_heavy] += busy_in(members[i], bound(part), bound(part + 1));
      ++counts[is_heavy];
    }
    excesses.push_back(sums[1] > 0 ? 1 - ratio(sums[0] * counts[1], sums[1] * counts[0]) : 0);
  }
  std::ranges::sort(excesses);
  return excesses;
}

Spread spread_for(const RunSummary& run, const Group& group, bool waiters_have_share) {
  const TeamId late = run.teams.id_of[heaviest(group.latecomers)];
  std::set<TeamId> teams{late};
  for (const LocationId id : notable(group.waiters)) teams.insert(run.teams.id_of[id]);
  Spread spread{.slots = 0, .when = unite(group.intervals)};
  for (const TeamId id : teams) {
    const Team& team = run.teams.all[id];
    spread.among.insert(spread.among.end(), team.members.begin(), team.members.end());
    // A lone coordinator hands its section to the team; it does not join it.
    spread.slots = waiters_have_share ? spread.slots + team.slots : std::max(spread.slots, team.slots);
  }
  return spread;
}

/// In a job, threads share work inside their rank, and ranks share it thread by thread.
std::vector<Spread> spreads_for(const RunSummary& run, const Excess& group) {
  const Trace& trace = run.trace;
  const Spread whole = spread_for(run, group, !group.alone_at_it);
  const LocationId late = heaviest(group.latecomers);
  if (trace.process_of(late).rank < 0) return {whole};
  std::map<std::size_t, std::map<TeamId, std::vector<LocationId>>> circles;
  const auto circle_of = [&](LocationId id) -> std::size_t {
    return group.across_ranks ? trace.locations[id].number : trace.locations[id].process.index;
  };
  for (const LocationId id : whole.among) circles[circle_of(id)][run.teams.id_of[id]].push_back(id);
  std::vector<Spread> spreads;
  for (const auto& [circle, teams] : circles) {
    Spread spread{.slots = 0, .when = whole.when};
    for (const auto& [team, members] : teams) {
      const int slots = static_cast<int>(assign_slots(trace, members).size());
      spread.among.insert(spread.among.end(), members.begin(), members.end());
      spread.slots = group.alone_at_it ? std::max(spread.slots, slots) : spread.slots + slots;
    }
    spreads.insert(circle == circle_of(late) ? spreads.begin() : spreads.end(), std::move(spread));
  }
  return spreads;
}

/// Of several ranks with the same excess only one is the last to arrive, but the others need the same fix.
/// False if no ranks stand out over the whole run.
bool name_heavy_ranks(const RunSummary& run, const Group& group, Candidate& candidate) {
  const Trace& trace = run.trace;
  const LocationId late = heaviest(group.latecomers);
  std::map<trace::ProcessId, LocationId> mains;
  std::map<trace::ProcessId, Ns> times;
  for (const LocationId id : trace.locations.ids()) {
    if (trace.process_of(id).rank < 0 || trace.process_of(id).job != trace.process_of(late).job) continue;
    if (trace.is_rank(id)) mains[trace.locations[id].process] = id;
    Ns& sum = times[trace.locations[id].process];
    for (const auto& [item, time] : run.profiles[id])
      sum += is_busy(item.activity) && run.site_function(item.stack) == run.site_function(candidate.cause) ? time : 0;
  }
  const Ns most = times[trace.locations[late].process];
  const Ns least = ranked(times).back().second;
  if ((most - least) * waiting_over_difference <
      value_at(group.waiters, heaviest(group.waiters)) * ratio(candidate.breakdown.front().time, group.cost))
    return false;
  candidate.locations.clear();
  for (const auto& [process, main] : mains) {
    if (is_most_of(times[process] - least, most - least)) candidate.locations.push_back(main);
  }
  if (candidate.locations.empty()) candidate.locations = {late};
  std::ranges::sort(candidate.locations);
  std::vector<LocationId> others;
  std::ranges::set_difference(candidate.waiters, candidate.locations, std::back_inserter(others));
  if (!others.empty()) candidate.waiters = others;
  return true;
}

/// Whether the group's waits are mostly ended by a latecomer that wakes one waiter, as a lock's are. A barrier wakes
/// all, and a pool is woken by another thread.
bool wakes_one(const RunSummary& run, const Group& group) {
  std::int64_t all = 0;
  std::int64_t signals = 0;
  for (const CallTotal& one : run.totals.calls) {
    if (one.call.action != Action::notify || !group.objects.contains(one.call.object)) continue;
    all += one.count;
    signals += !one.call.wakes_all && group.latecomers.contains(one.location) ? one.count : 0;
  }
  return is_most_of(signals, all);
}

}  // namespace

void propose_excesses(const RunSummary& run, std::vector<Candidate>& candidates) {
  std::vector<Excess> groups = group_by_fix(run);
  keep_costliest(run, groups);
  const Service service = find_service(run);
  for (const Excess& group : groups) {
    Candidate candidate = candidate_from(run, "excess", group);
    const std::vector<Cause> causes = explain(run.trace, group);
    set_causes(run, causes, candidate);

    const std::vector<Spread> spreads = spreads_for(run, group);
    const Spread& spread = spreads.front();
    if (spread.slots < 2) continue;
    candidate.fix.assign(spreads.begin(), spreads.end());
    free_clients(run, service, heaviest(group.latecomers), candidate.fix);
    const bool stands_out = group.across_ranks && candidate.cause && name_heavy_ranks(run, group, candidate);
    // A lone latecomer may wait now and then too, but it does not wait for itself.
    if (candidate.locations.size() == 1 && candidate.waiters.size() > 1)
      std::erase(candidate.waiters, candidate.locations.front());

    Ns by_work = 0;
    for (const Cause& cause : causes) by_work += is_busy(cause.activity) ? cause.time : 0;
    candidate.prediction = predict_within(*run.model, candidate.fix, Bound::waiting_caused,
                                          scaled(run.for_run(by_work), most_gain_per_waiting));
    candidate.measures.merge(Measures{
        {"seats", spread.slots},
        {"late-seats", run.teams.of(heaviest(group.latecomers)).slots},
        {"early-share", early_share(run.trace, group)},
        {"asks", service.clients.contains(run.teams.id_of[heaviest(group.latecomers)]) ? 1 : 0},
        {"wakes-one", wakes_one(run, group) ? 1 : 0},
        {"alone", group.alone_at_it ? 1 : 0},
        {"across-ranks", group.across_ranks ? 1 : 0},
        {"top-location-share", stands_out ? 1 : ratio(group.latecomers.at(heaviest(group.latecomers)), group.cost)},
        {"likeness", likeness(run, candidate.breakdown, resolve(run.trace, group.late))}});
    // The smallest part is left out, since it may hold the run's start.
    if (const auto excesses = excess_by_period(run, spread.among, candidate.from, candidate.to); !excesses.empty())
      candidate.measures.merge(Measures{{"usual-excess", median(excesses)}, {"least-excess", excesses[1]}});
    candidates.push_back(std::move(candidate));
  }
}

}  // namespace culprit::analysis
