#include "analysis/critical_path/critical_path.hpp"

namespace culprit::analysis {
namespace {

struct Token {
  LocationId location;
  Ns time = 0;
  Ns stay_until = 0;  ///< Folded waits point both ways, so after crossing at one the walk stays for its window.
};

/// Where the path goes on from a wait, or nowhere if it stays.
Token cross(const Teams& teams, const Lane& lane, const Wait& wait, const Token& token) {
  if (wait.call == Wait::no_call || !wait.peer || wait.until > token.stay_until) return {};
  const Call& call = lane.timeline.calls[wait.call];
  // A location that spins or is parked was itself waiting, for something unseen that may well have been this one.
  const Portrait& peer = teams.portraits[wait.peer];
  const bool was_waiting = peer.spin > peer.busy || (wait.kind == WaitKind::join && teams.of(wait.peer).is_parked);
  if (call.open_ended || (was_waiting && (wait.until - wait.begin) * 20 < wait.until - lane.location.begin)) return {};
  if (call.folded)
    return (wait.until - wait.begin) * 2 > call.to - call.from ? Token{wait.peer, wait.until, call.from} : Token();
  const Ns released = std::min(lane.links[wait.call].released, wait.until);
  return released > wait.begin ? Token{wait.peer, released, released - 1} : Token();
}

/// Adds the location's stretch of the path, and returns where the path came from.
Token walk(const Teams& teams, const Lane& lane, const Token& token, Tally& tally) {
  for (std::size_t i = lane.wait_after(token.time); i-- > 0;) {
    if (const Token next = cross(teams, lane, lane.waits[i], token); next.location) {
      add_interval(lane, next.time, token.time, &tally);
      return next;
    }
  }
  add_interval(lane, lane.location.begin, token.time, &tally);
  if (!lane.location.creator) return {};
  const Ns created = std::min(lane.location.created, token.time);
  return {lane.location.creator, created, std::min(created, token.stay_until)};
}

/// The first location if it ended the run; in a run that was cut off, the busiest one that was still there.
LocationId last_location(const Trace& trace, const Teams& teams) {
  const auto rank = [&](LocationId id) {
    const trace::Location& location = trace.locations[id];
    return std::tuple(location.end, !location.cut && trace.complete, trace.complete ? 0 : teams.portraits[id].busy);
  };
  const std::vector<LocationId> all = trace.locations.ids();
  return *std::ranges::max_element(all, {}, rank);
}

}  // namespace

Tally trace_critical_path(Partition& partition, const Teams& teams) {
  Tally tally;
  const LocationId last = last_location(partition.trace, teams);
  const Ns end = partition.trace.locations[last].end;
  Token token = partition.owns(last) ? Token{last, end, end} : Token();
  while (true) {
    while (token.location && partition.owns(token.location))
      token = walk(teams, partition.lane(token.location), token, tally);
    Mail<Token> mail(partition.exchange);
    if (token.location) mail.send_to_all(token);
    const std::vector<Token> received = mail.deliver();
    if (received.empty()) return tally;
    token = partition.owns(received.front().location) ? received.front() : Token();
  }
}

}  // namespace culprit::analysis
