#include "analysis/timing/spans.hpp"

namespace culprit::analysis {
namespace {

using trace::Usage;

/// No context switch fits in a shorter call.
constexpr Ns shortest_block = 2 * microsecond;

/// Calls `visit(span, time, call)` for each part of the interval. `call` is null in a gap.
template <class Visit>
void for_each_slice(Lane& lane, Ns from, Ns to, Visit visit) {
  const auto& calls = lane.timeline.calls;
  for (std::size_t i = lane.call_after(from); i <= calls.size() && lane.gap_begin(i) < to; ++i) {
    visit(lane.gaps[i], overlap(lane.gap_begin(i), lane.gap_end(i), from, to), static_cast<const Call*>(nullptr));
    if (i < calls.size())
      visit(lane.inside[i], overlap(lane.rows[i].begin, lane.rows[i].end, from, to), &calls.shape(i));
  }
}

bool runs_throughout(const Call* call) { return call == nullptr || call->spins; }

/// Time off the CPU outside any call is either a wait for a core, or blocking that no wrapper saw. The kinds of
/// context switch tell which, and the scheduler's own count bounds the first.
Ns unseen_blocking(const Usage& before, const Usage& after, Ns off_cpu, std::int64_t blocks_in_calls) {
  const Ns delay = after.delay - before.delay;
  if (!after.has_switches || !before.has_switches) return std::max<Ns>(off_cpu - delay, 0);
  const std::int64_t blocks = after.blocks - before.blocks - blocks_in_calls;
  const std::int64_t preemptions = after.preemptions - before.preemptions;
  if (blocks <= 0) return 0;
  const Ns by_count = portion(off_cpu, preemptions, blocks + preemptions);
  return off_cpu - (after.has_delay ? std::min(std::max(by_count, std::min(off_cpu, delay / 2)), 2 * delay) : by_count);
}

void share_out(Lane& lane, const Usage& before, const Usage& after) {
  Ns outside = 0;
  Ns within = 0;
  std::int64_t blocks_in_calls = 0;
  for_each_slice(lane, before.time, after.time, [&](Span& /*span*/, Ns time, const Call* call) {
    (runs_throughout(call) ? outside : within) += time;
    if (!runs_throughout(call) && time >= shortest_block) blocks_in_calls += std::max(call->count, 1U);
  });
  const Ns cpu = after.cpu - before.cpu;
  const Ns cpu_outside = std::min(cpu, outside);
  const Ns cpu_within = std::min(cpu - cpu_outside, within);
  const Ns blocked = unseen_blocking(before, after, outside - cpu_outside, blocks_in_calls);
  const bool calls_blocked = !after.has_switches || !before.has_switches || after.blocks > before.blocks;
  // Only a damaged recording has more, and its count would overflow.
  constexpr std::int64_t most_faults = std::int64_t{1} << 32U;
  // Counted in thousandths until the location's cost of a fault is known.
  const std::int64_t faults =
      portion(std::clamp<std::int64_t>(after.faults - before.faults, 0, most_faults) * 1000, cpu_outside, cpu);
  for_each_slice(lane, before.time, after.time, [&](Span& span, Ns time, const Call* call) {
    if (runs_throughout(call)) {
      span.cpu += portion(cpu_outside, time, outside);
      span.blocked += portion(blocked, time, outside);
      span.faults += portion(faults, time, outside);
    } else {
      span.cpu += portion(cpu_within, time, within);
      if (calls_blocked) span.blocked += time - portion(cpu_within, time, within);
    }
  });
}

/// After its last reading, a location's samples tell how much it ran.
Usage estimate_end(const Lane& lane) {
  const auto& samples = lane.timeline.samples;
  Usage end = lane.timeline.usage.back();
  Ns period = millisecond;
  for (auto sample = samples.rbegin(); sample != samples.rend() && sample->time > end.time; ++sample) {
    if (sample->kind == trace::SampleKind::faults) continue;
    end.cpu += period = sample->weight;
  }
  end.cpu += period;
  end.time = lane.location.end;
  end.has_switches = false;
  return end;
}

/// The CPU time that no sample accounts for, and that of the lines which do little but fault.
Ns time_at_faults(const trace::Code& code, const Lane& lane, Ns fault_cost) {
  std::map<StackId, Ns> sampled;
  std::map<StackId, Ns> faulting;
  Ns time = 0;
  for (const Span& gap : lane.gaps) time += gap.cpu;
  for (const trace::Sample& sample : lane.timeline.samples) {
    if (sample.kind == trace::SampleKind::faults) {
      faulting[sample.stack] += sample.weight * fault_cost;
    } else {
      sampled[sample.stack] += sample.weight;
    }
  }
  for (const auto& [stack, weight] : sampled) {
    // memset and its like write the whole page, which takes as long when it does not fault.
    const bool fills_pages = stack && code.site(stack) != stack && code.frame(stack).line == 0;
    if (fills_pages || weight > faulting[stack] * 3) time -= weight;
  }
  return time;
}

/// Faults cost the system time outside calls. That is counted in scheduler ticks and includes other system calls, so
/// it is kept within reach of what a fault costs on that machine. Threads that fault together pay several times that.
void price_faults(const trace::Code& code, const trace::Host& host, Lane& lane) {
  std::int64_t thousandths = 0;
  for (const Span& gap : lane.gaps) thousandths += gap.faults;
  Ns system = lane.timeline.usage.back().system;
  for (const Span& call : lane.inside) system -= call.cpu;
  const Ns usual = portion(host.fault_cost, thousandths, 1000);
  system = std::clamp(system, usual / 2, usual * 8);
  // Entering and leaving the kernel, and the cold caches afterwards, are booked as the user's time.
  const Ns cost = std::clamp(time_at_faults(code, lane, host.fault_cost), system, system * 13 / 10);
  for (Span& gap : lane.gaps) gap.faults = std::min(gap.cpu, portion(cost, gap.faults, thousandths));
}

/// A small MPI call that takes far longer than the others was held up by a partner that had lost its core.
void discount_stalls(const Settings& settings, Lane& lane) {
  const auto is_small = [&](std::size_t i) {
    const Call& call = lane.timeline.calls[i];
    return call.paradigm == Paradigm::mpi && call.count == 1 && lane.parts[i].overhead > 0 &&
           static_cast<double>(call.bytes) < settings.small_message_bytes;
  };
  std::vector<Ns> times;
  for (std::size_t i = 0; i < lane.parts.size(); ++i) {
    if (is_small(i)) times.push_back(lane.parts[i].overhead);
  }
  if (times.empty() || lane.timeline.usage.empty()) return;
  const auto usual = times.begin() + std::ssize(times) * 9 / 10;
  std::ranges::nth_element(times, usual);
  for (std::size_t i = 0; i < lane.parts.size(); ++i) {
    Parts& parts = lane.parts[i];
    if (is_small(i) && parts.overhead > *usual * 20) parts.no_core += std::exchange(parts.overhead, *usual) - *usual;
  }
}

}  // namespace

void measure_spans(const Trace& trace, Lane& lane) {
  const trace::Timeline& timeline = lane.timeline;
  lane.gaps.assign(timeline.calls.size() + 1, {});
  lane.inside.assign(timeline.calls.size(), {});
  if (timeline.usage.empty()) {
    for_each_slice(lane, lane.location.begin, lane.location.end, [](Span& span, Ns time, const Call* call) {
      (runs_throughout(call) ? span.cpu : span.blocked) = time;
    });
  } else {
    for (std::size_t i = 1; i < timeline.usage.size(); ++i) share_out(lane, timeline.usage[i - 1], timeline.usage[i]);
    if (timeline.usage.back().time < lane.location.end) share_out(lane, timeline.usage.back(), estimate_end(lane));
    price_faults(trace.code, trace.hosts[trace.processes[lane.location.process].host], lane);
  }

  std::map<trace::SampleKind, Ns> weights;
  Ns sampled = 0;
  for (const trace::Sample& sample : timeline.samples) {
    if (sample.kind == trace::SampleKind::faults) continue;
    weights[sample.kind] += sample.weight;
    sampled += sample.weight;
  }
  lane.spin_share = ratio(weights[trace::SampleKind::spin], sampled);
  lane.sync_share = ratio(weights[trace::SampleKind::synchronising], sampled);
}

void split_calls(const Settings& settings, Lane& lane) {
  const Ns longest_wake = scaled(second, settings.longest_wake_s);
  lane.parts.assign(lane.timeline.calls.size(), {});
  for (std::size_t i = 0; i < lane.parts.size(); ++i) {
    const Call& call = lane.timeline.calls[i];
    const Link& link = lane.links[i];
    const Span& span = lane.inside[i];
    Parts& parts = lane.parts[i];
    const Ns duration = call.duration();
    // A call that only wakes another is quick, unless the thread that it woke takes its core.
    const bool only_wakes = call.action == Action::release || call.action == Action::notify;
    const Ns longest_overhead = longest_wake * std::max(call.count, 1U) / (only_wakes && !call.folded ? 5 : 1);
    const bool is_await = call.action == Action::await || call.action == Action::meet;
    const bool is_unanswered = is_await && !link.peer && !call.folded && link.passes == 0;

    if (call.action == Action::idle || (call.open_ended && call.action != Action::io && call.action != Action::sleep)) {
      parts.idle = duration;
    } else if (call.action == Action::sleep) {
      parts.blocking = duration;
    } else if (call.action == Action::io || (call.moves_data && is_unanswered)) {
      parts.blocking = std::min(span.cpu + span.blocked, duration);
    } else if (call.action == Action::yield) {
      (call.synchronises ? parts.overhead : parts.spinning) = std::min(span.cpu, duration);
    } else if (call.action == Action::acquire && call.contended) {
      parts.waited = duration;
    } else if (is_unanswered && duration > longest_overhead && call.action != Action::meet) {
      parts.idle = duration - (call.paradigm == Paradigm::threads ? std::min(span.cpu, duration) : 0);
    } else if (is_await && link.peer) {
      parts.waited = std::clamp<Ns>(link.released - call.begin, 0, duration);
    }
    const Ns rest = duration - parts.idle - parts.blocking - parts.spinning - parts.waited;
    const bool synchronises = call.action != Action::io && call.action != Action::yield && parts.blocking == 0;
    // MPI and OpenMP spin while they wait, so only a share of their CPU time comes after the wait.
    const bool is_mpi = call.paradigm == Paradigm::mpi;
    const Ns active =
        call.paradigm == Paradigm::threads ? span.cpu : portion(span.cpu + (is_mpi ? span.blocked : 0), rest, duration);
    if (synchronises)
      parts.overhead = std::min(rest, std::max(is_mpi ? longest_overhead / 10 : longest_overhead, active));
    parts.no_core = rest - parts.overhead;
  }
  discount_stalls(settings, lane);
}

}  // namespace culprit::analysis
