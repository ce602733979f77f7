#include "analysis/replay/steps.hpp"

namespace culprit::analysis {
namespace {

void add_call(const Settings& settings, const Lane& lane, std::size_t i, Step& step) {
  const Call& call = step.call = lane.timeline.calls[i];
  const Parts& parts = step.parts = lane.parts[i];
  const Link& link = lane.links[i];
  step.gathers = link.gathers;
  step.opens = link.opens;
  step.passes = link.passes;
  step.exclusive = link.exclusive;
  if (call.paradigm != Paradigm::threads) step.wait_cpu = portion(lane.inside[i].cpu, parts.waited, call.duration());
  if (call.paradigm == Paradigm::mpi && parts.overhead > 0) {
    const bool is_small = static_cast<double>(call.bytes) < settings.small_message_bytes * std::max(call.count, 1U);
    step.transfer = is_small ? Transfer::latency : Transfer::volume;
  }
  if (call.open_ended && call.action != Action::io) return;

  if (call.action == Action::acquire) {
    step.lag = std::min(link.unheld, parts.waited);
  } else if (call.folded || link.passes == 0) {
    step.lag = parts.waited;
  }
  const Ns active = parts.blocking + parts.spinning + parts.overhead;
  const bool never_blocks = call.action == Action::notify || call.action == Action::release;
  if (call.paradigm == Paradigm::mpi) {
    step.call_cpu = std::min(lane.inside[i].cpu - step.wait_cpu, active);
  } else if (never_blocks) {
    step.call_cpu = active;
  } else if (parts.waited == 0 || call.folded) {
    step.call_cpu = std::min(lane.inside[i].cpu, active);
  }
  step.call_blocked = active - step.call_cpu + parts.idle;
}

}  // namespace

Table<LocationId, std::vector<Step>> gather_steps(Partition& partition) {
  Mail<Step> mail(partition.exchange);
  for (const Lane& lane : partition.lanes) {
    for (std::size_t i = 0; i < lane.gaps.size(); ++i) {
      const Span& gap = lane.gaps[i];
      Step step{lane.id, (lane.gap_begin(i) + lane.gap_end(i)) / 2};
      const Ns cpu = gap.cpu - gap.faults;
      step.spin = scaled(cpu, lane.spin_share);
      step.sync = scaled(cpu, lane.sync_share);
      step.work = cpu - step.spin - step.sync;
      step.faults = gap.faults;
      step.unseen = gap.blocked;
      if (i < lane.timeline.calls.size()) {
        add_call(partition.settings, lane, i, step);
      } else {
        step.call = {.begin = lane.location.end, .end = lane.location.end, .count = 0};
      }
      mail.send_to_first(step);
    }
  }
  Table<LocationId, std::vector<Step>> steps(partition.trace.locations.size());
  for (const Step& step : mail.deliver()) steps[step.location].push_back(step);
  return steps;
}

}  // namespace culprit::analysis
