// A pool's tasks and results pass through threads of its runtime's, so the worker that another waits for is several
// hand-offs away.

#include "base/sort.hpp"
#include "formats/recording/languages/languages.hpp"

namespace culprit::formats::languages {
namespace {

using trace::Action;
using trace::Call;
using trace::LocationId;

/// A helper has only passed something on if that took at most one part in this many of the wait.
constexpr Ns wait_over_relaying = 10;
constexpr int most_relays = 4;
/// A shorter wait that stays a fixed delay in the replay does little harm.
constexpr Ns shortest_long_wait = 2 * millisecond;
/// A helper holds a thread up only if that waits for it for more than one part in this many of its life.
constexpr Ns life_over_brief_waits = 100;
constexpr Ns notice_slack = 50 * microsecond;

/// Who ended a wait, and when.
struct Release {
  LocationId by;
  Ns time = 0;
};

/// What ended the helper's last wait before that time, if that wait was under way at `since`.
Release release_of(const std::vector<Call>& calls, Ns since, Ns time) {
  auto call = std::ranges::lower_bound(calls, time, {}, &Call::begin);
  while (call != calls.begin() && (--call)->end > since) {
    if (call->action == Action::await && !call->folded && call->peer && call->begin <= since)
      return {call->peer, call->begin + call->lag};
  }
  return {};
}

bool has_notice(const std::vector<Call>& calls, trace::ObjectId object, Ns time) {
  for (auto call = std::ranges::lower_bound(calls, time - notice_slack, {}, &Call::begin);
       call != calls.end() && call->begin <= time + notice_slack; ++call) {
    if (call->action == Action::notify && call->object == object && !call->folded) return true;
  }
  return false;
}

/// A helper that wakes by the clock, as for a safepoint, would otherwise tie the thread's progress to that clock.
void cut_brief_waits_for_helpers(const trace::Trace& trace, LocationId id, std::vector<Call>& calls) {
  const auto is_for_helper = [&](const Call& call) {
    return (call.action == Action::await || call.action == Action::acquire) && !call.folded && call.peer &&
           trace.locations[call.peer].is_helper;
  };
  std::map<LocationId, Ns> waited;
  for (const Call& call : calls) {
    if (is_for_helper(call)) waited[call.peer] += call.duration();
  }
  const Ns life = trace.locations[id].end - trace.locations[id].begin;
  for (Call& call : calls) {
    if (!is_for_helper(call) || waited[call.peer] * life_over_brief_waits > life) continue;
    if (call.action == Action::await) std::tie(call.action, call.object) = std::pair(Action::io, trace::ObjectId());
    std::tie(call.peer, call.lag, call.contended) = std::tuple(LocationId(), 0, false);
  }
}

}  // namespace

void bypass_helpers(Import& import) {
  trace::Trace& trace = import.trace;
  if (std::ranges::none_of(languages_of(import.rows), [](const Language* one) { return one->owner_of != nullptr; }))
    return;
  CallLists notices(trace.locations.size());
  for (const LocationId id : trace.locations.ids()) {
    trace::ObjectId object;
    for (Call& wait : import.calls[id]) {
      if (wait.action != Action::await || wait.folded || !wait.peer || trace.locations[id].is_helper ||
          wait.paradigm != trace::Paradigm::threads || !wait.object)
        continue;
      const Ns released = wait.begin + wait.lag;
      const Ns since = released - wait.lag / wait_over_relaying;
      Release origin{wait.peer, released};
      for (int relays = 0; relays < most_relays && origin.by && trace.locations[origin.by].is_helper; ++relays)
        origin = release_of(import.calls[origin.by], since, origin.time);
      if (!origin.by || origin.by == id || origin.time <= wait.begin) continue;
      const bool is_direct = origin.by == wait.peer;
      if (is_direct &&
          (wait.lag < shortest_long_wait || trace.objects[wait.object].type == trace::ObjectType::socket ||
           trace.objects[wait.object].location || has_notice(import.calls[origin.by], wait.object, released)))
        continue;
      if (!object)
        object = trace.objects.add({trace::ObjectKind::condition, "a queue", false, trace::ObjectType::condition});
      std::tie(wait.object, wait.peer, wait.lag, wait.moves_data) =
          std::tuple(object, origin.by, origin.time - wait.begin, false);
      notices[origin.by].push_back(
          {.begin = origin.time, .end = origin.time, .action = Action::notify, .object = object, .implied = true});
    }
  }
  for (const LocationId id : trace.locations.ids()) {
    std::vector<Call>& calls = import.calls[id];
    if (!trace.locations[id].is_helper) cut_brief_waits_for_helpers(trace, id, calls);
    for (Call& notice : notices[id]) {
      // It goes before the call that really gave it.
      const auto next = std::ranges::upper_bound(calls, notice.begin, {}, &Call::end);
      if (next != calls.end())
        std::tie(notice.begin, notice.stack) = std::pair(std::min(notice.begin, next->begin), next->stack);
      notice.end = notice.begin;
    }
    if (notices[id].empty()) continue;
    calls.insert(calls.begin(), notices[id].begin(), notices[id].end());
    sort_by(calls, &Call::begin);
  }
}

}  // namespace culprit::formats::languages
