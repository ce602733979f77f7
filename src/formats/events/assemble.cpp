#include "formats/events/assemble.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "formats/events/assembly.hpp"

namespace culprit::formats::events {
namespace {

using trace::Dependency;

/// The analysis adds up times over locations, with some room to spare.
constexpr double most_location_time = 2e18;

void add_finalize(const Layout& layout, Catalogue& catalogue, LocationEvents& own_events) {
  const std::uint32_t call = own_events.summary.finalize_call;
  if (call == no_call || !layout.world || layout.groups[layout.world].members.size() < 2 || layout.states_waits) return;
  const ObjectId object =
      catalogue.intern(ObjectKey{ObjectKey::Family::communicator, layout.world.index, 0, WaitKind::start_stop});
  own_events.revise(call, [&](trace::Call& finalize) {
    std::tie(finalize.action, finalize.object) = std::tuple(trace::Action::meet, object);
  });
  own_events.attendances.push_back({call, call, layout.world, object, (1U << 30U) - 1});
}

void share_summaries(Assembly& assembly) {
  const std::size_t count = assembly.trace.locations.size();
  assembly.summaries = Table<LocationId, Summary>(count);
  assembly.by_location = Table<LocationId, LocationEvents*>(count);
  for (const LocationId id : assembly.trace.locations.ids()) assembly.summaries[id].id = id;
  Mail<Summary> mail(assembly.exchange);
  for (LocationEvents& own_events : assembly.shard.by_location) {
    assembly.by_location[own_events.summary.id] = &own_events;
    add_finalize(assembly.shard.layout, assembly.shard.catalogue, own_events);
    mail.send_to_all(own_events.summary);
  }
  for (const Summary& summary : mail.deliver()) assembly.summaries[summary.id] = summary;
}

bool is_thread(const trace::Location& location) { return !location.is_profile_only && !location.device; }

/// A process's main location is its first thread, unless the importer has said otherwise.
void name_locations(Assembly& assembly) {
  trace::Trace& trace = assembly.trace;
  assembly.mains = Table<trace::ProcessId, LocationId>(trace.processes.size());
  const auto claim = [&](LocationId id) {
    return std::pair(!trace.locations[id].is_main, !is_thread(trace.locations[id]));
  };
  for (const LocationId id : trace.locations.ids()) {
    LocationId& main = assembly.mains[trace.locations[id].process];
    if (!main || claim(id) < claim(main)) main = id;
  }
  const auto hosts =
      std::ranges::count_if(assembly.mains, [&](LocationId id) { return !id || !trace.locations[id].is_tracers; });
  Table<trace::ProcessId, int> numbers(trace.processes.size());
  for (const LocationId id : trace.locations.ids()) {
    trace::Location& location = trace.locations[id];
    const trace::Process& process = trace.process_of(id);
    location.is_main = assembly.main_of(id) == id && is_thread(location);
    location.runs_openmp = assembly.summaries[id].runs_openmp;
    location.is_named = !location.name.empty();
    if (!location.is_main && is_thread(location)) location.number = ++numbers[location.process];
    assembly.has_mpi_threads |= !location.is_main && assembly.summaries[id].communicates;
    const bool is_alone = hosts == 1 && process.rank < 0;
    const std::string owner = process.rank >= 0      ? fmt::format("rank {}", process.rank)
                              : process.name.empty() ? fmt::format("process {}", location.process.index + 1)
                                                     : process.name;
    if (location.is_main && (!location.is_named || process.rank >= 0)) {
      location.name = is_alone ? "the main thread" : owner;
      location.is_named = false;
      continue;
    }
    if (!location.is_named) location.name = fmt::format("thread {}", location.number);
    if (!is_alone) location.name += " of " + owner;
  }
  // Each thread is taken to have had a core of its own.
  const auto cores = static_cast<int>(std::ranges::count_if(trace.locations, is_thread));
  const trace::HostId host = trace.hosts.add({.cores = cores, .machine_cores = cores});
  for (trace::Process& process : trace.processes) process.host = host;
}

template <class Correct>
void retime(trace::Timeline& timeline, Correct correct) {
  for (trace::CallRow& row : timeline.calls.rows)
    std::tie(row.begin, row.end) = std::pair(correct(row.begin), correct(row.end));
  for (trace::Slice& slice : timeline.slices) slice.time = correct(slice.time);
  for (trace::Sample& sample : timeline.samples) sample.time = correct(sample.time);
  for (Dependency& one : timeline.dependencies) one.released = correct(one.released);
}

void correct_drifts(Assembly& assembly, std::vector<diagnosis::Warning>& warnings) {
  const std::vector<ClockCorrection> corrections = find_drifts(assembly);
  if (corrections.empty()) return;
  const auto correction_of = [&](LocationId id) { return corrections[assembly.trace.locations[id].process.index]; };
  Ns most = 0;
  for (Summary& summary : assembly.summaries) {
    if (!summary.has_events) continue;
    const ClockCorrection correct = correction_of(summary.id);
    if (summary.init_end <= summary.end) summary.init_end = correct(summary.init_end);
    if (summary.finalize_call != no_call) summary.finalize_begin = correct(summary.finalize_begin);
    for (Ns* time : {&summary.begin, &summary.end}) {
      most = std::max(most, std::abs(correct(*time) - *time));
      *time = correct(*time);
    }
  }
  for (LocationEvents& own_events : assembly.shard.by_location)
    retime(own_events.timeline, correction_of(own_events.summary.id));
  if (Layout& layout = assembly.shard.layout; layout.warm) {
    const ClockCorrection correct = correction_of(layout.pacer);
    layout.warm = correct(*layout.warm);
    for (trace::Iteration& one : layout.iterations) one = {correct(one.begin), correct(one.end)};
  }
  const auto [slowest, fastest] = std::ranges::minmax(corrections, {}, &ClockCorrection::drift);
  const double parts_per_million = (fastest.drift - slowest.drift) * 1e6;
  warnings.push_back(
      {"clocks-aligned",
       fmt::format("The ranks' clocks {}, and were corrected by up to {}.",
                   parts_per_million > 0 ? fmt::format("drifted apart by {:.0f} ppm", parts_per_million) : "disagreed",
                   format_seconds(to_seconds(most)))});
}

/// Without marked iterations, the focus ends with the devices' last work.
void focus_on_devices(const Layout& layout, const Table<LocationId, Ns>& shifts, trace::Trace& trace) {
  if (!layout.warm) return;
  const Ns shift = shifts[layout.pacer];
  trace.focus_begin = std::clamp<Ns>(*layout.warm + shift, 0, trace.duration);
  for (const trace::Iteration& one : layout.iterations)
    trace.iterations.push_back({one.begin + shift, one.end + shift});
  trace.focus_end = trace.iterations.empty() ? 0 : trace.iterations.back().end;
  for (const trace::Location& location : trace.locations)
    trace.focus_end = std::max(trace.focus_end, location.device ? location.end : 0);
}

/// Returns what to add to each location's times, so that the trace starts at 0.
Table<LocationId, Ns> place_in_time(Assembly& assembly, std::vector<diagnosis::Warning>& warnings) {
  trace::Trace& trace = assembly.trace;
  const Table<trace::ProcessId, Ns> offsets = find_offsets(assembly);
  const auto offset_of = [&](LocationId id) { return offsets[trace.locations[id].process]; };
  Ns first = 2 * latest_time;
  Ns last = -latest_time;
  for (const Summary& summary : assembly.summaries) {
    if (!summary.has_events || trace.locations[summary.id].is_tracers) continue;
    first = std::min(first, summary.begin + offset_of(summary.id));
    last = std::max(last, summary.end + offset_of(summary.id));
  }
  if (first > last) first = last = 0;
  if ((static_cast<double>(last) - static_cast<double>(first)) * static_cast<double>(trace.locations.size()) >
      most_location_time) {
    throw Error(
        fmt::format("its {} locations span {:.0f} days, and the limit is 60 years in all. Check that all its times are "
                    "from one clock.",
                    trace.locations.size(), (static_cast<double>(last) - static_cast<double>(first)) / second / 86400));
  }
  if (const Ns most = offsets.size() > 0 ? std::ranges::max(offsets) : 0; most > 0) {
    warnings.push_back(
        {"clocks-moved",
         fmt::format(
             "The ranks' clocks disagreed, and were moved by up to {} so that nothing is received before it is sent.",
             format_seconds(to_seconds(most)))});
  }
  trace.wall = trace.detailed = trace.duration = last - first;
  Table<LocationId, Ns> shifts(trace.locations.size());
  Ns focus_begin = std::numeric_limits<Ns>::max();
  Ns focus_end = -1;
  for (const Summary& summary : assembly.summaries) {
    const Ns shift = shifts[summary.id] = offset_of(summary.id) - first;
    trace::Location& location = trace.locations[summary.id];
    if (!summary.has_events || location.is_profile_only) continue;
    location.created = location.begin = summary.begin + shift;
    location.end = summary.end + shift;
    if (summary.init_end <= summary.end) focus_begin = std::min(focus_begin, summary.init_end + shift);
    if (summary.finalize_call != no_call) focus_end = std::max(focus_end, summary.finalize_begin + shift);
  }
  if (assembly.shard.layout.focuses_on_mpi && focus_begin <= trace.duration) trace.focus_begin = focus_begin;
  if (assembly.shard.layout.focuses_on_mpi && focus_end > trace.focus_begin) trace.focus_end = focus_end;
  focus_on_devices(assembly.shard.layout, shifts, trace);
  return shifts;
}

void relocate(const Assembly& assembly, Ns shift, LocationEvents& own_events) {
  trace::Timeline& timeline = own_events.timeline;
  retime(timeline, [shift](Ns time) { return time + shift; });
  if (assembly.trace.locations[own_events.summary.id].is_tracers)
    retime(timeline, [&](Ns time) { return std::clamp<Ns>(time, 0, assembly.trace.duration); });
  for (trace::Call& shape : timeline.calls.shapes) {
    shape.stack = assembly.stacks[shape.stack];
    if (shape.object) shape.object = assembly.objects[shape.object];
  }
  own_events.shape_numbers = {};
  for (trace::Slice& slice : timeline.slices) slice.stack = assembly.stacks[slice.stack];
  for (trace::Sample& sample : timeline.samples) sample.stack = assembly.stacks[sample.stack];
  for (Dependency& one : timeline.dependencies) {
    one.object = assembly.objects[one.object];
    if (one.peer) one.peer_stack = assembly.stacks[one.peer_stack];
  }
}

/// By counting, since most calls have one or two.
void sort_dependencies(trace::Timeline& timeline, Column<std::uint32_t>& starts, Column<Dependency>& scratch) {
  Column<Dependency>& all = timeline.dependencies;
  // When one call of the peer both sends and receives, it counts as a late sender, whose object is the lower.
  const auto order_of = [](const Dependency& one) {
    return std::tuple(one.call, Ns{one.released}, one.peer, ~one.object.index, std::uint32_t{one.number},
                      Dependency::Role{one.role});
  };
  if (std::ranges::is_sorted(all, {}, order_of)) return;
  starts.assign(timeline.calls.size() + 1, 0);
  for (const Dependency& one : all) ++starts[one.call + 1];
  for (std::size_t i = 1; i < starts.size(); ++i) starts[i] += starts[i - 1];
  scratch.resize(all.size());
  std::ranges::copy(all, scratch.begin());
  for (const Dependency& one : scratch) all[starts[one.call]++] = one;
  for (std::size_t i = 0, first = 0; first < all.size(); first = starts[i++]) {
    if (starts[i] > first + 1) std::ranges::sort(all.begin() + first, all.begin() + starts[i], {}, order_of);
  }
}

void sum_up(Assembly& assembly, Recording& recording) {
  Shard& shard = assembly.shard;
  trace::Trace& trace = recording.trace;
  bool has_dependencies = false;
  Column<std::uint32_t> starts;
  Column<Dependency> scratch;
  for (LocationEvents& own_events : shard.by_location) {
    sort_dependencies(own_events.timeline, starts, scratch);
    has_dependencies |= own_events.summary.has_locks || !own_events.timeline.dependencies.empty();
    recording.call_records += static_cast<std::int64_t>(own_events.timeline.calls.size());
    trace.timelines[own_events.summary.id] = std::move(own_events.timeline);
  }
  trace.has_dependencies = any(assembly.exchange, has_dependencies) || trace.states_waits || trace.devices.size() > 0;
  trace.is_instrumented = std::ranges::none_of(assembly.summaries, &Summary::has_samples);
  for (const Summary& summary : assembly.summaries) trace.messages += summary.messages;
  recording.call_records = sum_over(assembly.exchange, recording.call_records);
  recording.events = sum_over(assembly.exchange, shard.events);
  recording.bytes = sum_over(assembly.exchange, shard.bytes);
  const Damages damages = sum_over(assembly.exchange, shard.damages);
  trace.unmatched = damages[Damage::unmatched_send] + damages[Damage::unmatched_receive];
  trace.complete = damages[Damage::cut_file] + damages[Damage::unread_location] == 0;
  std::ranges::copy(damages.describe(), std::back_inserter(recording.warnings));
}

}  // namespace

void check_locations(std::uint64_t count) {
  if (count <= most_locations) return;
  throw Error(fmt::format(
      "it has more than {} locations, which is the limit. If that is not so, the file is damaged; write it again.",
      format_count(most_locations)));
}

void Results::deliver() {
  dependencies_.deliver([&](const Addressed& one, std::size_t /*sender*/) { add(one.location, one.dependency); });
}

void Results::finish() {
  deliver();
  for (const Addressed& one : orphans_.deliver()) {
    assembly_.by_location[one.location]->revise(one.dependency.call,
                                                [](trace::Call& call) { call.rest = trace::Rest::unknown; });
  }
  for (const Addressed& one : births_.deliver()) {
    trace::Location& location = assembly_.trace.locations[one.location];
    const trace::Location& creator = assembly_.trace.locations[one.dependency.peer];
    // A creator is older than what it creates, so no chain of them can be a loop.
    if (one.dependency.call != 0 || location.creator ||
        std::pair(creator.begin, one.dependency.peer) >= std::pair(location.begin, one.location))
      continue;
    location.creator = one.dependency.peer;
    location.created = std::min(Ns{one.dependency.released}, location.begin);
    location.created_at = one.dependency.peer_stack;
  }
}

Recording assemble(Shard shard, Exchange& exchange, bool lists_messages) {
  const Layout& layout = shard.layout;
  Recording recording{.warnings = shard.warnings, .format = layout.format, .remedy = layout.remedy};
  trace::Trace& trace = recording.trace;
  std::tie(trace.processes, trace.locations, trace.holders) =
      std::tie(layout.processes, layout.locations, layout.holders);
  trace.devices = layout.devices;
  trace.timelines = Table<LocationId, trace::Timeline>(trace.locations.size());
  trace.is_imported = true;
  trace.has_cpu_times = false;
  trace.knows_contention = false;
  trace.knows_endings = false;
  trace.prefers_late_sender = true;
  trace.states_waits = layout.states_waits;

  Assembly assembly{.shard = shard, .exchange = exchange, .trace = trace, .lists_messages = lists_messages};
  share_summaries(assembly);
  name_locations(assembly);
  unify(assembly);
  correct_drifts(assembly, recording.warnings);
  const Table<LocationId, Ns> shifts = place_in_time(assembly, recording.warnings);
  for (LocationEvents& own_events : shard.by_location) relocate(assembly, shifts[own_events.summary.id], own_events);
  match_messages(assembly);
  match_meetings(assembly);
  sum_up(assembly, recording);
  return recording;
}

}  // namespace culprit::formats::events
