#include "analysis/devices/starving.hpp"

#include "base/sort.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {

Starving::Starving(const Trace& trace, const Settings& settings, LocationId host)
    : trace_(trace), long_gap_(scaled(second, settings.long_gap_s)) {
  for (LocationId id = host;
       id.index < trace.locations.size() && trace.locations[id].process == trace.locations[host].process; ++id.index) {
    const trace::Location& location = trace.locations[id];
    if (location.device || location.is_profile_only || location.is_helper) continue;
    threads_.push_back(id);
    for (const Dependency& one : trace.timelines[id].dependencies) {
      const ObjectType type = trace.objects[one.object].type;
      const Call call = trace.timelines[id].calls[one.call];
      if ((type == ObjectType::device_sync || type == ObjectType::pageable_copy) && call.end > trace.focus_begin)
        stalls_.push_back({call.end, one.released - call.begin,
                           type == ObjectType::device_sync ? Idleness::sync : Idleness::pageable, id, call.stack});
    }
  }
  sort_by(stalls_, &Stall::end);
}

void Starving::start(DeviceId device) { std::tie(device_, next_stall_, lead_) = std::tuple(device, 0, Stall()); }

void Starving::add(Idleness cause, Ns time, LocationId thread, StackId stack) {
  if (time > 0) idle_[{device_, cause, thread, stack, is_in_span_}] += time;
}

bool Starving::is_loading(StackId stack) const {
  return stack && trace_.code.function(trace_.code.function_of(trace_.code.site(stack))).loads_data;
}

std::pair<Ns, Ns> Starving::gap_before(LocationId thread, std::size_t call) const {
  const Column<CallRow>& rows = trace_.timelines[thread].calls.rows;
  return {call == 0 ? trace_.locations[thread].begin : rows[call - 1].end,
          call < rows.size() ? rows[call].begin : trace_.locations[thread].end};
}

/// While the thread waits for another, as in backward(), that one's time stands for its own.
void Starving::list_stretches(LocationId thread, Ns from, Ns to, bool may_follow,
                              std::vector<Stretch>& stretches) const {
  const trace::Timeline& timeline = trace_.timelines[thread];
  const Column<CallRow>& rows = timeline.calls.rows;
  const trace::Slice* slice =
      std::ranges::upper_bound(timeline.slices, from, {}, [](const trace::Slice& one) { return one.time; });
  for (std::size_t i = std::ranges::upper_bound(rows, from, {}, &CallRow::end) - rows.begin(); from < to; ++i) {
    for (const Ns gap_end = i < rows.size() ? std::min(rows[i].begin, to) : to; from < gap_end;) {
      while (slice != timeline.slices.end() && slice->time <= from) ++slice;
      const Ns until = slice == timeline.slices.end() ? gap_end : std::min(Ns{slice->time}, gap_end);
      stretches.push_back(
          {thread, i, slice == timeline.slices.begin() ? trace_.outside : slice[-1].stack, until - from});
      from = until;
    }
    if (from >= to) return;
    const Ns until = std::min(rows[i].end, to);
    const std::span<const Dependency> awaited = dependencies_of(timeline, i);
    if (may_follow && !awaited.empty() && !trace_.locations[awaited.back().peer].device) {
      list_stretches(awaited.back().peer, from, until, false, stretches);
    } else if (until > from) {
      stretches.push_back({thread, i, timeline.calls.shape(i).stack, until - from, timeline.calls.shape(i).object});
    }
    from = until;
  }
}

/// The innermost range that has most of the time, or else the one that has the longest stretch.
StackId Starving::range_around(const std::vector<Stretch>& stretches) const {
  std::map<StackId, Ns> inclusive;
  Ns whole = 0;
  for (const Stretch& one : stretches) {
    whole += one.time;
    for (StackId at = one.stack; at; at = trace_.code.caller(at)) inclusive[at] += one.time;
  }
  // A caller's id is less than its callees'.
  const auto found = std::find_if(inclusive.rbegin(), inclusive.rend(),
                                  [&](const auto& one) { return is_most_of(one.second, whole); });
  return found != inclusive.rend() ? found->first : heaviest(inclusive);
}

