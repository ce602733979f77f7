#include "analysis/efficiency/efficiency.hpp"

#include "analysis/timing/imported.hpp"

namespace culprit::analysis {
namespace {

using diagnosis::Efficiency;

Ns end_of_focus(const Trace& trace) {
  return std::clamp(trace.focus_end, trace.focus_begin, std::max(trace.duration, trace.focus_begin));
}

UsefulTime time_within(const Lane& lane, Ns from, Ns to) {
  UsefulTime times{lane.id, 0, overlap(lane.location.begin, lane.location.end, from, to)};
  if (lane.is_imported) {
    times.useful = walk_interval(lane, from, to, [](Activity /*activity*/, StackId /*stack*/, Ns /*time*/) {}).busy;
  }
  for (std::size_t i = 0; i < lane.gaps.size(); ++i) {
    const Ns cpu = lane.gaps[i].cpu - lane.gaps[i].faults;
    times.useful += portion(lane.gaps[i].cpu - scaled(cpu, lane.spin_share) - scaled(cpu, lane.sync_share),
                            overlap(lane.gap_begin(i), lane.gap_end(i), from, to), lane.gap_end(i) - lane.gap_begin(i));
  }
  for (std::size_t i = 0; i < lane.rows.size(); ++i) {
    const CallRow& row = lane.rows[i];
    const Ns inside = overlap(row.begin, row.end, from, to);
    if (lane.calls.shapes[row.shape].paradigm == Paradigm::mpi) {
      times.outside_mpi -= inside;
      if (lane.is_imported && lane.calls.shapes[row.shape].action == Action::io) times.useful -= inside;
    } else if (!lane.is_imported) {
      times.useful += portion(lane.parts[i].blocking, inside, row.end - row.begin);
    }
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

Table<LocationId, UsefulTime> gather_useful_times(Partition& partition) {
  const Trace& trace = partition.trace;
  Mail<UsefulTime> mail(partition.exchange);
  for (const Lane& lane : partition.lanes)
    mail.send_to_first(time_within(lane, trace.focus_begin, end_of_focus(trace)));
  Table<LocationId, UsefulTime> all(trace.locations.size());
  for (const UsefulTime& times : mail.deliver()) all[times.location] = times;
  return all;
}

diagnosis::Efficiencies measure_efficiency(const Trace& trace, const Teams& teams,
                                           const Table<LocationId, UsefulTime>& times, const Replay& replay) {
  const Ns from = trace.focus_begin;
  const Ns to = end_of_focus(trace);
  // Another tool's threads are all workers, unless the trace shows them being created and so may include helpers.
  const bool all_work = trace.is_imported && std::ranges::none_of(trace.locations, [](const trace::Location& one) {
                          return bool(one.creator);
                        });
  const bool has_ranks =
      std::ranges::any_of(trace.processes, [](const trace::Process& process) { return process.rank >= 0; });
  std::vector<LocationId> workers;
  std::vector<Ns> outside;
  for (const LocationId id : trace.locations.ids()) {
    if (trace.is_rank(id)) outside.push_back(times[id].outside_mpi);
    if (trace.is_rank(id) || ((teams.of(id).is_working || all_work) && !trace.locations[id].is_device &&
                              (!has_ranks || trace.process_of(id).rank >= 0)))
      workers.push_back(id);
  }
  std::vector<Ns> useful;
  for (const std::vector<LocationId>& slot : assign_slots(trace, workers)) {
    Ns& sum = useful.emplace_back();
    for (const LocationId id : slot) sum += times[id].useful;
  }
  const auto saved_by = [&](bool no_sync) {
    return portion(replay.gain_of({.free_transfers = {Transfer::latency, Transfer::volume}, .no_sync = no_sync}),
                   trace.duration, trace.wall);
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
