#include "analysis/partition.hpp"

#include "base/slabs.hpp"

namespace culprit::analysis {

Partition::Partition(const Trace& trace, const Settings& settings, Exchange& exchange)
    : trace(trace), settings(settings), exchange(exchange), places_(trace.locations.size()) {
  for (const LocationId id : trace.locations.ids()) {
    places_[id] = {trace.holders.size() > 0 ? trace.holders[id] : id.index % exchange.size(), lanes.size()};
    if (owns(id)) lanes.push_back({id, trace.locations[id], trace.timelines[id], trace.has_cpu_times});
  }
}

std::vector<Ns> Partition::slabs_of_waits() {
  SlabCutter cutter(exchange, items_in_slab(trace.locations.size()));
  for (const Lane& lane : lanes)
    cutter.add(lane.id.index, lane.waits.size(), [&](std::size_t i) { return lane.waits[i].until; });
  return cutter.cut();
}

}  // namespace culprit::analysis
