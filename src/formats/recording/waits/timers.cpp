// Waits that are meant to time out, and that hold another thread up until they do, as under a rate limit.

#include "formats/recording/waits/sources.hpp"

namespace culprit::formats {
namespace {

using trace::Action;
using trace::Call;

/// A shorter wait spans no timer that is worth naming.
constexpr Ns shortest_throttled_wait = 5 * millisecond;

bool is_single_on_socket(const trace::Trace& trace, const Call& call, Action action) {
  return call.action == action && !call.folded && call.object &&
         trace.objects[call.object].type == trace::ObjectType::socket;
}

struct AwaitedReply {
  Ns begin = 0;
  trace::LocationId client;
};

/// For each socket, by when they ended.
using AwaitedReplies = std::map<trace::ObjectId, std::map<Ns, AwaitedReply>>;

AwaitedReplies list_awaited_replies(const trace::Trace& trace, const CallLists& lists) {
  AwaitedReplies waits;
  for (const trace::LocationId id : trace.locations.ids()) {
    if (!trace.process_of(id).is_client) continue;
    for (const Call& call : lists[id]) {
      if (is_single_on_socket(trace, call, Action::await)) waits[call.object][call.end] = {call.begin, id};
    }
  }
  return waits;
}

}  // namespace

void recognise_delayed_replies(const trace::Trace& trace, CallLists& lists) {
  std::optional<AwaitedReplies> waits;
  for (const trace::LocationId id : trace.locations.ids()) {
    if (!trace.process_of(id).accepts_clients) continue;
    Call* timer = nullptr;  // The time-out that the thread has last woken from.
    for (Call& call : lists[id]) {
      if (call.action == Action::idle) timer = call.failed && !call.open_ended && !call.folded ? &call : nullptr;
      if (call.action == Action::await && !call.moves_data) timer = nullptr;
      if (timer == nullptr || !is_single_on_socket(trace, call, Action::notify)) continue;
      if (!waits) waits = list_awaited_replies(trace, lists);
      const std::map<Ns, AwaitedReply>& own = (*waits)[call.object];
      const auto ended = own.lower_bound(call.begin);
      // An event loop that is its own client waits for the reply in the same call as for the timer.
      if (ended != own.end() &&
          (ended->second.client == id || is_most_of(timer->end - ended->second.begin, timer->duration())))
        std::exchange(timer, nullptr)->action = Action::sleep;
    }
  }
}

void recognise_throttling(const trace::Trace& trace, CallLists& lists) {
  Table<trace::LocationId, std::map<Ns, Ns>> awaited(
      lists.size());  // The ends of waits for each, and their beginnings.
  for (const trace::LocationId id : trace.locations.ids()) {
    for (const Call& call : lists[id]) {
      if (call.action == Action::await && call.peer && is_on_condition(trace, call) &&
          call.duration() > shortest_throttled_wait &&
          trace.locations[id].is_helper == trace.locations[call.peer].is_helper)
        awaited[call.peer][call.end] = call.begin;
    }
  }
  for (const trace::LocationId id : trace.locations.ids()) {
    if (awaited[id].empty() || trace.locations[id].is_helper) continue;
    for (auto call = lists[id].begin(); call != lists[id].end(); ++call) {
      if (call->action != Action::idle || !call->failed || !is_on_condition(trace, *call)) continue;
      const auto wait = awaited[id].lower_bound(call->end);
      const auto next = std::find_if_not(call + 1, lists[id].end(), [&](const Call& one) {
        return is_lock_call(one) || one.action == Action::notify;
      });
      if (wait == awaited[id].end() || wait->second >= call->end || next == lists[id].end() ||
          next->action != Action::io)
        continue;
      call->action = Action::sleep;
      call->open_ended = false;
    }
  }
}

}  // namespace culprit::formats
