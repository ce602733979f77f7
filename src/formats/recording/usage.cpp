// Each thread's CPU time, from its own readings and from the launcher's.

#include <algorithm>
#include <set>

#include "formats/recording/import.hpp"

#include "base/sort.hpp"

namespace culprit::formats {
namespace {

using trace::Usage;

/// The launcher's readings are up to a scheduler tick old, so one is used only this far from the thread's own.
constexpr Ns least_distance = 50 * millisecond;
/// Where a thread may run says nothing of the program's cores if it uses less of one than this.
constexpr double least_working_load = 0.02;

Ns delay_at(const std::vector<Usage>& polled, Ns time) {
  const auto after = std::ranges::upper_bound(polled, time, {}, &Usage::time);
  const Usage& before = *std::prev(after == polled.begin() ? std::next(after) : after);
  if (after == polled.end() || after == polled.begin()) return before.delay;
  return before.delay + portion(after->delay - before.delay, time - before.time, after->time - before.time);
}

/// One series for a thread, on the recording's clock.
std::vector<Usage> merge(std::vector<Usage> own, std::vector<Usage> polled, Ns born, Ns window_begin) {
  sort_by(own, &Usage::time);
  sort_by(polled, &Usage::time);
  if (own.empty() && polled.empty()) return {};
  const bool has_delay = !polled.empty();
  if (own.empty() || own.front().time > born) own.insert(own.begin(), Usage{.time = born});
  polled.insert(polled.begin(), Usage{.time = std::min(born, has_delay ? polled.front().time : born)});

  // They fill in what the thread did not report: the time around the start of the window, and its last stretch.
  std::vector<Usage> series = own;
  for (Usage reading : polled) {
    const auto after = std::ranges::upper_bound(own, reading.time, {}, &Usage::time);
    if (after == own.begin()) continue;
    const Usage& before = *std::prev(after);
    const bool is_needed =
        after == own.end() || (before.time < window_begin && after->time - reading.time > least_distance);
    if (!is_needed || reading.cpu <= before.cpu) continue;
    reading = {reading.time, reading.cpu, before.system, before.faults, before.blocks, before.preemptions};
    reading.has_switches = false;
    series.push_back(reading);
  }
  sort_by(series, &Usage::time);
  for (Usage& reading : series) {
    reading.delay = delay_at(polled, reading.time);
    reading.has_delay = has_delay && reading.time <= polled.back().time;
  }
  return series;
}

/// Moves a series to the trace's clock. What fell in dropped time is taken out in proportion.
void splice(const std::vector<Usage>& series, const Clock& clock, Column<Usage>& column) {
  Usage sum;
  for (std::size_t i = 0; i < series.size(); ++i) {
    const Usage& now = series[i];
    const Usage& before = series[i == 0 ? 0 : i - 1];
    const Ns whole = now.time - before.time;
    const Ns kept = clock(now.time) - clock(before.time);
    for (const auto total :
         {&Usage::cpu, &Usage::system, &Usage::faults, &Usage::blocks, &Usage::preemptions, &Usage::delay}) {
      sum.*total += portion(std::max<Ns>(now.*total - before.*total, 0), kept, whole);
    }
    sum.time = clock(now.time);
    sum.has_delay = now.has_delay;
    sum.has_switches = now.has_switches;
    if (column.empty() || kept > 0) column.push_back(sum);
  }
}

/// The bindings of some threads, each known by its size and its lowest core.
class Bindings {
 public:
  void add(const trace::Location& location) { firsts_[location.cores].insert(location.first_core); }

  /// Bindings of one size that start at different cores are taken to share none, and a smaller one to lie within a
  /// larger one.
  [[nodiscard]] std::int64_t cores() const {
    std::int64_t most = 0;
    for (const auto& [size, firsts] : firsts_) most = std::max(most, size * std::ssize(firsts));
    return most;
  }

 private:
  std::map<int, std::set<int>> firsts_;
};

/// A program can move to cores that Culprit itself, or the program at its start, was not allowed.
void count_cores(trace::Trace& trace) {
  std::map<trace::ProcessId, Bindings> by_process;
  std::map<trace::HostId, Bindings> by_host;
  for (const trace::LocationId id : trace.locations.ids()) {
    const trace::Location& location = trace.locations[id];
    const Column<Usage>& usage = trace.timelines[id].usage;
    if (location.cores == 0 || usage.empty() || ratio(usage.back().cpu, trace.duration) < least_working_load) continue;
    by_process[location.process].add(location);
    by_host[trace.process_of(id).host].add(location);
  }
  const auto widen = [&](int& cores, std::int64_t used, trace::HostId host) {
    cores = std::max(cores, static_cast<int>(std::min<std::int64_t>(used, trace.hosts[host].machine_cores)));
  };
  for (const auto& [host, bindings] : by_host) widen(trace.hosts[host].cores, bindings.cores(), host);
  for (const auto& [id, bindings] : by_process) {
    trace::Process& process = trace.processes[id];
    if (process.cores > 0) widen(process.cores, bindings.cores(), process.host);
  }
  for (const trace::Process& process : trace.processes)
    widen(trace.hosts[process.host].cores, process.cores, process.host);
}

}  // namespace

void import_usage(Import& import) {
  trace::Trace& trace = import.trace;
  Table<trace::LocationId, std::vector<Usage>> own(trace.locations.size());
  Table<trace::LocationId, std::vector<Usage>> polled(trace.locations.size());
  for (const wire::UsageRow& row : import.rows.usages) {
    if (const auto id = import.threads.find(row.thread, row.time_ns)) {
      own[id].push_back({row.time_ns, row.cpu_ns, row.system_ns, row.faults, row.blocks, row.preemptions});
    }
  }
  // The faults of loading the runtime are not the program's.
  for (const wire::LifeRow& life : import.rows.lives) {
    const auto id =
        life.event == wire::Life::image ? import.threads.find(life.thread, life.time_ns) : trace::LocationId();
    if (!id || !import.manifest.prices) continue;
    for (Usage& usage : own[id]) {
      if (usage.time >= life.time_ns - import.manifest.prices->start_ns)
        usage.faults = std::max<std::int64_t>(usage.faults - import.manifest.prices->start_faults, 0);
    }
  }
  for (const wire::SchedulerRow& row : import.rows.scheduler) {
    const auto id = import.threads.find(row.thread, row.time_ns);
    if (!id) continue;
    polled[id].push_back({.time = row.time_ns, .cpu = row.cpu_ns, .delay = row.delay_ns});
    if (row.cores == 0 || row.cores > 1U << 20U) continue;
    trace.locations[id].cores = static_cast<int>(row.cores);
    trace.locations[id].first_core = static_cast<int>(row.first_core % (1U << 20U));
  }
  const Ns launched =
      import.manifest.begin_ns - std::clamp<Ns>(import.manifest.plan.delay_ns, 0, import.manifest.begin_ns);
  for (const trace::LocationId id : trace.locations.ids()) {
    const Ns born = std::max(import.threads.lives[id].begin, launched);
    splice(merge(std::move(own[id]), std::move(polled[id]), born, import.clock.begin), import.clock,
           trace.timelines[id].usage);
  }
  count_cores(trace);
}

}  // namespace culprit::formats
