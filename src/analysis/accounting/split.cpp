#include "analysis/accounting/split.hpp"

#include "analysis/accounting/segments.hpp"

namespace culprit::analysis {
namespace {

using trace::Usage;

/// No context switch fits in a shorter call.
constexpr Ns shortest_block = 2 * microsecond;
/// A call on a lock or a condition that does not go through at once takes this long.
constexpr Ns shortest_slow_path = microsecond;
/// The scheduler's count of the time with no core is read from outside and late, so it holds only within this factor.
constexpr Ns delay_slack = 2;
/// A line does little but fault unless its samples stand for this many times what its faults should cost.
constexpr Ns most_samples_over_faults = 3;
/// A fault costs at least this share of the calibrated one, and at most this multiple, when threads fault together.
constexpr double cheapest_fault = 0.5;
constexpr double dearest_fault = 8;
/// Entering and leaving the kernel, and the cold caches afterwards, are booked as the user's time. They add up to this
/// factor to the system time of a fault.
constexpr double most_fault_aftermath = 1.3;
/// A small MPI call that takes this many times longer than most was held up by a partner that had lost its core.
constexpr Ns stall_over_usual = 20;
constexpr double usual_quantile = 0.9;
/// A call that only wakes another is this many times quicker than waking up, unless the other takes its core.
constexpr Ns wake_over_notify = 5;
/// MPI polls, so its calls end this many times sooner after their partner's than a sleeping thread wakes.
constexpr Ns wake_over_poll = 10;

/// The spans of a lane.
struct Spans {
  Column<Span> gaps;    ///< Before each call, and after the last.
  Column<Span> inside;  ///< In each call.
};

/// Calls `visit(span, time, call)` for each part of the interval. `call` is null in a gap.
template <class Visit>
void for_each_slice(const Lane& lane, Spans& spans, Ns from, Ns to, Visit visit) {
  const auto& calls = lane.timeline.calls;
  for (std::size_t i = lane.call_after(from); i <= calls.size() && lane.gap_begin(i) < to; ++i) {
    visit(spans.gaps[i], overlap(lane.gap_begin(i), lane.gap_end(i), from, to), static_cast<const Call*>(nullptr));
    if (i < calls.size())
      visit(spans.inside[i], overlap(lane.rows[i].begin, lane.rows[i].end, from, to), &calls.shape(i));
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
  return off_cpu - (after.has_delay
                        ? std::min(std::max(by_count, std::min(off_cpu, delay / delay_slack)), delay_slack * delay)
                        : by_count);
}

void share_out(const Lane& lane, Spans& spans, const Usage& before, const Usage& after) {
  Ns outside = 0;
  Ns within = 0;
  std::int64_t blocks_in_calls = 0;
  for_each_slice(lane, spans, before.time, after.time, [&](Span& /*span*/, Ns time, const Call* call) {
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
  for_each_slice(lane, spans, before.time, after.time, [&](Span& span, Ns time, const Call* call) {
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
Ns time_at_faults(const trace::Code& code, const Lane& lane, const Spans& spans, Ns fault_cost) {
  std::map<StackId, Ns> sampled;
  std::map<StackId, Ns> faulting;
  Ns time = 0;
  for (const Span& gap : spans.gaps) time += gap.cpu;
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
    if (fills_pages || weight > faulting[stack] * most_samples_over_faults) time -= weight;
  }
  return time;
}

/// Faults cost the system time outside calls. That is counted in scheduler ticks and includes other system calls, so
/// it is kept within reach of what a fault costs on that machine.
void price_faults(const trace::Code& code, const trace::Host& host, const Lane& lane, Spans& spans) {
  std::int64_t thousandths = 0;
  for (const Span& gap : spans.gaps) thousandths += gap.faults;
  Ns system = lane.timeline.usage.back().system;
  for (const Span& call : spans.inside) system -= call.cpu;
  const Ns usual = portion(host.fault_cost, thousandths, 1000);
  system = std::clamp(system, scaled(usual, cheapest_fault), scaled(usual, dearest_fault));
  const Ns cost =
      std::clamp(time_at_faults(code, lane, spans, host.fault_cost), system, scaled(system, most_fault_aftermath));
  for (Span& gap : spans.gaps) gap.faults = std::min(gap.cpu, portion(cost, gap.faults, thousandths));
}

/// An inferred wait has the right length, but only roughly the right place. So the CPU time that has fallen in one
/// changes places with the blocking that has fallen outside.
void trade_with_inferred_waits(const Trace& trace, const Lane& lane, Spans& spans) {
  std::vector<Span*> waits;
  Ns cpu = 0;
  for (std::size_t i = 0; i < lane.rows.size(); ++i) {
    const Call& call = lane.calls.shape(i);
    if (call.object && !call.spins && trace.objects[call.object].evidence == trace::Evidence::inferred)
      cpu += waits.emplace_back(&spans.inside[i])->cpu;
  }
  if (cpu == 0) return;
  Ns blocked = 0;
  for (const Span& gap : spans.gaps) blocked += gap.blocked;
  for (Fraction share(std::min(cpu, blocked), cpu); Span * wait : waits) {
    const Ns traded = share.of(wait->cpu);
    std::tie(wait->cpu, wait->blocked) = std::pair(wait->cpu - traded, wait->blocked + traded);
  }
  for (Fraction share(std::min(cpu, blocked), blocked); Span & gap : spans.gaps) {
    const Ns traded = share.of(gap.blocked);
    std::tie(gap.cpu, gap.blocked) = std::pair(gap.cpu + traded, gap.blocked - traded);
  }
}

/// Shares out a location's CPU time, blocking and page faults among its gaps and calls.
Spans measure_spans(const Trace& trace, const Lane& lane) {
  const Column<Usage>& usage = lane.timeline.usage;
  Spans spans;
  spans.gaps.assign(lane.rows.size() + 1, {});
  spans.inside.assign(lane.rows.size(), {});
  if (usage.empty()) {
    for_each_slice(lane, spans, lane.location.begin, lane.location.end, [](Span& span, Ns time, const Call* call) {
      (runs_throughout(call) ? span.cpu : span.blocked) = time;
    });
    return spans;
  }
  for (std::size_t i = 1; i < usage.size(); ++i) share_out(lane, spans, usage[i - 1], usage[i]);
  if (usage.back().time < lane.location.end) share_out(lane, spans, usage.back(), estimate_end(lane));
  trade_with_inferred_waits(trace, lane, spans);
  price_faults(trace.code, trace.hosts[trace.process_of(lane.id).host], lane, spans);
  return spans;
}

/// An await that nobody answered was idle only for as long as it was off its core.
void shorten_unanswered(const Spans& spans, Lane& lane) {
  std::size_t kept = 0;
  for (Wait wait : lane.waits) {
    const Call& call = lane.calls.shape(wait.call);
    if (wait.is_idle && call.action == Action::await && !call.open_ended && call.paradigm == Paradigm::threads)
      wait.until -= spans.inside[wait.call].cpu;
    if (wait.until > wait.begin) lane.waits[kept++] = wait;
  }
  lane.waits.resize(kept);
}

/// What a call is for once its wait is over, and for how much of the `rest` that is left by then.
std::pair<Activity, Ns> purpose_of(const Settings& settings, const Call& call, bool has_waited, const Span& span,
                                   Ns rest) {
  if (call.action == Action::sleep) return {Activity::sleep, rest};
  if (call.action == Action::io || (call.moves_data && !call.folded && !has_waited))
    return {Activity::io, std::min(span.cpu + span.blocked, rest)};
  if (call.action == Action::yield)
    return {call.synchronises ? Activity::sync : Activity::spin, std::min(span.cpu, rest)};
  const bool is_mpi = call.paradigm == Paradigm::mpi;
  Ns usual = settings.longest_wake() * std::max(call.count, 1U);
  if ((call.action == Action::release || call.action == Action::notify) && !call.folded) usual /= wake_over_notify;
  if (is_mpi) usual /= wake_over_poll;
  // MPI and OpenMP spin while they wait, so only a share of their CPU time comes after the wait.
  const Ns active = call.paradigm == Paradigm::threads
                        ? span.cpu
                        : portion(span.cpu + (is_mpi ? span.blocked : 0), rest, call.duration());
  return {is_mpi ? Activity::transfer : Activity::sync, std::min(rest, std::max(usual, active))};
}

CallTime split_call(const Settings& settings, const Lane& lane, std::size_t index, const Wait* wait, const Span& span) {
  const Call call = lane.calls[index];
  const Ns waiting = wait == nullptr ? 0 : wait->until - wait->begin;
  const auto [activity, active] = purpose_of(settings, call, wait != nullptr, span, call.duration() - waiting);
  CallTime time{.activity = activity};
  if (call.paradigm != Paradigm::threads)
    time.wait_cpu = std::min(portion(span.cpu, waiting, call.duration()), waiting);
  if (call.paradigm == Paradigm::mpi) {
    time.on_core = std::min(span.cpu - time.wait_cpu, active);
  } else if (call.action == Action::notify || call.action == Action::release) {
    time.on_core = active;
  } else if (waiting == 0 || call.folded) {
    time.on_core = std::min(span.cpu, active);
  }
  time.off_core = active - time.on_core;
  if (call.paradigm == Paradigm::threads) time.wait_cpu = std::clamp<Ns>(span.cpu - time.on_core, 0, waiting);
  return time;
}

/// Counts the excess of a stalled MPI call as time with no core.
void discount_stalls(const Settings& settings, Lane& lane) {
  const auto small_time = [&](std::size_t i) {
    const Call call = lane.calls[i];
    const CallTime& time = lane.call_times[i];
    const bool is_small = time.activity == Activity::transfer && call.count == 1 && settings.is_small(call.bytes, 1);
    return is_small ? time.on_core + time.off_core : 0;
  };
  std::vector<Ns> times;
  for (std::size_t i = 0; i < lane.rows.size(); ++i) {
    if (const Ns time = small_time(i); time > 0) times.push_back(time);
  }
  if (times.empty() || lane.timeline.usage.empty()) return;
  const auto usual = times.begin() + scaled(std::ssize(times), usual_quantile);
  std::ranges::nth_element(times, usual);
  for (std::size_t i = 0; i < lane.rows.size(); ++i) {
    if (small_time(i) <= *usual * stall_over_usual) continue;
    CallTime& time = lane.call_times[i];
    time.on_core = std::min(time.on_core, *usual);
    time.off_core = *usual - time.on_core;
  }
}

/// What the wrappers took of one row's calls, which last `own_time` after their wait.
Ns price_of(const Settings& settings, const Trace& trace, const trace::Prices& prices, const Call& call, Ns own_time) {
  if (call.paradigm == Paradigm::mpi) {
    const Ns usual = scaled(second, settings.summed_call_s) * call.count;
    // The measured price is a difference of two noisy paces. By chance it could swallow all that the calls cost.
    return trace.rests.is_measured ? std::min(trace.rests.message_price * call.count, std::max(usual, own_time / 2))
                                   : usual;
  }
  // OpenMP's wrappers read the processor's counter instead of the clock.
  const Ns each = (call.paradigm == Paradigm::threads ? 2 * prices.clock_reading : 0) +
                  scaled(second, call.folded ? settings.summed_call_s : settings.recorded_call_s);
  // Where a site folds, it only counts the takings, releases and signals that go through at once.
  const bool is_partly_timed = call.folded && (call.action == Action::acquire || call.action == Action::release ||
                                               call.action == Action::notify);
  // Each row of I/O asks the kernel what its descriptor is.
  const Ns naming = call.action == Action::io || call.moves_data ? prices.usage_reading : 0;
  return naming + each * (is_partly_timed ? std::min<Ns>(call.count, own_time / shortest_slow_path) : call.count);
}

/// A wrapper reads the clock first, so its own time is inside the call. The rows share the cost of the readings of CPU
/// time, and the calls that are long enough for a context switch share what the sampler adds to those.
void set_aside_measuring(const Settings& settings, const Trace& trace, const trace::Prices& prices, Lane& lane) {
  const Ns readings = std::ssize(lane.timeline.usage) * prices.usage_reading;
  const auto switching_calls = [&](std::size_t i) {
    const Call& call = lane.calls.shape(i);
    return call.spins || call.paradigm != Paradigm::threads
               ? 0
               : std::min<Ns>(call.count, (lane.rows[i].end - lane.rows[i].begin) / shortest_block);
  };
  Ns all_switching = 0;
  for (std::size_t i = 0; i < lane.rows.size(); ++i) all_switching += switching_calls(i);
  const Ns switches =
      lane.timeline.usage.empty() ? 0 : lane.timeline.usage.back().blocks + lane.timeline.usage.back().preemptions;
  Fraction switching(std::min(switches, all_switching) * prices.context_switch, all_switching);
  for (std::size_t i = 0; i < lane.rows.size(); ++i) {
    const Call& call = lane.calls.shape(i);
    CallTime& time = lane.call_times[i];
    const Ns own_time = time.on_core + time.off_core;
    const Ns price = switching.of(switching_calls(i)) + readings / std::ssize(lane.rows) +
                     price_of(settings, trace, prices, call, own_time);
    if (call.implied && !call.folded && call.rest != Rest::ours) continue;
    time.measuring = call.rest == Rest::ours ? own_time : std::min(price, own_time);
    time.off_core -= std::max<Ns>(time.measuring - time.on_core, 0);
    time.on_core = std::max<Ns>(time.on_core - time.measuring, 0);
  }
}

/// The system time that neither faults nor calls account for. A call that spins does so in user code.
Ns system_time_left(const Lane& lane, const Spans& spans) {
  Ns left = lane.timeline.usage.empty() ? 0 : lane.timeline.usage.back().system;
  for (const Span& gap : spans.gaps) left -= gap.faults;
  for (std::size_t i = 0; i < lane.rows.size(); ++i) {
    const Call& call = lane.calls.shape(i);
    if (call.paradigm == Paradigm::threads && !call.spins) left -= spans.inside[i].cpu;
  }
  return std::max<Ns>(left, 0);
}

}  // namespace

void split_time(const Trace& trace, const Settings& settings, Lane& lane) {
  const Spans spans = measure_spans(trace, lane);
  shorten_unanswered(spans, lane);
  lane.call_times.reserve(lane.rows.size());
  for_each_call(lane, 0, lane.rows.size(), [&](std::size_t i, const Wait* wait) {
    lane.call_times.push_back(split_call(settings, lane, i, wait, spans.inside[i]));
  });
  discount_stalls(settings, lane);
  const trace::Host& host = trace.hosts[trace.process_of(lane.id).host];
  if (host.prices.are_paid) set_aside_measuring(settings, trace, host.prices, lane);
  const double sample_s = host.prices.samples_by_timer ? settings.timer_sample_s : settings.perf_sample_s;
  split_gaps(spans.gaps, system_time_left(lane, spans),
             host.prices.are_paid ? scaled(second, sample_s * host.prices.samples_paid) : 0, lane);
}

}  // namespace culprit::analysis
