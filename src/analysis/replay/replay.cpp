#include "analysis/replay/replay.hpp"

#include <cmath>

#include "analysis/replay/simulation.hpp"
#include "base/flat_map.hpp"
#include "base/parallel.hpp"

namespace culprit::analysis {
namespace {

/// The launchers' cores, less what a quota or the processes' own affinity takes away.
Table<trace::HostId, double> cores_of_hosts(const Trace& trace) {
  Table<trace::HostId, double> cores(trace.hosts.size());
  for (const trace::Process& process : trace.processes)
    cores[process.host] += process.cores > 0 ? process.cores : trace.hosts[process.host].cores;
  for (const trace::HostId id : trace.hosts.ids()) {
    const trace::Host& host = trace.hosts[id];
    cores[id] = std::clamp<double>(cores[id], 1, std::max(host.cores, 1));
    if (host.quota_cores > 0) cores[id] = std::min(cores[id], host.quota_cores);
  }
  return cores;
}

/// Numbers the gates from 1, drops those that nobody passes, and returns how often each must be opened.
std::vector<std::uint32_t> number_gates(Steps& steps) {
  FlatMap<Gate, Gate> numbers;
  for (Column<Step>& own : steps) {
    for (Step& step : own) {
      for (Gate* gate : {&step.gathers, &step.passes}) {
        if (*gate != 0) *gate = numbers.try_emplace(*gate, numbers.size() + 1).first->second;
      }
    }
  }
  std::vector<std::uint32_t> needs(numbers.size() + 1);
  for (Column<Step>& own : steps) {
    for (Step& step : own) {
      const auto number = step.opens == 0 ? numbers.end() : numbers.find(step.opens);
      step.opens = number == numbers.end() ? 0 : number->second;
      if (step.opens != 0) ++needs[step.opens];
    }
  }
  return needs;
}

}  // namespace

void Fix::merge(const Fix& other) {
  sharings.insert(sharings.end(), other.sharings.begin(), other.sharings.end());
  free_locks.insert(other.free_locks.begin(), other.free_locks.end());
  free_calls.insert(other.free_calls.begin(), other.free_calls.end());
  free_transfers.insert(other.free_transfers.begin(), other.free_transfers.end());
  time_factors.insert(other.time_factors.begin(), other.time_factors.end());
  without_lag.insert(other.without_lag.begin(), other.without_lag.end());
  no_sync |= other.no_sync;
  no_spin |= other.no_spin;
  no_faults |= other.no_faults;
  unbound |= other.unbound;
}

Replay::Replay(const Trace& trace, const Settings& settings, const Teams& teams, const std::vector<Window>& windows,
               std::vector<Steps> steps)
    : trace_(trace), teams_(teams.id_of), counts_(trace.locations.size()), host_cores_(cores_of_hosts(trace)) {
  for (const double cores : host_cores_) cores_ += cores;
  for (std::size_t i = 0; i < windows.size(); ++i) scripts_.push_back({windows[i], std::move(steps[i])});
  // A finished run does not wait for the threads that its exit cut off. An unfinished one lasts as long as its work.
  for (const LocationId id : trace.locations.ids()) {
    const trace::Location& location = trace.locations[id];
    counts_[id] = (trace.complete || trace.is_imported ? !location.cut : teams.of(id).is_working) ? 1 : 0;
    if (counts_[id] == 0) continue;
    for (Script& script : scripts_) {
      const Column<Step>& own = script.steps[id];
      const Call* last = own.size() >= 2 ? &own[own.size() - 2].call : nullptr;
      const Ns end = last != nullptr && last->open_ended && location.cut ? last->begin : location.end;
      script.span =
          std::max(script.span, (windows.size() > 1 ? std::min(end, script.window.to) : end) - script.window.from);
    }
  }
  survey_locks(settings, scripts_.front().steps);
  for_each_on_cores(scripts_.size(), [&](std::size_t i) { scripts_[i].gate_needs = number_gates(scripts_[i].steps); });
  const std::vector<Times> times = run({});
  for (std::size_t i = 0; i < scripts_.size(); ++i) {
    Script& script = scripts_[i];
    script.baseline = times[i].end;
    span_ += scaled(script.span, script.window.weight);
    baseline_ += scaled(script.baseline, script.window.weight);
    share_ += trace.duration > 0 ? ratio(script.window.to - script.window.from, trace.duration) : 1;
  }
}

std::pair<Window, const Steps*> Replay::typical() const {
  std::vector<const Script*> drawn;
  for (const Script& script : scripts_) {
    if (script.window.weight != 1) drawn.push_back(&script);
  }
  const Script& script = drawn.empty() ? scripts_[scripts_.size() / 2] : *drawn[drawn.size() / 2];
  return {script.window, &script.steps};
}

void Replay::survey_locks(const Settings& settings, Steps& steps) {
  for (const Column<Step>& own : steps) {
    std::set<ObjectId> held;
    for (const Step& step : own) {
      const Call& call = step.call;
      for (const ObjectId lock : held) locks_[lock].held += step.work + step.faults + step.unseen + step.parts.blocking;
      if (call.action > Action::release) continue;
      LockTotals& totals = locks_[call.object];
      totals.waited += step.parts.waited;
      totals.held += call.held;
      totals.overhead += step.parts.overhead;
      totals.sampled += step.sync;
      totals.takings += call.action == Action::release ? call.count : 0;
      totals.is_folded |= call.folded;
      totals.spins |= call.spins;
      totals.has_readers |= call.shared;
      if (step.exclusive && call.action == Action::acquire) held.insert(call.object);
      if (step.exclusive && call.action == Action::release) held.erase(call.object);
    }
  }
  for (auto& [lock, totals] : locks_) {
    totals.is_contended = ratio(totals.waited, trace_.duration) >= settings.least_cost;
    // A sample of the holds can say more than is possible.
    totals.held = std::min(totals.held, trace_.duration);
  }
  for (Column<Step>& own : steps) {
    int depth = 0;
    for (Step& step : own) {
      step.under_lock = depth > 0;
      if (!step.exclusive) continue;
      const LockTotals& totals = locks_[step.call.object];
      if (totals.is_contended) depth += step.call.action == Action::acquire ? 1 : -1;
      // A lock that is neither contended nor busy cannot become the limit.
      step.exclusive = totals.is_contended || totals.held * 8 > trace_.duration;
    }
  }
}

std::vector<Replay::Times> Replay::run(const Fix& fix) const {
  std::vector<Times> times(scripts_.size());
  for_each_on_cores(scripts_.size(), [&](std::size_t i) { times[i] = run(scripts_[i], fix); });
  return times;
}

Replay::Times Replay::run(const Script& script, const Fix& fix) const {
  const double cores = fix.cores > 0 ? fix.cores : cores_;
  const auto [ends, cpu] =
      simulate({trace_, script.window.from, script.steps, script.gate_needs, fix, cores, host_cores_, !locks_.empty()});
  Ns end = 0;
  for (const LocationId id : trace_.locations.ids()) {
    if (counts_[id] != 0) end = std::max(end, ends[id]);
  }
  // A folded lock cannot be replayed, but it still serves one holder at a time.
  double least_factor = 1;
  for (const auto& [location, factor] : fix.time_factors) least_factor = std::min(least_factor, factor);
  for (const auto& [lock, totals] : locks_) {
    if (!totals.is_folded || !totals.is_contended || totals.has_readers || fix.free_locks.contains(lock)) continue;
    end = std::max(end, std::min(scaled(totals.held, least_factor), script.baseline));
  }
  return {end, std::min(scaled(cpu, 1 / cores), end)};
}

Ns Replay::gain_of(const Fix& fix) const {
  const std::vector<Times> fixed = run(fix);
  Ns gain = 0;
  for (std::size_t i = 0; i < scripts_.size(); ++i) {
    const Script& script = scripts_[i];
    const Ns saved = portion(script.baseline - fixed[i].end, script.span, script.baseline);
    // Whatever the replay gets wrong, the work that is left still has to fit on the cores.
    gain += scaled(std::min(saved, script.span - fixed[i].least), script.window.weight);
  }
  return portion(std::max<Ns>(gain, 0), trace_.wall, trace_.duration);
}

}  // namespace culprit::analysis