void Starving::blame_host(LocationId thread, Ns from, Ns to) {
  std::vector<Stretch> stretches;
  list_stretches(thread, from, to, true, stretches);
  for (; next_stall_ < stalls_.size() && stalls_[next_stall_].end <= to; ++next_stall_) {
    if (stalls_[next_stall_].waited > lead_.waited) lead_ = stalls_[next_stall_];
  }
  Ns other = 0;
  for (Stretch& one : stretches) {
    if (is_loading(one.stack))
      add(Idleness::loading, std::exchange(one.time, 0), one.thread, trace_.code.site(one.stack));
    if (one.object && trace_.objects[one.object].type == ObjectType::pageable_copy)
      add(Idleness::pageable, std::exchange(one.time, 0), one.thread, one.stack);
    const Ns hidden = std::min(one.time, lead_.waited);
    add(lead_.cause, hidden, lead_.thread, lead_.stack);
    lead_.waited -= hidden;
    other += one.time -= hidden;
  }
  const StackId range = other >= long_gap_ ? range_around(stretches) : StackId();
  for (const Stretch& one : stretches) {
    add(range ? Idleness::host : Idleness::launches, one.time, one.thread, range ? range : trace_.code.site(one.stack));
    if (range && one.time > 0) host_cuts_[{one.thread, one.next_call, range}] += one.time;
  }
}

void Starving::explain(Ns from, Ns to, const Dependency* launch, std::span<const Dependency> awaited, bool is_in_span) {
  is_in_span_ = is_in_span;
  const auto take_until = [&](Ns time) {
    time = std::clamp(time, from, to);
    return time - std::exchange(from, time);
  };
  add(Idleness::warm_up, take_until(trace_.focus_begin));
  if (launch != nullptr) {
    const Ns begin = from;
    if (take_until(launch->released) > 0) blame_host(launch->peer, begin, from);
  }
  if (!awaited.empty() && &awaited.back() != launch) add(Idleness::other_device, take_until(awaited.back().released));
  add(to - from < long_gap_ ? Idleness::latency : Idleness::unknown, to - from);
}

/// Workers would take all of the loading off the thread, and a graph all of the launching, whether or not a device is
/// idle at that moment.
void Starving::cut_loading_and_launches(LocationId thread, DeviceUse& use) const {
  std::vector<Stretch> stretches;
  std::vector<HostCut> launches;
  bool continues = false;
  for (std::size_t i = 0; i <= trace_.timelines[thread].calls.size(); ++i) {
    const auto [from, to] = gap_before(thread, i);
    if (to <= trace_.focus_begin || to <= from) continue;
    stretches.clear();
    list_stretches(thread, std::max(from, trace_.focus_begin), to, false, stretches);
    Ns loading = 0;
    for (const Stretch& one : stretches) loading += is_loading(one.stack) ? one.time : 0;
    if (loading > 0) use.cuts.push_back({Idleness::loading, thread, {}, from, to, loading});
    const bool is_launching = loading == 0 && to - from < long_gap_;
    if (is_launching && !continues) launches.push_back({Idleness::launches, thread, {}, from});
    if (is_launching) std::tie(launches.back().to, launches.back().removed) = std::pair(to, to - launches.back().from);
    continues = is_launching;
  }
  use.cuts.insert(use.cuts.end(), launches.begin(), launches.end());
}

void Starving::finish(DeviceUse& use) {
  for (const auto& [key, time] : idle_) {
    const auto& [device, cause, thread, stack, is_in_span] = key;
    // What delays only the first operation of many steps is the profiler's start, or work from before the trace.
    const bool is_once = cause == Idleness::host && !is_in_span && trace_.iterations.size() > 1 &&
                         !idle_.contains({device, cause, thread, stack, true});
    use.idle.push_back({device, is_once ? Idleness::warm_up : cause, thread, stack, is_in_span, time});
  }
  for (const auto& [key, time] : host_cuts_) {
    const auto& [thread, call, stack] = key;
    const auto [from, to] = gap_before(thread, call);
    use.cuts.push_back({Idleness::host, thread, stack, from, to, time});
  }
  for (const LocationId thread : threads_) cut_loading_and_launches(thread, use);
}

}  // namespace culprit::analysis
