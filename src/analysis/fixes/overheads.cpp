// What if synchronising cost nothing? What if transfers did?

#include "analysis/fixes/proposers.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// The cost is in handing out a loop's chunks if the calls that were only sampled take this many times the timed ones.
constexpr Ns untimed_over_timed = 2;
/// A queue's lock is part of the queue's cost while a hold is this many times shorter than the longest wake-up.
constexpr Ns longest_wake_over_queue_hold = 20;

/// A call that is made this many times less often than the commonest wait does not hand over its items.
constexpr Ns most_waits_per_handoff = 10;

/// A broadcast that wakes fewer threads than this is no worse than a signal.
constexpr std::int64_t least_woken = 2;

/// The time that some calls take for themselves.
struct Overhead : Group {
  std::map<StackId, Ns> counts;
  std::map<StackId, ObjectId> objects_by_stack;
  Ns from = std::numeric_limits<Ns>::max();
  Ns to = 0;

  void add_cost(const CallTotal& one, Ns time) {
    cost += time;
    latecomers[one.location] += time;
    if (one.call.folded) folded += time;
  }
  void add_site(const CallTotal& one, Ns time) {
    const Call& call = one.call;
    symptoms[call.stack] += time;
    if (call.object) objects[objects_by_stack[call.stack] = call.object] += time;
    if (!call.implied || call.paradigm == Paradigm::threads || call.folded) counts[call.stack] += one.count;
    from = std::min(from, call.begin);
    to = std::max(to, call.end);
  }
};

Candidate candidate_for(const char* shape, const Overhead& overhead) {
  Candidate candidate{shape, heaviest(overhead.symptoms), heaviest(overhead.symptoms), heaviest(overhead.objects)};
  candidate.locations = candidate.waiters = notable(overhead.latecomers);
  candidate.from = overhead.from;
  candidate.to = overhead.to;
  return candidate;
}

Profile profile_of(const RunSummary& run, const std::vector<LocationId>& locations) {
  Profile profile;
  for (const LocationId id : locations) add_all(profile, run.profiles[id]);
  return profile;
}

void measure_rounds(const RunSummary& run, const Overhead& overhead, Ns rounds, Candidate& candidate) {
  const auto count = static_cast<double>(run.for_run(std::max<Ns>(rounds, 1)));
  const Ns work = busy_time(profile_of(run, candidate.locations));
  candidate.prediction = predict_within(*run.model, candidate.fix, Bound::time_removed, candidate.lost);
  candidate.measures.merge(Measures{{"count", count},
                                    {"cost-each", to_seconds(candidate.lost) / count},
                                    {"work-each", to_seconds(run.for_run(work)) / count},
                                    {"folded-share", ratio(overhead.folded, overhead.cost)}});
}

/// An event loop waits outside all of the user's code. The user then controls the call that hands it work.
void name_users_call(const RunSummary& run, const Overhead& handoffs, Candidate& candidate) {
  const trace::Code& code = run.trace.code;
  const auto name_call_that = [&](auto is_telling) {
    if (is_telling(candidate.cause)) return true;
    std::map<StackId, Ns> counts;
    for (const CallTotal& one : run.totals.calls) {
      const bool gives =
          one.call.action == Action::notify || symbols::has_role(code.name_of(one.call.stack), symbols::Role::writes);
      if (gives && handoffs.objects.contains(one.call.object) && is_telling(one.call.stack))
        counts[one.call.stack] += one.count;
    }
    if (total(counts) * most_waits_per_handoff <= value_at(handoffs.counts, candidate.symptom)) return false;
    candidate.cause = heaviest(counts);
    return true;
  };
  if (name_call_that([&](StackId stack) { return is_users(code, stack); })) return;
  // A function of a language's own library, such as a stream's, still says what the work is. The user's may be inlined.
  name_call_that([&](StackId stack) { return stack && code.function(run.site_function(stack)).is_managed; });
}

/// OpenMP hands out tasks and a loop's chunks in calls that are only sampled.
void name_openmp_cause(const RunSummary& run, const Overhead& handoffs, const Profile& involved, Ns untimed,
                       Candidate& candidate) {
  const StackId commonest = heaviest(handoffs.counts);
  const ObjectId object = value_at(handoffs.objects_by_stack, commonest);
  if (!object || run.trace.objects[object].kind != ObjectKind::handoff) return;
  candidate.symptom = candidate.cause = commonest;
  candidate.object = object;
  if (run.trace.objects[object].wait == WaitKind::task_wait) {
    // Tasks that are worth their cost reach every thread.
    std::map<trace::ProcessId, std::vector<LocationId>> teams;
    for (const LocationId id : run.teams.of(candidate.locations.front()).members)
      teams[run.trace.locations[id].process].push_back(id);
    for (const auto& [process, members] : teams)
      candidate.fix.emplace_back(Spread{members, static_cast<int>(assign_slots(run.trace, members).size())});
  } else if (untimed > untimed_over_timed * handoffs.cost) {
    Profile sampled = involved;
    std::erase_if(sampled, [&](const auto& entry) {
      return entry.first.activity != Activity::sync || handoffs.symptoms.contains(entry.first.stack);
    });
    candidate.symptom = candidate.cause = heaviest(sampled).stack;
    candidate.measures["schedules"] = 1;
  }
}

