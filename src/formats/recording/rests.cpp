#include "formats/recording/rests.hpp"

#include "base/statistics.hpp"

namespace culprit::formats {
namespace {

/// Fewer windows than this may all have met an unusual moment.
constexpr Ns fewest_compared_windows = 6;
/// Recording a call takes no longer than this. Any more is chance.
constexpr Ns dearest_message = 400;
/// What a call in a rest still costs. No run shows that, since the wrappers are never out of the way.
constexpr Ns resting_price = 25;
constexpr double most_unpaid_share = 0.6;

}  // namespace

void RestCounter::add(const wire::MessageRow& row, std::span<const wire::CadenceRow> cadences) {
  const bool is_sum = row.role == wire::Role::sums;
  sends_ += is_sum ? row.request : row.role == wire::Role::send && row.peer != wire::no_rank ? 1 : 0;
  has_starts_ |= row.role == wire::Role::start;
  if ((row.flags & wire::message_flags::continues) != 0) return;
  const std::int64_t calls = wire::stands_for_many(row.role) ? std::max(row.tag, 0) : 1;
  if (is_sum) {
    threads_[row.thread].in_rests += calls;
    return;
  }
  const auto next = std::ranges::upper_bound(cadences, row.time_ns, {}, &wire::CadenceRow::time_ns);
  if (next == cadences.begin() || next[-1].window_ns >= next[-1].period_ns) return;
  const bool is_in_window = (row.time_ns - next[-1].time_ns) % next[-1].period_ns < next[-1].window_ns;
  (is_in_window ? threads_[row.thread].in_windows : threads_[row.thread].in_rests) += calls;
}

trace::Rests RestCounter::compare(std::span<const wire::CadenceRow> cadences, Ns begin, Ns end) const {
  Ns windows = 0;
  Ns window_time = 0;
  Ns rest_time = 0;
  for (std::size_t i = 0; i < cadences.size(); ++i) {
    const wire::CadenceRow& cadence = cadences[i];
    const Ns length = std::min(i + 1 < cadences.size() ? cadences[i + 1].time_ns : end, end) - cadence.time_ns;
    if (length <= 0 || cadence.window_ns >= cadence.period_ns) continue;
    const Ns open =
        length / cadence.period_ns * cadence.window_ns + std::min(length % cadence.period_ns, cadence.window_ns);
    windows += length / cadence.period_ns;
    window_time += open;
    rest_time += length - open;
  }
  Calls all;
  Ns threads = 0;
  std::int64_t most = 0;
  for (const auto& [thread, calls] : threads_) most = std::max(most, calls.in_rests);
  for (const auto& [thread, calls] : threads_) {
    // The pace is set by those that make the most calls.
    if (!is_most_of(calls.in_rests, most)) continue;
    all.in_windows += calls.in_windows;
    all.in_rests += calls.in_rests;
    ++threads;
  }
  if (windows < fewest_compared_windows || all.in_windows == 0) return {};
  const Ns price = std::clamp<Ns>(
      portion(window_time, threads, all.in_windows) - portion(rest_time, threads, all.in_rests), 0, dearest_message);
  // The windows stand for the rests with as many calls as would have fitted at their own pace.
  const Ns unpaid = price * portion(all.in_windows, rest_time, window_time);
  return {
      .is_measured = true,
      .message_price = resting_price + price,
      .unpaid = unpaid,
      .unpaid_share = std::min(ratio(unpaid, threads * rest_time), most_unpaid_share) * ratio(rest_time, end - begin)};
}

}  // namespace culprit::formats
