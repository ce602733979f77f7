// Messages, collectives, regions and tasks: a call depends on every notify and meet of its own generation.

#include <numeric>

#include "analysis/waits/match.hpp"

namespace culprit::analysis {
namespace {

/// `calls` are in order of time.
void match_generation(Matching& matching, std::span<const std::size_t> calls, std::vector<std::size_t>& givers) {
  const auto call_at = [&](std::size_t i) -> const Call& { return matching.records[i].call; };
  givers.clear();
  std::ranges::copy_if(calls, std::back_inserter(givers),
                       [&](std::size_t i) { return call_at(i).action != Action::await; });
  if (givers.empty()) return;
  const Gate gate = gate_of(matching, givers.front());
  bool is_passed = false;
  for (const std::size_t taker : calls) {
    if (call_at(taker).action == Action::notify || call_at(taker).open_ended) continue;
    // A collective with nothing to move may let a member go before all have come.
    const auto after =
        std::ranges::upper_bound(givers, call_at(taker).end, {}, [&](std::size_t i) { return call_at(i).begin; });
    if (after == givers.begin()) continue;
    if (after == givers.end()) matching.links[taker].passes = gate;
    is_passed |= after == givers.end();
    if (matching.records[*std::prev(after)].location != matching.records[taker].location)
      name_peer(matching, taker, *std::prev(after));
  }
  for (const std::size_t giver : givers) matching.links[giver].opens = is_passed ? gate : 0;
}

}  // namespace

void match_handoffs(Matching& matching) {
  std::vector<std::size_t> order(matching.records.size());
  std::iota(order.begin(), order.end(), 0);
  const auto generation_of = [&](std::size_t i) { return matching.records[i].call.generation; };
  std::erase_if(order, [&](std::size_t i) { return generation_of(i) == 0; });
  std::ranges::stable_sort(order, {}, generation_of);
  std::vector<std::size_t> givers;
  for (auto first = order.begin(); first != order.end();) {
    const auto last =
        std::find_if(first, order.end(), [&](std::size_t i) { return generation_of(i) != generation_of(*first); });
    match_generation(matching, {first, last}, givers);
    first = last;
  }
}

void join_dependencies(Lane& lane) {
  for (std::size_t i = 0; i + 1 < lane.links.size(); ++i) {
    Link& own = lane.links[i];
    Link& next = lane.links[i + 1];
    if (!lane.calls.shape(i).joins_next || !own.peer || (next.peer && next.released >= own.released)) continue;
    std::swap(own.object, next.object);
    std::swap(own.peer, next.peer);
    std::swap(own.peer_stack, next.peer_stack);
    std::swap(own.released, next.released);
    std::swap(own.passes, next.passes);
  }
}

}  // namespace culprit::analysis