/// A broadcast that wakes threads which find nothing to do is the cause, and not their waits.
void name_vain_wakes(const RunSummary& run, Candidate& candidate) {
  std::map<StackId, std::int64_t> broadcasts;
  std::int64_t awaits = 0;
  std::int64_t singles = 0;
  std::int64_t renewed = 0;
  Ns waking = 0;
  std::set<LocationId> wakers;
  std::set<LocationId> woken;
  for (const CallTotal& one : run.totals.calls) {
    if (!candidate.object || one.call.object != candidate.object) continue;
    waking += one.time.on_core;
    if (one.call.action == Action::notify && one.call.wakes_all) {
      broadcasts[one.call.stack] += one.count;
      wakers.insert(one.location);
    } else if (one.call.action == Action::await) {
      awaits += one.count;
      singles += one.call.folded ? 0 : one.count;
      renewed += one.renewed;
      woken.insert(one.location);
    }
  }
  if (!is_most_of(renewed, singles) || total(broadcasts) == 0 || awaits < least_woken * total(broadcasts)) return;
  candidate.cause = heaviest(broadcasts);
  // The replay keeps every vain wait, each behind its broadcast. At least their time on the cores would be spared.
  candidate.fix.emplace_back(
      Reschedule{run.for_run(scaled(waking, ratio(renewed, singles) / run.model->cores())), true});
  candidate.prediction = predict(*run.model, candidate.fix);
  candidate.locations = {wakers.begin(), wakers.end()};
  candidate.waiters = {woken.begin(), woken.end()};
  candidate.measures.merge(
      Measures{{"vain-share", ratio(renewed, singles)}, {"woken-each", ratio(awaits, total(broadcasts))}});
}

}  // namespace

void propose_sync(const RunSummary& run, std::vector<Candidate>& candidates) {
  Overhead handoffs;
  std::set<ObjectId> queue_locks;
  for (const CallTotal& one : run.totals.calls) {
    const Call& call = one.call;
    if (call.paradigm == Paradigm::mpi || call.rest != Rest::usual) continue;
    if (!call.synchronises && (!call.object || call.action > Action::notify || call.moves_data)) continue;
    const bool is_lock = call.action <= Action::release;
    if (is_lock && !run.trace.objects[call.object].guards_queue) continue;
    if (is_lock) queue_locks.insert(call.object);
    handoffs.add_cost(one, one.own_time() + (is_lock ? one.waited : 0));
    if (call.paradigm == Paradigm::openmp) handoffs.latecomers[one.location] += one.sampled_sync;
    if (!is_lock && call.stack) handoffs.add_site(one, one.own_time());
  }
  if (run.is_negligible(total(handoffs.latecomers)) || handoffs.counts.empty()) return;
  std::erase_if(queue_locks, [&](ObjectId lock) {
    const LockTotals& totals = run.totals.locks.at(lock);
    const bool is_long = totals.held > totals.takings * run.settings.longest_wake() / longest_wake_over_queue_hold;
    if (is_long) handoffs.cost -= totals.waited;
    return is_long;
  });
  Candidate candidate = candidate_for("sync", handoffs);
  candidate.fix.emplace_back(free_synchronising());
  free_locks(run, queue_locks, candidate.fix);
  const Profile involved = profile_of(run, candidate.locations);
  const Ns untimed = std::max<Ns>(time_in(involved, {Activity::sync}) - handoffs.cost, 0);
  // Calls that are only sampled enter the kernel too, so they have their share of the time that no sample covers.
  const double untimed_share = ratio(untimed, untimed + time_in(involved, {Activity::user}));
  const std::set<LocationId> callers(candidate.locations.begin(), candidate.locations.end());
  candidate.fix.emplace_back(Scale{{.activities = {Activity::kernel}, .locations = callers}, 1 - untimed_share});
  candidate.lost = run.for_run(handoffs.cost + untimed + scaled(time_in(involved, {Activity::kernel}), untimed_share));
  set_causes(run, excess_of(run.trace.code, involved), candidate);
  candidate.cause = candidate.symptom;
  // Each connection, and each thread that is started, is an object of its own, so together they can outweigh the
  // heaviest.
  if (const ObjectId own = value_at(handoffs.objects_by_stack, candidate.symptom);
      own && (run.trace.objects[own].location || run.trace.objects[own].type == ObjectType::socket))
    candidate.object = own;
  name_users_call(run, handoffs, candidate);
  name_openmp_cause(run, handoffs, involved, untimed, candidate);
  measure_rounds(run, handoffs, handoffs.counts[heaviest(handoffs.counts)], candidate);
  name_vain_wakes(run, candidate);
  candidates.push_back(std::move(candidate));
}

void propose_transfers(const RunSummary& run, std::vector<Candidate>& candidates) {
  for (const Transfer kind : {Transfer::latency, Transfer::volume}) {
    Overhead transfers;
    std::map<StackId, double> bytes;
    for (const CallTotal& one : run.totals.calls) {
      if (one.transfer != kind || one.own_time() == 0) continue;
      transfers.add_cost(one, one.own_time());
      transfers.add_site(one, one.own_time());
      bytes[one.call.stack] += static_cast<double>(one.call.bytes);
    }
    if (run.is_negligible(transfers.cost)) continue;
    Candidate candidate = candidate_for("transfer", transfers);
    candidate.fix.emplace_back(Scale{{.activities = {Activity::transfer}, .transfer = kind}});
    candidate.lost = run.for_run(transfers.cost);
    Profile sites;
    for (const auto& [stack, time] : transfers.symptoms) sites[{Activity::transfer, stack}] = time;
    candidate.breakdown = excess_of(run.trace.code, sites);
    candidate.symptom = candidate.cause = candidate.breakdown.front().stack;
    measure_rounds(run, transfers, total(transfers.counts), candidate);
    const auto calls = static_cast<double>(std::max<Ns>(transfers.counts[candidate.cause], 1));
    candidate.measures.merge(
        Measures{{"small", kind == Transfer::latency ? 1 : 0}, {"bytes-each", bytes[candidate.cause] / calls}});
    candidates.push_back(std::move(candidate));
  }
}

}  // namespace culprit::analysis
