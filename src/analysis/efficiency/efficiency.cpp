#include "analysis/efficiency/efficiency.hpp"

namespace culprit::analysis {
namespace {

using diagnosis::Efficiency;

/// `saved` is what an ideal network, or free synchronisation, would take off the duration.
Efficiency efficiency_of(const std::vector<Ns>& useful, Ns duration, Ns saved) {
  Ns sum = 0;
  for (const Ns time : useful) sum += time;
  if (sum == 0) return {};
  const Ns most = std::ranges::max(useful);
  const Ns mean = sum / std::ssize(useful);
  duration = std::max(duration, most);
  const Ns ideal = std::clamp(duration - saved, most, duration);
  return {ratio(mean, duration), ratio(mean, most), ratio(most, duration), ratio(most, ideal), ratio(ideal, duration)};
}

std::optional<double> quotient(std::optional<double> whole, std::optional<double> part) {
  return whole && part && *part > 0 ? std::optional(*whole / *part) : std::nullopt;
}

}  // namespace

diagnosis::Efficiencies measure_efficiency(const RunSummary& run) {
  const Trace& trace = run.trace;
  const Teams& teams = run.teams;
  const Table<LocationId, LocationUse>& times = run.core_use.locations;
  const Ns from = trace.focus_begin;
  const Ns to = trace.end_of_focus();
  if (trace.devices.size() > 0) {
    std::vector<Ns> working;
    std::ranges::transform(run.device_use.times, std::back_inserter(working), &DeviceTimes::working);
    return {efficiency_of(working, to - from, predict(*run.model, {Scale{{.activities = {Activity::transfer}}}}).gain)};
  }
  // Without CPU times all threads count as workers, unless the trace shows them being created and so may include
  // helpers.
  const bool all_work = !trace.has_cpu_times && std::ranges::none_of(trace.locations, [](const trace::Location& one) {
    return bool(one.creator);
  });
  const bool has_ranks =
      std::ranges::any_of(trace.processes, [](const trace::Process& process) { return process.rank >= 0; });
  std::vector<LocationId> workers;
  std::vector<Ns> outside;
  for (const LocationId id : trace.locations.ids()) {
    if (trace.is_rank(id)) outside.push_back(times[id].outside_mpi);
    if (trace.is_rank(id) || ((teams.of(id).is_working || all_work) && !trace.locations[id].is_profile_only &&
                              (!has_ranks || trace.process_of(id).rank >= 0)))
      workers.push_back(id);
  }
  std::vector<Ns> useful;
  for (const std::vector<LocationId>& slot : assign_slots(trace, workers)) {
    Ns& sum = useful.emplace_back();
    for (const LocationId id : slot) sum += times[id].useful;
  }
  const auto saved_by = [&](bool no_sync) {
    Fix fix{Scale{{.activities = {Activity::transfer}}}};
    if (no_sync) fix.emplace_back(free_synchronising());
    return portion(predict(*run.model, fix).gain, trace.duration, trace.wall);
  };
  diagnosis::Efficiencies all{efficiency_of(useful, to - from, saved_by(true))};
  if (!trace.has_dependencies && workers.size() == 1) return {efficiency_of(useful, to - from, to - from)};
  if (!trace.has_dependencies) return {{all.parallel, all.load_balance, all.communication}};
  if (!has_ranks || workers.size() == outside.size()) return all;
  const Efficiency mpi = efficiency_of(outside, to - from, saved_by(false));
  all.mpi = mpi;
  all.threads = {quotient(all.parallel, mpi.parallel), quotient(all.load_balance, mpi.load_balance),
                 quotient(all.communication, mpi.communication)};
  return all;
}

}  // namespace culprit::analysis
