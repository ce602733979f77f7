// Makes each process's timelines, tells all partitions of its locations, and then numbers those alike everywhere.

#include <fmt/format.h>

#include "base/parcel.hpp"
#include "base/statistics.hpp"
#include "formats/gpu/collectives.hpp"

namespace culprit::formats::gpu {
namespace {

using events::LocationEvents;
using trace::LocationId;

/// A first step that takes this many times as long as the later ones compiles, tunes and allocates.
constexpr double warm_up_over_usual = 1.5;

/// What all partitions learn of a process. Its locations are its threads, its streams and its tracer's rows.
struct Outline {
  enum class Use : std::uint8_t { thread, bystander, stream, tracers };
  int rank = -1;
  std::size_t order = 0;
  std::size_t holder = 0;
  std::size_t first_held = 0;  ///< Among the holder's locations.
  std::string name;
  std::vector<std::string> names;
  std::vector<Use> uses;
  std::vector<std::int64_t> devices;
  std::vector<std::string> groups;
  std::vector<std::uint32_t> members;  ///< For each group, the location that stands for its device.
  std::vector<trace::Iteration> iterations;
  Ns warm = 0;

  template <class Visit>
  void visit_fields(Visit visit) {
    visit(rank, order, holder, first_held, name, names, uses, devices, groups, members, iterations, warm);
  }
};

NestedProcess nest_process(Process given, Nester& nester) {
  NestedProcess process{std::move(given)};
  for (Thread& thread : process.given.threads) {
    if (!thread.ranges.empty()) process.threads.push_back(nester.nest(std::move(thread)));
  }
  const auto main = std::ranges::min_element(process.threads, {}, [](const HostThread& one) {
    return std::tuple(one.steps.empty(), one.is_backward, one.calls.empty(), !one.is_main, -std::ssize(one.calls));
  });
  if (main != process.threads.end()) std::rotate(process.threads.begin(), main, main + 1);
  std::ranges::sort(process.given.streams, {}, [](const Stream& one) { return std::pair(one.device, one.id); });
  return process;
}

/// When the part of the trace begins that stands for a long run.
Ns end_of_warm_up(const NestedProcess& process, const Queues& queues) {
  Ns first = events::latest_time;
  Ns last = -events::latest_time;
  for (const Stream& stream : process.given.streams) {
    const Operation& operation = stream.operations.front();
    const Place launch = queues.call_with(operation.correlation);
    first = std::min(first, launch ? std::min(queues.call(launch).begin, operation.begin) : operation.begin);
    last = std::max(last, stream.operations.back().begin);
  }
  if (process.threads.empty()) return first;
  const HostThread& main = process.threads.front();
  std::vector<Ns> lengths;
  lengths.reserve(main.steps.size());
  for (const Step& step : main.steps) lengths.push_back(step.end - step.begin);
  std::size_t cold = 0;
  const Ns usual =
      lengths.empty() ? 0 : quantile(std::vector(lengths.begin() + std::ssize(lengths) / 2, lengths.end()), 1.0 / 2);
  while (cold < lengths.size() / 2 && lengths[cold] > scaled(usual, warm_up_over_usual) && main.steps[cold].end < last)
    ++cold;
  Ns warm = main.steps.empty() ? first : main.steps[cold].begin;
  for (const Ns end : main.warm_up_ends) warm = std::max(warm, end < last ? end : warm);
  return warm;
}

void add_stream_rows(const Stream& stream, const WorkKinds& kinds, events::Catalogue& catalogue, LocationEvents& own) {
  using trace::ObjectType;
  const trace::Call blank{
      .action = trace::Action::await, .stack = events::Catalogue::root, .paradigm = trace::Paradigm::device};
  const std::uint32_t wait = own.shape_of(blank);
  Column<trace::CallRow>& rows = own.timeline.calls.rows;
  rows.reserve(2 * stream.operations.size() + 1);
  Ns now = own.summary.begin = std::min(own.summary.begin, stream.operations.front().begin);
  for (const Operation& operation : stream.operations) {
    const Work kind = kinds[operation.region.index];
    trace::Call call = blank;
    call.stack = catalogue.push(events::Catalogue::root, operation.region);
    call.action = kind == Work::exchange ? trace::Action::meet : trace::Action::overhead;
    call.rest = kind == Work::exchange ? trace::Rest::usual : trace::Rest::work;
    if (kind == Work::pageable_copy || kind == Work::pinned_copy)
      call.object =
          device_object(catalogue, kind == Work::pinned_copy ? ObjectType::pinned_copy : ObjectType::pageable_copy,
                        trace::WaitKind::device);
    rows.push_back({std::exchange(now, operation.end), operation.begin, wait});
    rows.push_back({operation.begin, operation.end, own.shape_of(call)});
  }
  rows.push_back({now, now, wait});
  own.summary.end = now;
}

/// A process whose locations are in the shard, but not yet their dependencies.
struct Unwired {
  Outline outline;
  Wiring wiring;
  Collectives collectives;
  std::uint32_t first_stream = 0;
};

/// Adds the process's locations to the shard, with ids and groups that count from 0 within the process.
Unwired add_process(NestedProcess process, WorkKinds& kinds, events::Shard& shard) {
  events::Catalogue& catalogue = shard.catalogue;
  Process& given = process.given;
  while (kinds.size() < catalogue.regions.size())
    kinds.push_back(work_of(catalogue.regions[RegionId(kinds.size())].name));
  Ns begin = events::latest_time;
  Ns end = -events::latest_time;
  for (const HostThread& thread : process.threads)
    std::tie(begin, end) = std::pair(std::min(begin, thread.begin), std::max(end, thread.end));
  for (const Stream& stream : given.streams) {
    for (const Operation& one : stream.operations) count_call(catalogue, one.region, one.end - one.begin, true);
  }
  const Queues queues(process.threads, given.streams);
  Outline outline{.rank = given.rank,
                  .order = given.order,
                  .first_held = shard.by_location.size(),
                  .name = given.name,
                  .warm = end_of_warm_up(process, queues)};
  const auto add = [&](std::string name, Outline::Use use, std::int64_t device = 0) -> LocationEvents& {
    LocationEvents& own = shard.by_location.emplace_back();
    own.summary = {
        .id = LocationId(outline.names.size()), .begin = begin, .end = end, .has_events = use != Outline::Use::tracers};
    outline.names.push_back(std::move(name));
    outline.uses.push_back(use);
    outline.devices.push_back(device);
    return own;
  };
  Wiring wiring(process.threads.size());
  link_process(process, queues, kinds, shard, wiring);
  Collectives collectives = number_collectives(process, queues, kinds, catalogue);
  for (HostThread& thread : process.threads) {
    const bool is_main = outline.names.empty();
    LocationEvents& own =
        add(thread.name, !is_main && is_bystander(thread, queues) ? Outline::Use::bystander : Outline::Use::thread);
    if (!is_main) own.summary.end = thread.end;
    if (!is_main && !thread.is_backward) own.summary.begin = thread.begin;
    if (own.summary.begin < thread.begin) own.timeline.slices.push_back({own.summary.begin, events::Catalogue::root});
    for (const trace::Slice slice : std::exchange(thread.slices, {})) own.timeline.slices.push_back(slice);
    for (const Step& step : is_main ? thread.steps : std::vector<Step>())
      outline.iterations.push_back({step.begin, step.end});
  }
  const auto first_stream = static_cast<std::uint32_t>(outline.names.size());
  for (const Stream& stream : given.streams)
    add_stream_rows(
        stream, kinds, catalogue,
        add(fmt::format("stream {} of GPU {}", stream.id, stream.device), Outline::Use::stream, stream.device));
  for (const std::string& name : given.tracers_rows) add(name, Outline::Use::tracers);
  return {std::move(outline), std::move(wiring), std::move(collectives), first_stream};
}

/// Apart from add_process, so that what the reader gave is freed before the dependencies take their memory.
Outline wire_process(Unwired process, events::Shard& shard) {
  auto& [outline, wiring, collectives, first_stream] = process;
  const std::span<LocationEvents> locations = std::span(shard.by_location).subspan(outline.first_held);
  wiring.finish(locations);
  for (const Membership& one : collectives.groups) {
    outline.groups.push_back(one.group);
    outline.members.push_back(first_stream + one.stream);
  }
  for (const Collective& one : collectives.all) {
    const std::uint32_t row = wiring.before(one.operation).index + 1;
    locations[first_stream + one.operation.owner].attendances.push_back({.posted = row,
                                                                         .done = row,
                                                                         .group = events::GroupId(one.group),
                                                                         .number = one.number,
                                                                         .holds_all = one.holds_all});
  }
  return std::move(outline);
}

std::vector<Outline> share_outlines(std::vector<Outline> own, Exchange& exchange) {
  Packer packer;
  for (Outline& outline : own) {
    outline.holder = exchange.rank();
    outline.visit_fields([&](const auto&... fields) { packer.put(fields...); });
  }
  std::vector<Outline> all;
  for (const std::string& parcel : packer.share(exchange)) {
    for (Unpacker unpacker(parcel); !unpacker.empty();)
      all.emplace_back().visit_fields([&](auto&... fields) { unpacker.get(fields...); });
  }
  std::ranges::sort(all, {}, [](const Outline& one) { return std::pair(one.rank, one.order); });
  return all;
}

/// Returns the id of its first location.
LocationId lay_out(const Outline& outline, bool is_alone, events::Layout& layout) {
  using Use = Outline::Use;
  const LocationId first(layout.locations.size());
  events::check_locations(first.index + outline.names.size());
  const trace::ProcessId process = layout.processes.add({.name = outline.name, .rank = outline.rank});
  trace::DeviceId device;
  for (std::size_t i = 0; i < outline.names.size(); ++i) {
    const Use use = outline.uses[i];
    if (use == Use::stream && (!device || outline.devices[i] != outline.devices[i - 1])) {
      const std::string owner = outline.rank >= 0 ? fmt::format(" of rank {}", outline.rank)
                                : is_alone        ? ""
                                                  : " of " + outline.name;
      device = layout.devices.add({fmt::format("GPU {}{}", outline.devices[i], owner), first});
    }
    const LocationId id = layout.locations.add({.process = process,
                                                .name = i == 0 && use == Use::thread ? "" : outline.names[i],
                                                .is_main = i == 0,
                                                .device = use == Use::stream ? device : trace::DeviceId(),
                                                .is_profile_only = use == Use::tracers,
                                                .is_tracers = use == Use::tracers,
                                                .is_helper = use == Use::bystander});
    layout.holders.add(outline.holder);
    if (use == Use::stream) layout.devices[device].streams.push_back(id);
  }
  if (device && (!layout.warm || (layout.iterations.empty() && !outline.iterations.empty())))
    std::tie(layout.warm, layout.iterations, layout.pacer) = std::tie(outline.warm, outline.iterations, first);
  return first;
}

/// Changes the ids and groups of a process's locations from its own to the trace's.
void renumber(const Outline& outline, LocationId first, const std::map<std::string, events::GroupId>& groups,
              events::Shard& shard) {
  for (LocationEvents& own : std::span(shard.by_location).subspan(outline.first_held, outline.names.size())) {
    own.summary.id.index += first.index;
    for (trace::Dependency& one : own.timeline.dependencies) one.peer.index += first.index;
    for (events::Attendance& one : own.attendances) {
      one.group = groups.at(outline.groups[one.group.index]);
      one.object = shard.catalogue.intern(
          events::ObjectKey{events::ObjectKey::Family::communicator, one.group.index, 0, trace::WaitKind::all_to_all});
      if (shard.layout.groups[one.group].members.size() < 2) one.group = {};
    }
  }
}

}  // namespace

void add_job(std::vector<Process> processes, Exchange& exchange, events::Shard& shard) {
  std::vector<Outline> own;
  Nester nester(shard);
  WorkKinds kinds;
  own.reserve(processes.size());
  for (Process& process : processes) {
    Unwired added = add_process(nest_process(std::move(process), nester), kinds, shard);
    own.push_back(wire_process(std::move(added), shard));
  }
  const std::vector<Outline> all = share_outlines(std::move(own), exchange);
  events::Layout& layout = shard.layout;
  std::map<std::string, events::GroupId> groups;
  std::vector<LocationId> firsts;
  for (const Outline& outline : all) {
    firsts.push_back(lay_out(outline, all.size() == 1, layout));
    for (std::size_t i = 0; i < outline.groups.size(); ++i) {
      const auto [entry, is_new] = groups.try_emplace(outline.groups[i], layout.groups.size());
      if (is_new) layout.groups.add({});
      layout.groups[entry->second].members.emplace_back(firsts.back().index + outline.members[i]);
    }
  }
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].holder == exchange.rank()) renumber(all[i], firsts[i], groups, shard);
  }
}

}  // namespace culprit::formats::gpu
