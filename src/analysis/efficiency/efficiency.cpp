#include "analysis/efficiency/efficiency.hpp"

namespace culprit::analysis {
namespace {

using diagnosis::Efficiency;

struct Times {
  Ns useful = 0;
  Ns outside_mpi = 0;
};

Times times_within(const trace::Location& location, const std::vector<Step>& steps, Ns from, Ns to) {
  Times times;
  Ns gap_begin = location.begin;
  for (const Step& step : steps) {
    const Call& call = step.call;
    const Ns gap = overlap(gap_begin, call.begin, from, to);
    const Ns inside = call.paradigm == Paradigm::mpi ? 0 : overlap(call.begin, call.end, from, to);
    times.useful += portion(step.work + step.faults, gap, call.begin - gap_begin) +
                    portion(step.parts.blocking, inside, call.duration());
    times.outside_mpi += gap + inside;
    gap_begin = call.end;
  }
  return times;
}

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

diagnosis::Efficiencies measure_efficiency(const Trace& trace, const Teams& teams, const Replay& replay) {
  const Ns from = trace.focus_begin;
  const Ns to = std::clamp(trace.focus_end, from, std::max(trace.duration, from));
  const bool has_ranks =
      std::ranges::any_of(trace.processes, [](const trace::Process& process) { return process.rank >= 0; });
  const auto times_of = [&](LocationId id) { return times_within(trace.locations[id], replay.steps()[id], from, to); };
  std::vector<LocationId> workers;
  std::vector<Ns> outside;
  for (const LocationId id : trace.locations.ids()) {
    if (trace.is_rank(id)) outside.push_back(times_of(id).outside_mpi);
    if (trace.is_rank(id) || (teams.of(id).is_working && (!has_ranks || trace.process_of(id).rank >= 0)))
      workers.push_back(id);
  }
  std::vector<Ns> useful;
  for (const std::vector<LocationId>& seat : assign_seats(trace, workers)) {
    Ns& sum = useful.emplace_back();
    for (const LocationId id : seat) sum += times_of(id).useful;
  }
  const auto saved_by = [&](bool no_sync) {
    return portion(replay.gain_of({.free_transfers = {Transfer::latency, Transfer::volume}, .no_sync = no_sync}),
                   trace.duration, trace.wall);
  };
  diagnosis::Efficiencies all{efficiency_of(useful, to - from, saved_by(true))};
  if (!has_ranks || workers.size() == outside.size()) return all;
  const Efficiency mpi = efficiency_of(outside, to - from, saved_by(false));
  all.mpi = mpi;
  all.threads = {quotient(all.parallel, mpi.parallel), quotient(all.load_balance, mpi.load_balance),
                 quotient(all.communication, mpi.communication)};
  return all;
}

}  // namespace culprit::analysis
