// Divides the CPU time between calls into the user's, the kernel's, spinning and synchronising, and gives each a place
// in time. One gap seldom has enough samples for that. So gaps that end at the same call are pooled with their
// neighbours in time until they have enough, and a long gap is cut into parts that each have.

#include <optional>

#include "analysis/accounting/segments.hpp"
#include "analysis/accounting/split.hpp"

namespace culprit::analysis {
namespace {

/// This many samples give a share to within about an eighth, and still show where in the run it was.
constexpr Ns samples_in_pool = 16;
/// Samples come at regular intervals, so gaps that each last this many say how they were spent even without a full
/// pool.
constexpr Ns periods_in_telling_gap = 2;

/// CPU time that is no page fault, with the samples that fell in it.
struct Sampled {
  Ns cpu = 0;
  std::array<Ns, 4> weights{};  ///< By trace::SampleKind.
  Ns samples = 0;
  Ns gaps = 0;

  [[nodiscard]] Ns weight() const { return weights[0] + weights[1] + weights[2] + weights[3]; }
  [[nodiscard]] Ns weight_of(trace::SampleKind kind) const { return weights[static_cast<std::size_t>(kind)]; }
  void add(const trace::Sample& sample) {
    weights[static_cast<std::size_t>(sample.kind)] += sample.weight;
    ++samples;
  }
  void add(const Sampled& more) {
    cpu += more.cpu;
    std::ranges::transform(weights, more.weights, weights.begin(), std::plus());
    samples += more.samples;
    gaps += more.gaps;
  }
};

using Samples = std::span<const trace::Sample>;

/// Adds the parts of one gap, with all their CPU time as the user's. The samples in each say how much of it that had.
void add_parts(Ns begin, Ns end, const Span& span, Samples samples, Column<GapTime>& parts) {
  const std::size_t first = parts.size();
  Ns weight = 0;
  parts.push_back({.begin = begin, .end = end});
  for (std::size_t i = 0; std::ssize(samples) >= 2 * samples_in_pool && i < samples.size(); ++i) {
    weight += samples[i].weight;
    parts.back().user += samples[i].weight;
    const bool is_full = (i + 1) % samples_in_pool == 0 && i + samples_in_pool < samples.size();
    if (!is_full || samples[i].time <= parts.back().begin) continue;
    parts.back().end = samples[i].time + 1;
    parts.push_back({.begin = parts.back().end, .end = end});
  }
  const std::span<GapTime> own(parts.begin() + first, parts.end());
  Ns covered = 0;
  for (Fraction share(std::min(span.cpu, weight), weight); GapTime & part : own)
    covered += part.user = std::min(share.of(part.user), part.end - part.begin);
  // What no sample covers, and the blocking, are in the time that the samples leave.
  Fraction uncovered(span.cpu - covered, end - begin - covered);
  Fraction blocked(span.blocked, end - begin - span.cpu);
  Fraction faults(span.faults, span.cpu);
  for (GapTime& part : own) {
    part.user += uncovered.of(part.end - part.begin - part.user);
    part.blocked = blocked.of(part.end - part.begin - part.user);
    part.fault = faults.of(part.user);
    part.user -= part.fault;
  }
}

/// Puts the parts into pools, in order of time.
class Pools {
 public:
  explicit Pools(Ns period) : period_(period) {}

  /// Returns the number of the pool, which `merged` may later redirect.
  std::size_t add(StackId call, const Sampled& part) {
    Site& site = sites_[call];
    if (!site.open) {
      site.open = all.size();
      merged.push_back(all.size());
      all.emplace_back();
    }
    const std::size_t number = *site.open;
    all[number].add(part);
    if (all[number].cpu >= samples_in_pool * period_) site.full = std::exchange(site.open, std::nullopt);
    return number;
  }

  /// What is left over joins its call's last full pool, or else the other leftovers.
  void close() {
    std::optional<std::size_t> leftovers;
    for (const auto& [call, site] : sites_) {
      if (!site.open || all[*site.open].cpu >= all[*site.open].gaps * periods_in_telling_gap * period_) continue;
      if (!site.full && !leftovers) leftovers = site.open;
      const std::size_t target = merged[*site.open] = site.full.value_or(leftovers.value_or(0));
      if (target != *site.open) all[target].add(std::exchange(all[*site.open], {}));
    }
  }

