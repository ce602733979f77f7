#include "analysis/accounting/cores.hpp"

#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

constexpr Ns bins_in_period = 8;
/// Work takes a few sleeps for each input, and polling takes many.
constexpr std::int64_t most_sleeps_per_wakeup = 8;

/// Equal bins, of which those at the ends of the trace's focus are cut in two.
std::vector<Ns> bounds_of_bins(const Trace& trace) {
  constexpr Ns count = LocationUse::periods * bins_in_period;
  std::set<Ns> bounds{std::min(trace.focus_begin, trace.duration), std::clamp<Ns>(trace.focus_end, 0, trace.duration)};
  for (Ns i = 0; i <= count; ++i) bounds.insert(portion(trace.duration, i, count));
  return {bounds.begin(), bounds.end()};
}

/// What decides how a lane's time is counted.
struct LaneRole {
  bool is_working = false;
  bool works_asleep = false;
  bool serves_outside = false;
};

/// Then no request can come while it idles, and what it waits for is a timer of its own.
bool is_own_client(const Trace& trace, const trace::Process& process) {
  return process.is_client && std::ranges::count_if(trace.processes, &trace::Process::is_client) == 1 &&
         std::ranges::count_if(trace.processes, &trace::Process::accepts_clients) == 1;
}

/// Where connections are not linked, a server's idle time is known to be the outside world's only if none of its
/// clients can be in the trace.
bool serves_outside(const Trace& trace, const Teams& teams) {
  return std::ranges::any_of(trace.processes, &trace::Process::accepts_clients) &&
         std::ranges::none_of(trace.locations.ids(),
                              [&](LocationId id) { return trace.process_of(id).is_client && teams.works(trace, id); });
}

/// Then sleep stands for work throughout, as in a simulation.
bool does_little_but_sleep(const Teams& teams) {
  Ns sleep = 0;
  Ns busy = 0;
  for (const Team& team : teams.all) {
    sleep += team.is_working ? team.sleep : 0;
    busy += team.is_working ? team.busy : 0;
  }
  return sleep > scaled(busy, Team::sleepers_share);
}

std::int64_t count_sleeps(const Lane& lane) {
  std::int64_t sleeps = 0;
  for (std::size_t i = 0; i < lane.rows.size(); ++i) sleeps += lane.calls.shape(i).action == Action::sleep ? 1 : 0;
  return sleeps;
}

/// Then its sleeps are no polling. A poller hands results on, but seldom waits for its input or at a barrier.
bool is_woken_for_input(const Settings& settings, const Trace& trace, const Lane& lane) {
  const auto is_ended_by_peer = [](const Wait& wait) { return wait.peer && wait.kind != WaitKind::lock; };
  const auto is_at_barrier = [&](const Dependency& one) { return trace.objects[one.object].wait == WaitKind::barrier; };
  const auto wakeups =
      std::ranges::count_if(lane.waits, is_ended_by_peer) + std::ranges::count_if(lane.dependencies, is_at_barrier);
  return static_cast<double>(wakeups) >= settings.queue_handoffs &&
         count_sleeps(lane) <= wakeups * most_sleeps_per_wakeup;
}

/// Nor are these, since a poller lets go of its lock before it sleeps, so that work can come.
bool sleeps_under_lock(const Lane& lane) {
  std::set<std::size_t> inside;
  for (const Hold& hold : lane.holds) {
    for (std::size_t i = hold.acquire_call; i < hold.release_call; ++i) {
      if (lane.calls.shape(i).action == Action::sleep) inside.insert(i);
    }
  }
  return is_most_of(std::ssize(inside), count_sleeps(lane));
}

void add_segment(const Trace& trace, const Teams& teams, const LaneRole& role, const Segment& segment, Bin& bin) {
  const auto activity = static_cast<std::size_t>(segment.activity);
  const bool waits = is_waiting(segment.activity);
  if (segment.on_core) bin.on_core[activity] += segment.time;
  const bool polls = segment.on_core && waits && (segment.call->paradigm != Paradigm::threads || segment.call->spins);
  if (polls) bin.polling += segment.time;
  if (!role.is_working || (segment.on_core && !polls)) return;
  Ns* sum = &bin.off_core[activity];
  if (segment.activity == Activity::sleep && role.works_asleep &&
      teams.working_sleeps.contains(trace.code.function_of(trace.code.site(segment.stack))))
    sum = &bin.working_sleep;
  const auto is_on = [&](ObjectType type) {
    return segment.call->object && trace.objects[segment.call->object].type == type;
  };
  if (segment.activity == Activity::idle && segment.call->paradigm != Paradigm::mpi &&
      (segment.call->action == Action::idle ? role.serves_outside || is_on(ObjectType::terminal)
                                            : role.serves_outside && is_on(ObjectType::socket)))
    sum = &bin.outside;
  *sum += segment.time;
}

