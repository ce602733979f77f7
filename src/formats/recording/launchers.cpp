// Work that is handed to a daemon, as srun hands its tasks to slurmd, runs in processes that nothing in the recording
// has started. The process that waited for them stands in for their parent, so that the run's time depends on theirs.

#include <set>

#include "base/sort.hpp"
#include "formats/recording/import.hpp"
#include "record/job.hpp"

namespace culprit::formats {
namespace {

using trace::Action;
using trace::Call;
using trace::LocationId;
using trace::ProcessId;
using trace::Trace;

/// A process that uses less of a core than this only waits.
constexpr double most_waiting_load = 0.1;
/// The cost of starting up and of passing a request on, which is all that a client does.
constexpr Ns client_cpu = 100 * millisecond;
/// A job launcher that takes less of the run than this can hide no loss worth reporting.
constexpr double least_launcher_share = 0.04;

Ns most_cpu_to_wait(Ns time) { return client_cpu + scaled(time, most_waiting_load); }

Ns cpu_until(const trace::Timeline& timeline, Ns time) {
  const auto after = std::ranges::upper_bound(timeline.usage, time, {}, &trace::Usage::time);
  if (after == timeline.usage.begin()) return 0;
  const trace::Usage& before = *std::prev(after);
  if (after == timeline.usage.end()) return before.cpu;
  return before.cpu + portion(after->cpu - before.cpu, time - before.time, after->time - before.time);
}

/// Each location's CPU time in an interval, with that of all that it has started.
Table<LocationId, Ns> cpu_of_families(const Trace& trace, const std::set<LocationId>& tasks, Ns from, Ns to) {
  Table<LocationId, Ns> sums(trace.locations.size());
  // A creator comes before what it has started.
  for (std::size_t index = trace.locations.size(); index-- > 0;) {
    const LocationId id(index);
    sums[id] += cpu_until(trace.timelines[id], to) - cpu_until(trace.timelines[id], from);
    if (const LocationId creator = trace.locations[id].creator; creator && !tasks.contains(id))
      sums[creator] += sums[id];
  }
  return sums;
}

/// Of the processes that only waited throughout the task's life, the one that ended soonest after it.
LocationId find_client(const Import& import, const std::set<LocationId>& tasks, LocationId task) {
  const Trace& trace = import.trace;
  const trace::Location& handed = trace.locations[task];
  const Table<LocationId, Ns> cpu = cpu_of_families(trace, tasks, handed.begin, handed.end);
  const Ns most_cpu = most_cpu_to_wait(handed.end - handed.begin);
  const auto order = [&](LocationId id) {
    return std::pair(!record::is_job_launcher(trace.process_of(id).name), trace.locations[id].end);
  };
  LocationId client;
  for (LocationId id(0); id < task; ++id.index) {
    const trace::Location& location = trace.locations[id];
    // The end of a task that was killed is not seen, and is then that of the recording.
    const bool outlasts = location.end >= handed.end || (handed.cut && location.end > handed.begin && !trace.complete);
    if (!location.is_main || tasks.contains(id) || !outlasts || cpu[id] > most_cpu) continue;
    if (!client || order(id) <= order(client)) client = id;
  }
  // srun forks a copy of itself to clean up after it.
  while (client && trace.locations[client].creator && !import.threads.lives[client].has_own_program &&
         trace.locations[trace.locations[client].creator].is_main && cpu[trace.locations[client].creator] <= most_cpu)
    client = trace.locations[client].creator;
  return client;
}

}  // namespace

bool only_waits(const Trace& trace, LocationId id) {
  const trace::Location& location = trace.locations[id];
  return cpu_until(trace.timelines[id], location.end) <= most_cpu_to_wait(location.end - location.begin);
}

void adopt_tasks(Import& import) {
  Trace& trace = import.trace;
  if (import.run.parts > 1 || import.manifest.is_attached) return;
  std::set<LocationId> tasks;
  for (const LocationId id : trace.locations.ids()) {
    const trace::Location& location = trace.locations[id];
    if (id.index > 0 && location.is_main && !location.creator) tasks.insert(id);
  }
  std::set<ProcessId> clients;
  for (const LocationId task : tasks) {
    const LocationId client = find_client(import, tasks, task);
    if (!client) continue;
    trace.locations[task].creator = client;
    import.tasks_of_clients[client].push_back(task);
    clients.insert(trace.locations[client].process);
  }
  // The threads and forked copies that only wait beside a client would otherwise set the length of the run.
  for (const LocationId id : trace.locations.ids()) {
    const trace::Location& location = trace.locations[id];
    Threads::Life& life = import.threads.lives[id];
    if (!location.creator || life.has_own_program || import.tasks_of_clients.contains(id)) continue;
    const Ns cpu = cpu_until(trace.timelines[id], location.end);
    if (clients.contains(trace.locations[location.creator].process) &&
        ratio(cpu, location.end - location.begin) < most_waiting_load)
      life.is_helper = true;
  }
}

void await_tasks(const Import& import, const std::function<trace::ObjectId(LocationId)>& end_of, CallLists& lists) {
  const Trace& trace = import.trace;
  for (auto [client, tasks] : import.tasks_of_clients) {
    std::vector<Call>& calls = lists[client];
    sort_by(tasks, [&](LocationId id) { return trace.locations[id].end; });
    Ns awaited_until = 0;
    for (const LocationId task : tasks) {
      const Ns from = std::max(trace.locations[task].begin, awaited_until);
      const Ns to = awaited_until = trace.locations[task].end;
      Call wait{.begin = from, .end = to, .action = Action::await, .object = end_of(task)};
      wait.open_ended = trace.locations[task].cut;
      // It takes the place of the reads and polls by which the client really waited.
      std::vector<Call> kept;
      Ns longest = 0;
      for (const Call& call : calls) {
        const Ns inside = call.implied ? 0 : std::max<Ns>(std::min(call.end, to) - std::max(call.begin, from), 0);
        if (inside > longest) std::tie(longest, wait.stack) = std::pair(inside, call.stack);
        if (inside == 0 && (call.implied || call.begin < from || call.begin >= to)) kept.push_back(call);
        if (inside > 0 && call.begin < from) kept.push_back({.begin = call.begin, .end = from, .stack = call.stack});
        if (inside > 0 && call.end > to) kept.push_back({.begin = to, .end = call.end, .stack = call.stack});
      }
      kept.push_back(wait);
      calls = std::move(kept);
    }
  }
}

bool has_launcher_without_tasks(const Trace& trace) {
  const auto launches = [&](LocationId id) { return record::is_job_launcher(trace.process_of(id).name); };
  Table<LocationId, int> has_tasks(trace.locations.size());
  for (std::size_t index = trace.locations.size(); index-- > 0;) {
    const LocationId id(index);
    const trace::Location& location = trace.locations[id];
    if (!launches(id) && trace.process_of(id).name != "ssh") has_tasks[id] = 1;
    if (location.creator) has_tasks[location.creator] |= has_tasks[id];
    // A program that is run with no launcher starts one of Open MPI's daemons for itself.
    const bool is_outermost =
        location.is_main &&
        (!location.creator || (!launches(location.creator) && trace.process_of(location.creator).rank < 0));
    if (is_outermost && launches(id) && has_tasks[id] == 0 && only_waits(trace, id) &&
        ratio(location.end - location.begin, trace.duration) > least_launcher_share)
      return true;
  }
  return false;
}

}  // namespace culprit::formats
