#include "record/governor.hpp"

#include "record/job.hpp"
#include "record/switch_price.hpp"

namespace culprit::record {
namespace {

// The shares of the budget add up to more than all of it, since few programs are dear in more than one way.
constexpr double calls_share = 0.5;
constexpr double switches_share = 0.4;
constexpr double messages_share = 0.3;
constexpr double starts_share = 0.25;
constexpr double samples_share = 0.5;
/// A purse starts with, and can save, the income of this long. So a short run, or a brief burst, is recorded whole.
constexpr Ns saving_time = 500 * millisecond;

// What the thread and the launcher pay together.
constexpr Ns call_price = 1200;
constexpr Ns usage_price = 1500;
constexpr Ns message_price = 100;
/// An MPI call that repeats no earlier one has a dozen bytes of its own, which cost this much each on top.
constexpr Ns shape_byte_price = 25;
/// The runtime times its set-up. Loading it before, and unmapping it at the end, take about as much again.
constexpr Ns start_over_set_up = 2;

constexpr std::uint32_t most_thrift = 6;
/// Sites take this long to feel a change of thrift that lets them record more.
constexpr Ns shortest_thrifty_time = 250 * millisecond;

/// Short, so that a run of a second has many windows, and no round number, so that it keeps step with no timer.
constexpr Ns usual_period = 31 * millisecond;
/// The launchers of a job agree only as well as their hosts' clocks do.
constexpr Ns job_period = 251 * millisecond;
/// Sums arrive once a period, so their rate is known only over some periods.
constexpr Ns periods_per_decision = 2;
/// Windows grow again only with this much of the income to spare.
constexpr double widening_margin = 0.7;
/// The busy cores are a running mean over about this long.
constexpr Ns load_memory = 100 * millisecond;

}  // namespace

void Governor::Purse::settle(Ns time, Ns budget, Ns cost) {
  income_ = scaled(budget, share_);
  const Ns most = portion(income_, saving_time, time);
  // More busy cores bring more savings, as if they had been busy all along.
  savings_ += std::max<Ns>(most - most_, 0);
  most_ = std::max(most_, most);
  savings_ = std::clamp(savings_ + income_ - cost, -most_, most_);
}

Governor::Governor(const Manifest& manifest, wire::ArenaHeader* arena, PerfSampler* perf)
    : manifest_(manifest),
      arena_(arena),
      perf_(perf),
      steered_ns_(monotonic_now()),
      calls_(calls_share),
      samples_(switches_share),
      messages_(messages_share) {
  // Now, since the timers of a running program would spoil the calibration.
  if (perf_ != nullptr) switch_price(wire::sparse_hz);
  if (arena_ == nullptr) return;
  arena_->pace.period_ns = own_rank() ? job_period : usual_period;
  // The launchers of a job count periods from a time of day, so that their windows coincide.
  arena_->pace.origin_ns = steered_ns_ - (steered_ns_ + manifest.realtime_lead_ns) % arena_->pace.period_ns;
}

Governor::Counts Governor::count(const wire::Rows& rows) {
  const auto fresh = [](const auto& table, std::size_t& seen) {
    return std::span(table).subspan(std::exchange(seen, table.size()));
  };
  Counts counts;
  counts.calls = std::ssize(fresh(rows.calls, seen_.calls));
  for (const wire::UsageRow& usage : fresh(rows.usages, seen_.usages)) {
    const wire::UsageRow before = std::exchange(last_usages_[usage.thread], usage);
    ++counts.usages;
    counts.cpu += std::max<Ns>(usage.cpu_ns - before.cpu_ns, 0);
    counts.switches += std::max<Ns>(usage.blocks + usage.preemptions - before.blocks - before.preemptions, 0);
  }
  for (const wire::LifeRow& life : fresh(rows.lives, seen_.lives)) {
    if (life.event == wire::Life::thread_end || life.event == wire::Life::process_end) last_usages_.erase(life.thread);
  }
  for (const wire::TotalRow& total : fresh(rows.totals, seen_.totals)) counts.messages += total.count;
  for (const wire::BurstRow& burst : fresh(rows.bursts, seen_.bursts)) {
    counts.recorded_messages += std::ssize(burst.order);
    counts.messages_cost += std::ssize(burst.order) * message_price + std::ssize(burst.shapes) * shape_byte_price;
  }
  // Failed polls are many to a record. Only between windows do the totals have to stand in for records.
  if (arena_ != nullptr && arena_->pace.cadence.load().halvings == 0) counts.messages = counts.recorded_messages;
  return counts;
}

void Governor::steer(Ns now, wire::Rows& rows) {
  Counts counts = count(rows);
  counts.time = std::max<Ns>(now - std::exchange(steered_ns_, now), 1);
  const double load = std::min<double>(ratio(counts.cpu, counts.time), manifest_.cores);
  busy_cores_ += (load - busy_cores_) * std::min(ratio(counts.time, load_memory), 1.0);
  const Ns budget = scaled(counts.time, manifest_.plan.max_overhead * std::max(busy_cores_, 1.0));
  if (perf_ != nullptr) steer_sampling(now, counts, budget);
  if (arena_ == nullptr || manifest_.plan.max_overhead <= 0) return;
  steer_folding(now, counts, budget);
  steer_windows(now, counts, budget, rows);
  steer_starts(now);
}

void Governor::steer_folding(Ns now, const Counts& counts, Ns budget) {
  const Ns cost = counts.calls * call_price + counts.usages * usage_price;
  calls_.settle(counts.time, budget, cost);
  std::atomic<std::uint32_t>& thrift = arena_->pace.thrift;
  if (calls_.is_empty() && calls_.exceeds_income(cost) && thrift < most_thrift) {
    // A site with its whole burst left would take no notice of one step.
    thrift = std::min(thrift + (calls_.exceeds_income(cost / 2) ? 2 : 1), most_thrift);
    thrift_changed_ns_ = now;
  } else if (calls_.is_half_full() && thrift > 0 && now - thrift_changed_ns_ > shortest_thrifty_time) {
    --thrift;
    thrift_changed_ns_ = now;
  }
}

void Governor::steer_sampling(Ns now, const Counts& counts, Ns budget) {
  using Rate = PerfSampler::Rate;
  const wire::Plan& plan = manifest_.plan;
  const auto cost_at = [&](Rate rate) { return counts.switches * switch_price(perf_->hertz(rate)); };
  const Ns paid = cost_at(perf_->rate());
  switch_cost_ += paid;
  switches_ += counts.switches;
  samples_.settle(counts.time, budget, paid);

  const auto can_take = [&](Rate rate) {
    return ratio(perf_->hertz(rate) * sample_price, second) <= plan.max_overhead * samples_share;
  };
  const auto can_keep_up = [&](Rate rate) { return can_take(rate) && !samples_.exceeds_income(cost_at(rate)); };
  const bool is_early = now < manifest_.begin_ns + plan.fast_for_ns;
  if (perf_->is_needless()) {
    perf_->set_rate(Rate::sparse);
  } else if (plan.max_overhead <= 0) {
    perf_->set_rate(is_early ? Rate::fast : Rate::slow);
  } else if (is_early && can_keep_up(Rate::fast)) {
    perf_->set_rate(Rate::fast);
  } else {
    // Savings buy stretches of the usual rate.
    const bool is_affordable = can_keep_up(Rate::slow) || (can_take(Rate::slow) && samples_.is_half_full());
    perf_->set_rate(is_affordable ? Rate::slow : Rate::sparse);
  }
}

void Governor::steer_windows(Ns now, const Counts& counts, Ns budget, wire::Rows& rows) {
  wire::Pace& pace = arena_->pace;
  const wire::Cadence cadence = pace.cadence;
  note_cadence(rows);
  messages_.settle(counts.time, budget, counts.messages_cost);
  since_decision_.messages += counts.messages;
  since_decision_.recorded_messages += counts.recorded_messages;
  since_decision_.messages_cost += counts.messages_cost;
  income_since_ += messages_.income();
  if (now < decided_ns_ + (cadence.halvings > 0 ? periods_per_decision * pace.period_ns : 0)) return;
  // What it would have cost to record them all.
  const Counts since = std::exchange(since_decision_, {});
  const Ns cost = portion(since.messages_cost, since.messages, since.recorded_messages);
  const Ns income = std::exchange(income_since_, 0);
  decided_ns_ = now;
  if (cadence.halvings == 0 && !messages_.is_empty()) return;

  unsigned halvings = cadence.halvings;
  while (halvings < wire::Cadence::most_halvings && cost >> halvings > income) ++halvings;
  while (halvings > 0 && cost >> (halvings - 1) <= scaled(income, widening_margin)) --halvings;
  if (halvings != cadence.halvings) pace.change_cadence(cadence, static_cast<std::uint16_t>(halvings), now);
  note_cadence(rows);
}

void Governor::note_cadence(wire::Rows& rows) {
  const wire::Pace& pace = arena_->pace;
  const wire::Cadence cadence = pace.cadence;
  if (std::exchange(noted_period_, cadence.from_period) == cadence.from_period) return;
  const Ns from = pace.origin_ns + cadence.from_period * pace.period_ns;
  decided_ns_ = std::max(decided_ns_, from);
  rows.cadences.push_back({from, manifest_.process, pace.period_ns,
                           pace.period_ns >> std::min(cadence.halvings, wire::Cadence::most_halvings)});
}

void Governor::steer_starts(Ns now) {
  const Ns allowed =
      scaled(std::max(now - manifest_.begin_ns, saving_time), manifest_.plan.max_overhead * starts_share);
  // A delay that is to be added needs the runtime in every process.
  const bool can_spare = perf_ != nullptr && arena_->delay.kind == wire::Delay::Kind::none;
  arena_->pace.spares_brief_programs = can_spare && arena_->starts.cpu_ns * start_over_set_up > allowed;
}

void Governor::report(Prices& prices) const {
  prices.switch_ns = switches_ > 0 ? switch_cost_ / switches_ : 0;
  if (arena_ == nullptr || arena_->starts.count <= 0) return;
  const wire::Starts& starts = arena_->starts;
  prices.start_ns = std::clamp<Ns>(portion(starts.cpu_ns, start_over_set_up, starts.count), 0, Prices::dearest_start);
  prices.start_faults = std::clamp<Ns>(portion(starts.faults, start_over_set_up, starts.count), 0, Prices::most_faults);
}

}  // namespace culprit::record