/// Moves the idle waits that another location ended from `idle` to `coordinating`.
void add_coordinating(const Lane& lane, Ns from, Ns to, Bin& bin) {
  for (std::size_t i = lane.wait_after(from); i < lane.waits.size() && lane.waits[i].begin < to; ++i) {
    const Wait& wait = lane.waits[i];
    const Ns time =
        wait.is_idle && wait.peer && wait.kind != WaitKind::idle && lane.calls.shape(wait.call).action != Action::idle
            ? overlap(wait.begin, wait.until, from, to)
            : 0;
    bin.coordinating += time;
    bin.off_core[static_cast<std::size_t>(Activity::idle)] -= time;
  }
}

LocationUse add_lane(const Trace& trace, const Teams& teams, const Lane& lane, const LaneRole& role,
                     const std::vector<Ns>& bounds, std::vector<Bin>& bins) {
  LocationUse use{lane.id};
  const auto after = std::ranges::upper_bound(bounds, lane.location.begin) - bounds.begin();
  for (std::size_t i = std::max<std::ptrdiff_t>(after, 1) - 1; i < bins.size() && bounds[i] < lane.location.end; ++i) {
    Ns busy = 0;
    Ns useful = 0;
    Ns in_mpi = 0;
    Ns idle = 0;
    for_each_segment(lane, bounds[i], bounds[i + 1], [&](const Segment& segment) {
      const bool is_in_mpi = segment.call != nullptr && segment.call->paradigm == Paradigm::mpi;
      busy += is_busy(segment.activity) ? segment.time : 0;
      useful += is_busy(segment.activity) && !is_in_mpi ? segment.time : 0;
      in_mpi += is_in_mpi ? segment.time : 0;
      idle += segment.activity == Activity::idle ? segment.time : 0;
      add_segment(trace, teams, role, segment, bins[i]);
    });
    if (role.is_working && idle > 0) add_coordinating(lane, bounds[i], bounds[i + 1], bins[i]);
    use.busy[portion(LocationUse::periods, (bounds[i] + bounds[i + 1]) / 2, trace.duration)] += busy;
    if (!bins[i].is_in_focus) continue;
    use.useful += useful;
    use.outside_mpi += overlap(lane.location.begin, lane.location.end, bounds[i], bounds[i + 1]) - in_mpi;
  }
  return use;
}

}  // namespace

Bin& Bin::operator+=(const Bin& other) {
  std::ranges::transform(on_core, other.on_core, on_core.begin(), std::plus());
  std::ranges::transform(off_core, other.off_core, off_core.begin(), std::plus());
  working_sleep += other.working_sleep;
  coordinating += other.coordinating;
  outside += other.outside;
  polling += other.polling;
  return *this;
}

CoreUse gather_core_use(Partition& partition, const Teams& teams) {
  const Trace& trace = partition.trace;
  const std::vector<Ns> bounds = bounds_of_bins(trace);
  CoreUse use{Table<LocationId, LocationUse>(trace.locations.size())};
  for (std::size_t i = 1; i < bounds.size(); ++i)
    use.bins.push_back({bounds[i] - bounds[i - 1], bounds[i - 1] >= trace.focus_begin && bounds[i] <= trace.focus_end});
  std::vector<Bin> own = use.bins;
  auto locations =
      feed_to<LocationUse>(partition.exchange, [&](const LocationUse& one) { use.locations[one.location] = one; });
  const bool all_sleep = does_little_but_sleep(teams);
  const bool is_server = serves_outside(trace, teams);
  const bool sees_clients = std::ranges::any_of(trace.objects, [](const trace::Object& object) {
    return object.type == ObjectType::socket && object.kind == ObjectKind::condition;
  });
  for (const Lane& lane : partition.lanes) {
    const bool never_polls = teams.summaries[lane.id].sleep > 0 &&
                             (is_woken_for_input(partition.settings, trace, lane) || sleeps_under_lock(lane));
    const trace::Process& process = trace.process_of(lane.id);
    const LaneRole role{
        .is_working = teams.works(trace, lane.id),
        .works_asleep = all_sleep || never_polls,
        .serves_outside = is_server || (sees_clients && process.accepts_clients && !is_own_client(trace, process))};
    locations.send(0, add_lane(trace, teams, lane, role, bounds, own));
  }
  locations.finish();

  Mail<Bin> mail(partition.exchange);
  for (const Bin& bin : own) mail.send_to_first(bin);
  for (std::size_t next = 0; const Bin& part : mail.deliver()) use.bins[next++ % use.bins.size()] += part;
  return use;
}

}  // namespace culprit::analysis
