#include "analysis/devices/use.hpp"

#include "analysis/devices/starving.hpp"
#include "base/parcel.hpp"
#include "base/sort.hpp"

namespace culprit::analysis {
namespace {

/// In the order of the fields of DeviceTimes.
enum class Layer : std::uint8_t { computing, pinned, pageable, transferring, waiting };

struct DeviceBurst {
  Ns begin = 0;
  Ns end = 0;
  LocationId stream;
  std::uint32_t row = 0;
  Layer layer = Layer::computing;
};

const Dependency* launch_of(const Trace& trace, LocationId stream, std::size_t row) {
  for (const Dependency& one : dependencies_of(trace.timelines[stream], row - 1)) {
    if (trace.objects[one.object].wait == WaitKind::launch) return &one;
  }
  return nullptr;
}

/// In order of their beginnings. A collective is two: its wait, and the rest.
Column<DeviceBurst> list_bursts(const Trace& trace, DeviceId id, DeviceUse& use) {
  Column<DeviceBurst> bursts;
  std::map<StackId, OperationTime> operations;
  std::map<std::tuple<DeviceId, ObjectId, StackId>, Ns> late;
  for (const LocationId stream : trace.devices[id].streams) {
    const trace::Timeline& timeline = trace.timelines[stream];
    for (std::uint32_t i = 1; i < timeline.calls.size(); i += 2) {
      const Call call = timeline.calls[i];
      const bool is_collective = call.action == Action::meet;
      const bool is_in_focus = call.end > trace.focus_begin;
      Ns ready = call.begin;
      for (const Dependency& one : is_collective ? dependencies_of(timeline, i) : std::span<const Dependency>()) {
        ready = std::clamp(Ns{one.released}, call.begin, call.end);
        if (ready == call.begin) continue;
        bursts.push_back({call.begin, ready, stream, i, Layer::waiting});
        if (is_in_focus && one.peer)
          late[{trace.locations[one.peer].device, one.object, call.stack}] += ready - call.begin;
      }
      const Layer copy =
          call.object && trace.objects[call.object].type == ObjectType::pageable_copy ? Layer::pageable : Layer::pinned;
      bursts.push_back({ready, call.end, stream, i,
                        is_collective ? Layer::transferring
                        : call.object ? copy
                                      : Layer::computing});
      if (!is_in_focus) continue;
      const auto [entry, is_new] =
          operations.try_emplace(call.stack, OperationTime{id, call.stack, {}, call.object, is_collective});
      if (const Dependency* launch = entry->second.launched_at ? nullptr : launch_of(trace, stream, i))
        entry->second.launched_at = launch->peer_stack;
      ++entry->second.count;
      entry->second.time += call.duration();
    }
  }
  for (const auto& [stack, operation] : operations) use.operations.push_back(operation);
  for (const auto& [key, time] : late)
    use.late.push_back({id, std::get<0>(key), std::get<1>(key), std::get<2>(key), time});
  sort_by(bursts, &DeviceBurst::begin);
  return bursts;
}

/// The time in the focus that the bursts up to a layer cover.
Ns cover(const Trace& trace, const Column<DeviceBurst>& bursts, Layer highest) {
  Ns sum = 0;
  Ns covered = trace.focus_begin;
  for (const DeviceBurst& burst : bursts) {
    if (burst.layer > highest) continue;
    sum += overlap(burst.begin, burst.end, covered, burst.end);
    covered = std::max(covered, burst.end);
  }
  return sum;
}

void add_device(const Trace& trace, DeviceId id, Starving& starving, DeviceUse& use) {
  const Column<DeviceBurst> bursts = list_bursts(trace, id, use);
  DeviceTimes& times = use.times.emplace_back(DeviceTimes{id});
  Ns covered = bursts.front().begin;
  starving.start(id);
  const auto explain = [&](Ns from, const DeviceBurst& next, bool is_in_span) {
    starving.explain(from, next.begin, launch_of(trace, next.stream, next.row),
                     dependencies_of(trace.timelines[next.stream], next.row - 1), is_in_span);
  };
  if (trace.focus_begin < covered) explain(trace.focus_begin, bursts.front(), false);
  for (const DeviceBurst& burst : bursts) {
    if (burst.begin > covered) explain(covered, burst, true);
    times.busy += overlap(burst.begin, burst.end, covered, burst.end);
    times.kernels +=
        burst.layer < Layer::transferring ? overlap(burst.begin, burst.end, trace.focus_begin, burst.end) : 0;
    covered = std::max(covered, burst.end);
  }
  times.span = covered - bursts.front().begin;
  Ns below = 0;
  for (std::uint8_t layer = 0;
       Ns * time : {&times.computing, &times.pinned, &times.pageable, &times.transferring, &times.waiting})
    below += * time = cover(trace, bursts, static_cast<Layer>(layer++)) - below;
}

}  // namespace

std::span<const Dependency> dependencies_of(const trace::Timeline& timeline, std::size_t call) {
  return std::ranges::equal_range(timeline.dependencies, call, {},
                                  [](const Dependency& one) -> std::size_t { return one.call; });
}

DeviceUse gather_device_use(Partition& partition) {
  const Trace& trace = partition.trace;
  DeviceUse all;
  if (trace.devices.size() == 0) return all;
  // The partition that has a process's main thread can read all of that process's timelines.
  std::map<LocationId, std::vector<DeviceId>> by_host;
  for (const DeviceId id : trace.devices.ids()) {
    if (partition.owns(trace.devices[id].host)) by_host[trace.devices[id].host].push_back(id);
  }
  DeviceUse own;
  for (const auto& [host, devices] : by_host) {
    Starving starving(trace, partition.settings, host);
    for (const DeviceId id : devices) add_device(trace, id, starving, own);
    starving.finish(own);
  }
  Packer packer;
  packer.put(own.times, own.idle, own.cuts, own.operations, own.late);
  std::vector<std::string> parcels(partition.exchange.size());
  parcels.front() = packer.take();
  for (const std::string& parcel : partition.exchange.trade(std::move(parcels))) {
    if (parcel.empty()) continue;
    Unpacker(parcel).get(own.times, own.idle, own.cuts, own.operations, own.late);
    const auto add = [](auto& rows, const auto& more) { rows.insert(rows.end(), more.begin(), more.end()); };
    add(all.times, own.times);
    add(all.idle, own.idle);
    add(all.cuts, own.cuts);
    add(all.operations, own.operations);
    add(all.late, own.late);
  }
  std::ranges::sort(all.times, {}, &DeviceTimes::id);
  sort_by(all.operations, &OperationTime::device);
  return all;
}

}  // namespace culprit::analysis
