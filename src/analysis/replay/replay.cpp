#include "analysis/replay/replay.hpp"

#include <cmath>
#include <unordered_map>

#include "analysis/replay/simulation.hpp"

namespace culprit::analysis {
namespace {

/// The launchers' cores, less what a quota or the processes' own affinity takes away.
Table<trace::HostId, double> usable_cores(const Trace& trace) {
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

Replay::Replay(const Trace& trace, const Settings& settings, const Teams& teams,
               Table<LocationId, std::vector<Step>> steps)
    : trace_(trace), steps_(std::move(steps)), counts_(trace.locations.size()), host_cores_(usable_cores(trace)) {
  for (const double cores : host_cores_) cores_ += cores;
  // A finished run does not wait for the threads that its exit cut off. An unfinished one lasts as long as its work.
  for (const LocationId id : trace.locations.ids()) {
    const trace::Location& location = trace.locations[id];
    counts_[id] = (trace.complete ? !location.cut : teams.of(id).is_working) ? 1 : 0;
    if (counts_[id] == 0) continue;
    const std::vector<Step>& own = steps_[id];
    const Call* last = own.size() >= 2 ? &own[own.size() - 2].call : nullptr;
    span_ = std::max(span_, last != nullptr && last->open_ended && location.cut ? last->begin : location.end);
  }
  survey_locks(settings);
  number_gates();
  baseline_ = time_with({});
}

void Replay::survey_locks(const Settings& settings) {
  for (const std::vector<Step>& own : steps_) {
    std::set<ObjectId> held;
    for (const Step& step : own) {
      const Call& call = step.call;
      for (const ObjectId lock : held) locks_[lock].held += step.work + step.faults + step.unseen + step.parts.blocking;
      if (call.action > Action::release) continue;
      LockTotals& totals = locks_[call.object];
      totals.waited += step.parts.waited;
      totals.held += call.held;
      totals.overhead += step.parts.overhead;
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
  for (std::vector<Step>& own : steps_) {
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

void Replay::number_gates() {
  std::unordered_map<Gate, Gate> numbers;
  gate_needs_.assign(1, 0);
  for (std::vector<Step>& own : steps_) {
    for (Step& step : own) {
      for (Gate* gate : {&step.gathers, &step.opens, &step.passes}) {
        if (*gate == 0) continue;
        *gate = numbers.try_emplace(*gate, gate_needs_.size()).first->second;
        if (*gate == gate_needs_.size()) gate_needs_.push_back(0);
      }
      if (step.opens != 0) ++gate_needs_[step.opens];
    }
  }
}

Replay::Times Replay::run(const Fix& fix) const {
  const double cores = fix.cores > 0 ? fix.cores : cores_;
  const auto [ends, cpu] = simulate({trace_, steps_, gate_needs_, fix, cores, host_cores_});
  Ns end = 0;
  for (const LocationId id : trace_.locations.ids()) {
    if (counts_[id] != 0) end = std::max(end, ends[id]);
  }
  // A folded lock cannot be replayed, but it still serves one holder at a time.
  double least_factor = 1;
  for (const auto& [location, factor] : fix.time_factors) least_factor = std::min(least_factor, factor);
  for (const auto& [lock, totals] : locks_) {
    if (!totals.is_folded || !totals.is_contended || totals.has_readers || fix.free_locks.contains(lock)) continue;
    end = std::max(end, std::min(scaled(totals.held, least_factor), baseline_));
  }
  return {end, std::min(scaled(cpu, 1 / cores), end)};
}

Ns Replay::gain_of(const Fix& fix) const {
  const Times fixed = run(fix);
  const Ns saved = portion(baseline_ - fixed.end, span_, baseline_);
  // Whatever the replay gets wrong, the work that is left still has to fit on the cores.
  return portion(std::max<Ns>(std::min(saved, span_ - fixed.least), 0), trace_.wall, trace_.duration);
}

}  // namespace culprit::analysis
