// Threads that sleep or listen until something else is over.

#include "formats/recording/waits/sources.hpp"

namespace culprit::formats {
namespace {

using trace::Action;
using trace::Call;
using trace::LocationId;
using trace::ObjectId;
using trace::ObjectKind;
using trace::Trace;

/// Fewer sleeps in a row than this are no loop.
constexpr std::int64_t least_rounds = 3;
/// A poller notices what it waits for within this many of its rounds.
constexpr Ns rounds_to_notice = 2;
/// A thread sets its flag before it ends, by up to one part in this many of that time. So the poller can know first.
constexpr Ns notice_over_lead = 8;
/// A listener stops at once if that takes this many times less than its life.
constexpr Ns life_over_stopping = 20;

/// Sleeps from one site with nothing but a look at something in between.
struct SleepLoop {
  LocationId location;
  std::size_t first, last;
  std::int64_t rounds;
};

/// A poller lets go of its lock before it sleeps. A sleep under one stands for work.
bool has_just_locked(const std::vector<Call>& calls, std::size_t sleep) {
  constexpr std::size_t furthest_taking = 8;
  std::set<ObjectId> released;
  for (std::size_t i = sleep; i-- > 0 && sleep - i <= furthest_taking && is_lock_call(calls[i]) && !calls[i].folded;) {
    if (calls[i].action == Action::release) released.insert(calls[i].object);
    if (!released.contains(calls[i].object)) return true;
  }
  return false;
}

std::vector<SleepLoop> find_sleep_loops(const Trace& trace, const CallLists& lists) {
  std::vector<SleepLoop> loops;
  for (const LocationId id : trace.locations.ids()) {
    const auto& calls = lists[id];
    for (std::size_t i = 0; i < calls.size(); ++i) {
      if (calls[i].action != Action::sleep || has_just_locked(calls, i)) continue;
      SleepLoop loop{id, i, i, calls[i].count};
      for (std::size_t next = i + 1; next < calls.size(); ++next) {
        const Call& call = calls[next];
        if (is_look(call)) continue;
        const bool continues = call.folded ? is_most_of(call.duration(), call.to - call.from)
                                           : follows_at_once(trace.timelines[id], calls[loop.last], call);
        if (call.action != Action::sleep || call.stack != calls[i].stack || !continues) break;
        loop.last = next;
        loop.rounds += call.count;
      }
      if (loop.rounds >= least_rounds) loops.push_back(loop);
      i = loop.last;
    }
  }
  return loops;
}

}  // namespace

void recognise_polling(Trace& trace, CallLists& lists) {
  const std::vector<SleepLoop> loops = find_sleep_loops(trace, lists);
  if (loops.empty()) return;
  const auto site_of = [&](const Call& call) { return trace.code.function_of(trace.code.site(call.stack)); };
  std::set<std::pair<LocationId, trace::FunctionId>> sleepers;
  std::multimap<Ns, ObjectId> ends;
  std::map<LocationId, std::pair<LocationId, Ns>> joins;
  for (const LocationId id : trace.locations.ids()) {
    for (const Call& call : lists[id]) {
      if (call.action == Action::sleep) sleepers.emplace(id, site_of(call));
      if (!call.object || trace.objects[call.object].kind != ObjectKind::end) continue;
      if (call.action == Action::notify) ends.emplace(call.begin, call.object);
      if (call.action == Action::await) joins.try_emplace(trace.objects[call.object].location, id, call.begin);
    }
  }
  std::map<trace::FunctionId, Ns> first_asked;
  for (const auto& [id, site] : sleepers) {
    const auto join = joins.find(id);
    if (join == joins.end()) continue;
    const Ns asked = sleepers.contains({join->second.first, site}) ? 0 : join->second.second;
    Ns& first = first_asked.try_emplace(site, asked).first->second;
    first = std::min(first, asked);
  }

  for (const SleepLoop& loop : loops) {
    auto& calls = lists[loop.location];
    const trace::Location& location = trace.locations[loop.location];
    Call& last = calls[loop.last];
    const trace::FunctionId site = site_of(last);
    const Ns reach = rounds_to_notice * (last.end - calls[loop.first].begin) / loop.rounds;
    ObjectId awaited;
    bool sees_end = false;
    for (auto end = ends.lower_bound(last.end - reach);
         end != ends.end() && end->first <= last.end + reach / notice_over_lead; ++end) {
      const LocationId other = trace.objects[end->second].location;
      // The end of the poller's creator follows from the poller's own.
      if (sleepers.contains({other, site}) || other == location.creator) continue;
      sees_end = true;
      if (end->first <= last.end) awaited = end->second;
    }
    const bool is_final = !location.is_main && location.end - last.end <= reach;
    const bool stopped =
        is_final && (location.cut || (first_asked.contains(site) && last.end - first_asked[site] <= reach));
    if (!sees_end && !stopped) continue;
    for (std::size_t i = loop.first; i <= loop.last; ++i) {
      if (calls[i].action != Action::sleep) continue;
      calls[i].action = Action::idle;
      calls[i].open_ended = true;
    }
    if (!awaited || stopped) continue;
    last = {.begin = last.begin, .end = last.end, .action = Action::await, .object = awaited, .stack = last.stack};
    trace.objects[awaited].evidence = trace::Evidence::inferred;
  }
}

void recognise_listeners(Trace& trace, CallLists& lists) {
  for (const std::vector<Call>& joiner : lists) {
    for (const Call& join : joiner) {
      if (join.action != Action::await || trace.objects[join.object].kind != ObjectKind::end) continue;
      const LocationId id = trace.objects[join.object].location;
      const trace::Location& location = trace.locations[id];
      const Ns prompt = (location.end - location.begin) / life_over_stopping;
      if (location.is_main || join.duration() > prompt) continue;
      auto& calls = lists[id];
      Ns idle_since = location.end;
      for (auto call = calls.rbegin(); call != calls.rend() && idle_since - call->end <= prompt; ++call) {
        if (call->action == Action::meet) break;  // Its team waits for it.
        if (call->action == Action::notify && !call->implied && idle_since != location.end) break;
        if (call->action != Action::idle) continue;
        call->open_ended = true;
        idle_since = call->begin;
      }
    }
  }
}

}  // namespace culprit::formats
