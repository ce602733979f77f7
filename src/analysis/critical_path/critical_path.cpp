#include "analysis/critical_path/critical_path.hpp"
#include "base/sort.hpp"

namespace culprit::analysis {
namespace {

/// The path stays with a location whose wait for a spinning or parked one is this many times shorter than its life.
constexpr Ns life_over_brief_wait = 20;
/// The cores are full if the program had this share of their time. Starting, ending and measuring take the rest.
constexpr double full_share = 0.8;

struct Token {
  LocationId location;
  Ns time = 0;
  Ns stay_until = 0;  ///< Folded waits point both ways, so after crossing at one the walk stays for its window.
};

/// A wait at which the path may leave a location.
struct Crossing {
  LocationId location;
  Ns until = 0;
  Token next;
};

struct PathStretch {
  LocationId location;
  Ns from = 0;
  Ns to = 0;
};

/// The locations whose work sets the run time, if there is enough of it to fill a core.
struct Fillers {
  std::vector<LocationId> busiest;  ///< One for each core.
  bool fill_all_cores = false;
};

Fillers find_fillers(const Trace& trace, const Teams& teams) {
  Ns cpu = 0;
  std::size_t cores = 0;
  for (const trace::Timeline& timeline : trace.timelines) cpu += timeline.usage.empty() ? 0 : timeline.usage.back().cpu;
  for (const trace::Host& host : trace.hosts) cores += host.cores;
  if (cpu <= scaled(trace.duration, full_share)) return {};
  std::vector<LocationId> busiest = trace.locations.ids();
  rank_by(busiest, [&](LocationId id) { return teams.summaries[id].busy; });
  busiest.resize(std::min(busiest.size(), cores));
  return {busiest, cpu > scaled(trace.duration, full_share * static_cast<double>(cores))};
}

bool is_brief(const Lane& lane, const Wait& wait) {
  return (wait.until - wait.begin) * life_over_brief_wait < wait.until - lane.location.begin;
}

/// On full cores it is work that sets the run time, so a wait that nobody is seen to end leads to those that fill them.
/// So does a housekeeping thread's, even if they fill only one.
Token cross_to_work(const Trace& trace, const Teams& teams, const Fillers& fillers, const Lane& lane,
                    const Wait& wait) {
  if (!wait.is_idle || is_brief(lane, wait) || std::ranges::count(fillers.busiest, lane.id) > 0 ||
      (!fillers.fill_all_cores && teams.works(trace, lane.id)))
    return {};
  for (const LocationId id : fillers.busiest) {
    const Ns until = std::min(wait.until, trace.locations[id].end);
    if (until > std::max(wait.begin, trace.locations[id].begin)) return {id, until, until};
  }
  return {};
}

/// Where the path goes on from a wait, or nowhere if it stays.
Token cross(const Teams& teams, const Lane& lane, const Wait& wait) {
  if (wait.call == no_call) return {};
  // A location that spins or is parked was itself waiting, for something unseen that may well have been this one.
  const LocationSummary& peer = teams.summaries[wait.peer];
  const bool was_waiting = peer.spin > peer.busy || (wait.kind == WaitKind::join && teams.of(wait.peer).is_parked);
  if (was_waiting && is_brief(lane, wait)) return {};
  const Call& call = lane.calls.shape(wait.call);
  if (call.open_ended) return {};
  if (call.folded)
    return is_most_of(wait.until - wait.begin, call.to - call.from) ? Token{wait.peer, wait.until, call.from} : Token();
  // The wait for a lock goes on after its release, until the waiter has woken.
  const Ns released = call.action == Action::acquire
                          ? std::min(Ns{lane.dependencies_of(wait.call).back().released}, wait.until)
                          : wait.until;
  return released > wait.begin ? Token{wait.peer, released, released} : Token();
}

/// Follows the path through one slab's crossings, which are in order of time for each location.
class Walker {
 public:
  Walker(Partition& partition, Token start)
      : partition_(partition), token_(start), ranges_(partition.trace.locations.size()) {}

  void walk(const std::vector<Crossing>& crossings, Ns slab_begin, Mail<PathStretch>& stretches) {
    std::ranges::fill(ranges_, std::pair<std::size_t, std::size_t>());
    for (std::size_t i = 0; i < crossings.size(); ++i) {
      auto& [first, last] = ranges_[crossings[i].location];
      if (first == last) first = i;
      last = i + 1;
    }
    while (token_.location) {
      // A crossing is taken once at most, so equal times cannot make a loop.
      auto& [first, last] = ranges_[token_.location];
      while (last > first && crossings[last - 1].until > std::min(token_.time, token_.stay_until)) --last;
      const trace::Location& location = partition_.trace.locations[token_.location];
      if (last == first && slab_begin >= location.begin) return;
      const Ns created = std::min(location.created, token_.time);
      const Token next = last > first ? crossings[last - 1].next
                                      : Token{location.creator, created, std::min(created, token_.stay_until)};
      stretches.send(partition_.owner_of(token_.location),
                     {token_.location, last > first ? next.time : location.begin, token_.time});
      last = std::max(last, first + 1) - 1;
      token_ = next;
    }
  }

 private:
  Partition& partition_;
  Token token_;
  Table<LocationId, std::pair<std::size_t, std::size_t>> ranges_;
};

/// The first location if it ended the run; in a run that was cut off, the busiest one that was still there.
LocationId last_location(const Trace& trace, const Teams& teams) {
  const auto rank = [&](LocationId id) {
    const trace::Location& location = trace.locations[id];
    return std::tuple(location.end, !location.cut && trace.complete, trace.complete ? 0 : teams.summaries[id].busy);
  };
  const std::vector<LocationId> all = trace.locations.ids();
  return *std::ranges::max_element(all, {}, rank);
}

}  // namespace

std::vector<Tally> trace_critical_path(Partition& partition, const Teams& teams, const std::vector<Ns>& slabs,
                                       std::vector<diagnosis::Leg>* legs) {
  std::vector<Tally> tallies(partition.lanes.size());
  if (partition.trace.locations.size() == 0) return tallies;
  const LocationId last = last_location(partition.trace, teams);
  const Ns end = partition.trace.locations[last].end;
  Walker walker(partition, {last, end, end});
  const Fillers fillers = find_fillers(partition.trace, teams);
  Mail<Crossing> mail(partition.exchange);
  Mail<PathStretch> stretches(partition.exchange);
  std::vector<Crossing> crossings;
  Ledger ledger(keys_for(partition.trace.code));
  for (std::size_t slab = slabs.size() - 1; slab-- > 0;) {
    for (const Lane& lane : partition.lanes) {
      for (std::size_t i = lane.wait_after(slabs[slab]);
           i < lane.waits.size() && lane.waits[i].until <= slabs[slab + 1]; ++i) {
        const Wait& wait = lane.waits[i];
        const Token next =
            wait.peer ? cross(teams, lane, wait) : cross_to_work(partition.trace, teams, fillers, lane, wait);
        if (next.location) mail.send_to_first({lane.id, wait.until, next});
      }
    }
    mail.deliver_into(crossings);
    if (partition.exchange.rank() == 0) walker.walk(crossings, slabs[slab], stretches);
    stretches.deliver([&](const PathStretch& stretch, std::size_t /*sender*/) {
      if (legs != nullptr) legs->push_back({static_cast<int>(stretch.location.index), stretch.from, stretch.to});
      tally_interval(partition.lane(stretch.location), stretch.from, stretch.to, ledger,
                     tallies[partition.index_of(stretch.location)]);
    });
  }
  return tallies;
}

}  // namespace culprit::analysis