  std::vector<Sampled> all;
  std::vector<std::size_t> merged;

 private:
  struct Site {
    std::optional<std::size_t> open, full;
  };

  Ns period_;
  std::map<StackId, Site> sites_;
};

/// How each pool divides. Where the sampler leaves the kernel out, the time that no sample covers is the kernel's, as
/// far as there is system time for it.
std::vector<GapTime> divide_pools(const std::vector<Sampled>& pools, Ns system, Ns sample_price) {
  const auto uncovered_in = [](const Sampled& pool) { return std::max<Ns>(pool.cpu - pool.weight(), 0); };
  Sampled whole;
  Ns uncovered = 0;
  for (const Sampled& pool : pools) {
    whole.add(pool);
    uncovered += uncovered_in(pool);
  }
  Fraction kernel(std::min(uncovered_in(whole), system), uncovered);
  std::vector<GapTime> divisions;
  for (const Sampled& pool : pools) {
    GapTime& division = divisions.emplace_back(GapTime{.kernel = kernel.of(uncovered_in(pool))});
    division.measuring = std::min(pool.samples * sample_price, pool.cpu - division.kernel);
    const Ns sampled = pool.cpu - division.kernel - division.measuring;
    division.spin = portion(sampled, pool.weight_of(trace::SampleKind::spin), pool.weight());
    division.sync = portion(sampled, pool.weight_of(trace::SampleKind::synchronising), pool.weight());
    const Ns ours = portion(sampled, pool.weight_of(trace::SampleKind::measuring), pool.weight());
    division.measuring += ours;
    division.user = sampled - division.spin - division.sync - ours;
  }
  return divisions;
}

}  // namespace

void split_gaps(const Column<Span>& spans, Ns system, Ns sample_price, Lane& lane) {
  std::vector<trace::Sample> samples;
  Sampled whole;
  for (const trace::Sample& sample : lane.timeline.samples) {
    if (sample.is_of_user_code()) whole.add(samples.emplace_back(sample));
  }
  const Ns period = samples.empty() ? lane.location.end - lane.location.begin : whole.weight() / whole.samples;
  const auto sample_at = [&](Ns time) { return std::ranges::lower_bound(samples, time, {}, &trace::Sample::time); };
  Column<GapTime>& parts = lane.gap_times;
  std::vector<StackId> ending_calls;
  for (std::size_t i = 0; i < spans.size(); ++i) {
    const Ns begin = lane.gap_begin(i);
    const Ns end = lane.gap_end(i);
    if (begin >= end) continue;
    const bool is_long = spans[i].cpu >= samples_in_pool * period;
    add_parts(begin, end, spans[i], is_long ? Samples(sample_at(begin), sample_at(end - 1)) : Samples(), parts);
    ending_calls.resize(parts.size(), i < lane.rows.size() ? lane.calls.shape(i).stack : StackId());
  }

  // A folded call's place is arbitrary, so a sample in a call belongs to the last part before it that has CPU time.
  Pools pools(period);
  std::vector<std::size_t> pool_of(parts.size());
  auto sample = samples.begin();
  for (std::size_t i = 0, next = 0; i < parts.size(); i = next) {
    Sampled part{.cpu = parts[i].user, .gaps = 1};
    for (next = i + 1; next < parts.size() && parts[next].user == 0;) ++next;
    for (; sample != samples.end() && (next == parts.size() || sample->time < parts[next].begin); ++sample)
      part.add(*sample);
    pool_of[i] = pools.add(ending_calls[i], part);
  }
  pools.close();

  const std::vector<GapTime> divisions = divide_pools(pools.all, system, sample_price);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const GapTime& division = divisions[pools.merged[pool_of[i]]];
    Fraction share(parts[i].user, division.cpu());
    for (const auto field : {&GapTime::user, &GapTime::kernel, &GapTime::spin, &GapTime::sync, &GapTime::measuring})
      parts[i].*field = share.of(division.*field);
  }
}

}  // namespace culprit::analysis
