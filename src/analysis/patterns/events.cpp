#include "analysis/patterns/events.hpp"

#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// Calls `visit(begin, end, item)` for each sample, slice and blocking call of the location.
template <class Visit>
void for_each_activity(const Flow& flow, LocationId id, Visit visit) {
  for (const Step& step : (*flow.steps)[id]) {
    const StepShape& call = flow.model->shape(step);
    if (call.blocks()) visit(step.begin, step.end, {call.activity, call.stack});
  }
  const trace::Timeline& timeline = flow.trace->timelines[id];
  for (const trace::Sample& sample : timeline.samples) {
    if (sample.kind == trace::SampleKind::work)
      visit(sample.time - sample.weight / 2, sample.time + sample.weight / 2, {Activity::user, sample.stack});
  }
  for (std::size_t i = 0; i < timeline.slices.size(); ++i) {
    const Ns end = i + 1 < timeline.slices.size() ? timeline.slices[i + 1].time : flow.to();
    visit(timeline.slices[i].time, end, {Activity::user, timeline.slices[i].stack});
  }
}

Cover time_in_function(const Flow& flow, LocationId id, const std::string& function) {
  const trace::Code& code = flow.trace->code;
  std::map<StackId, bool> known;
  Intervals intervals;
  for_each_activity(flow, id, [&](Ns begin, Ns end, const Item& item) {
    const auto [entry, is_new] = known.try_emplace(item.stack);
    for (StackId at = item.stack; is_new && at && !entry->second; at = code.caller(at))
      entry->second = code.name_of(at) == function;
    if (entry->second) intervals.emplace_back(begin, end);
  });
  return Cover(std::move(intervals));
}

bool matches(const std::vector<Stretch>& stretches, std::size_t first, const EventDescription& description) {
  for (std::size_t i = 0; i < description.steps.size(); ++i) {
    if (first + i == stretches.size()) return false;
    const Stretch& stretch = stretches[first + i];
    if (stretch.location != stretches[first].location ||
        (!description.role.empty() && stretch.role != description.role) ||
        std::ranges::count(description.steps[i], stretch.state) == 0)
      return false;
  }
  return true;
}

}  // namespace

Event recognise_event(const Flow& flow, const std::vector<Stretch>& stretches, const EventDescription& description) {
  Event event;
  std::map<LocationId, Cover> in_function;
  Intervals all;
  for (std::size_t first = 0; first < stretches.size() && !description.steps.empty(); ++first) {
    if (!matches(stretches, first, description)) continue;
    Stretch whole = stretches[first];
    whole.end = stretches[first += description.steps.size() - 1].end;
    if (!description.function.empty() && !in_function.contains(whole.location))
      in_function[whole.location] = time_in_function(flow, whole.location, description.function);
    Intervals parts{{whole.begin, whole.end}};
    const Cover* own = description.function.empty() ? nullptr : &in_function[whole.location];
    for (const Cover* limit : {&flow.scope.time, description.during, own}) {
      for (const auto& [from, to] : limit == nullptr ? Intervals() : std::exchange(parts, {})) {
        limit->divide(from, to, [&](Ns begin, Ns end, bool is_in) {
          if (is_in) parts.emplace_back(begin, end);
        });
      }
    }
    Ns time = 0;
    for (const auto& [from, to] : parts) time += to - from;
    if (time <= description.longer_than) continue;
    event.count += whole.count;
    event.total += time;
    event.longest = std::max<Ns>(event.longest, time / whole.count);
    event.by_location[whole.location] += time;
    for (const auto& [from, to] : parts) {
      std::tie(whole.begin, whole.end) = all.emplace_back(from, to);
      event.parts.push_back(whole);
    }
  }
  event.cover = Cover(std::move(all));
  return event;
}

std::vector<Cause> causes_of(const Flow& flow, const Table<LocationId, Profile>& profiles, const Event& event) {
  std::map<LocationId, Intervals> own;
  for (const Stretch& part : event.parts) own[part.location].emplace_back(part.begin, part.end);
  Profile profile;
  for (auto& entry : own) {
    // A timeline without CPU times may be held by another process, so there the location's whole profile stands in.
    if (!flow.trace->has_cpu_times) {
      add_all(profile, profiles[entry.first]);
      continue;
    }
    const Cover cover(std::move(entry.second));
    for_each_activity(flow, entry.first, [&](Ns begin, Ns end, const Item& item) {
      const bool is_in = item.activity != Activity::user || cover.within((begin + end) / 2, (begin + end) / 2 + 1) > 0;
      if (is_in) profile[item] += item.activity == Activity::user ? end - begin : cover.within(begin, end);
    });
  }
  std::vector<Cause> causes = excess_of(flow.trace->code, profile);
  std::erase_if(causes, [](const Cause& cause) { return !cause.stack || !is_busy(cause.activity) || cause.time <= 0; });
  return join_nameless(flow.trace->code, causes);
}

}  // namespace culprit::analysis
