#include "formats/gpu/queues.hpp"
#include "base/sort.hpp"

namespace culprit::formats::gpu {
namespace {

/// A queued operation starts within this time of the one before it.
constexpr Ns longest_queued_gap = 50 * microsecond;
/// The search for the last operation to end passes over this many at most.
constexpr std::ptrdiff_t most_passed_over = 64;

}  // namespace

Queues::Queues(const std::vector<HostThread>& threads, std::vector<Stream>& streams)
    : threads_(threads), streams_(streams), queued_(streams.size()) {
  for (std::uint32_t thread = 0; thread < threads.size(); ++thread) {
    for (std::uint32_t i = 0; i < threads[thread].calls.size(); ++i) {
      if (const std::uint32_t correlation = threads[thread].calls[i].correlation; correlation != 0)
        calls_.try_emplace(correlation, Place{thread, i});
    }
  }
  for (std::uint32_t stream = 0; stream < streams.size(); ++stream) {
    Column<Operation>& all = streams[stream].operations;
    sort_by(all, [](const Operation& one) { return std::pair(one.begin, one.correlation); });
    Ns queued = -events::latest_time;
    for (std::uint32_t i = 0; i < all.size(); ++i) {
      // Times are rounded, and a kernel may start while the last one drains.
      if (i > 0) all[i].begin = std::max(all[i].begin, all[i - 1].end);
      all[i].end = std::max(all[i].end, all[i].begin);
      const Place launch = call_with(all[i].correlation);
      if (launch) operations_.try_emplace(all[i].correlation, Place{stream, i});
      if (launch || (i > 0 && all[i].begin - all[i - 1].end > longest_queued_gap))
        queued = std::max(queued, launch ? call(launch).begin : all[i].begin);
      queued_[stream].push_back(queued);
      by_end_.push_back({stream, i});
    }
  }
  sort_by(by_end_, [&](Place at) { return operation(at).end; });
}

Place Queues::call_with(std::uint32_t correlation) const {
  const auto found = calls_.find(correlation);
  return found == calls_.end() ? Place() : found->second;
}

Place Queues::operation_with(std::uint32_t correlation) const {
  const auto found = operations_.find(correlation);
  return found == operations_.end() ? Place() : found->second;
}

std::uint32_t Queues::stream_with(std::int64_t id) const {
  const auto found = std::ranges::find(streams_, id, &Stream::id);
  return found == streams_.end() ? Place::none : found - streams_.begin();
}

Place Queues::last_queued_before(std::uint32_t stream, Ns time) const {
  if (stream == Place::none) return {};
  const auto count =
      static_cast<std::uint32_t>(std::ranges::lower_bound(queued_[stream], time) - queued_[stream].begin());
  return count == 0 ? Place() : Place{stream, count - 1};
}

Place Queues::last_to_end(Ns from, Ns to, Ns queued_by, std::uint32_t besides) const {
  const Place* after =
      std::ranges::upper_bound(by_end_, to + clock_slack, {}, [&](Place at) { return operation(at).end; });
  for (const Place* at = after; at != by_end_.begin() && after - at < most_passed_over && operation(at[-1]).end >= from;
       --at) {
    if (at[-1].owner != besides && queued(at[-1]) <= queued_by) return at[-1];
  }
  return {};
}

}  // namespace culprit::formats::gpu
