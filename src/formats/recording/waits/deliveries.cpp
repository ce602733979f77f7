// Data that arrives long after it was sent, as when TCP holds a small write back.

#include "formats/recording/waits/sources.hpp"

namespace culprit::formats {
namespace {

using trace::Action;
using trace::Call;
using trace::LocationId;

/// No wake-up takes this long, unless the thread has no core.
constexpr Ns shortest_delivery = 20 * millisecond;
constexpr std::size_t least_deliveries = 3;

bool is_on_socket(const trace::Trace& trace, const Call& call, Action action) {
  return call.action == action && !call.folded && !call.open_ended && call.object &&
         trace.objects[call.object].type == trace::ObjectType::socket;
}

}  // namespace

void recognise_slow_deliveries(const trace::Trace& trace, CallLists& lists) {
  const auto is_long_read = [&](const Call& call) {
    return call.duration() >= shortest_delivery && is_on_socket(trace, call, Action::await) && !call.failed;
  };
  std::map<trace::ObjectId, std::set<Ns>> writes;
  for (const std::vector<Call>& calls : lists) {
    for (const Call& call : calls) {
      if (is_long_read(call)) writes.try_emplace(call.object);
    }
  }
  std::set<trace::ObjectId> with_folds;
  for (const std::vector<Call>& calls : lists) {
    for (const Call& call : calls) {
      if (call.action != Action::notify || !writes.contains(call.object)) continue;
      if (call.folded) with_folds.insert(call.object);
      writes[call.object].insert(call.begin);
    }
  }
  for (const LocationId id : trace.locations.ids()) {
    std::map<std::size_t, Ns> sent;  // By the read's place in the list.
    Ns in_transit = 0;
    for (std::size_t i = 0; i < lists[id].size(); ++i) {
      const Call& read = lists[id][i];
      if (!is_long_read(read) || with_folds.contains(read.object)) continue;
      const auto after = writes[read.object].upper_bound(read.end);
      if (after == writes[read.object].begin() || read.begin - *std::prev(after) > shortest_delivery) continue;
      const Ns time = std::max({*std::prev(after), read.begin + read.lag, read.begin});
      if (read.end - time < shortest_delivery) continue;
      sent[i] = time;
      in_transit += read.end - time;
    }
    const Column<trace::Usage>& usage = trace.timelines[id].usage;
    if (sent.size() < least_deliveries || usage.empty() || is_most_of(usage.back().delay, in_transit)) continue;
    std::vector<Call> calls;
    for (std::size_t i = 0; i < lists[id].size(); ++i) {
      Call& read = calls.emplace_back(lists[id][i]);
      if (!sent.contains(i)) continue;
      const Call delivery{sent[i], std::exchange(read.end, sent[i]), Action::io, read.object, read.stack};
      read.count = 0;
      calls.push_back(delivery);
    }
    lists[id] = std::move(calls);
  }
}

}  // namespace culprit::formats
