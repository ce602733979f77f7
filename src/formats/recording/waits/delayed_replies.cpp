// Replies that a server holds back until a timer fires, as under a rate limit.

#include "formats/recording/waits/sources.hpp"

namespace culprit::formats {
namespace {

using trace::Action;
using trace::Call;

bool is_single_on_socket(const trace::Trace& trace, const Call& call, Action action) {
  return call.action == action && !call.folded && call.object &&
         trace.objects[call.object].type == trace::ObjectType::socket;
}

/// For each socket, the ends of the waits on it, and when each began.
std::map<trace::ObjectId, std::map<Ns, Ns>> list_clients_waits(const trace::Trace& trace, const CallLists& lists) {
  std::map<trace::ObjectId, std::map<Ns, Ns>> waits;
  for (const trace::LocationId id : trace.locations.ids()) {
    if (!trace.process_of(id).is_client) continue;
    for (const Call& call : lists[id]) {
      if (is_single_on_socket(trace, call, Action::await)) waits[call.object][call.end] = call.begin;
    }
  }
  return waits;
}

}  // namespace

void recognise_delayed_replies(const trace::Trace& trace, CallLists& lists) {
  std::optional<std::map<trace::ObjectId, std::map<Ns, Ns>>> waits;
  for (const trace::LocationId id : trace.locations.ids()) {
    if (!trace.process_of(id).accepts_clients) continue;
    Call* timer = nullptr;  // The time-out that the thread has last woken from.
    for (Call& call : lists[id]) {
      if (call.action == Action::idle) timer = call.failed && !call.open_ended && !call.folded ? &call : nullptr;
      if (call.action == Action::await && !call.moves_data) timer = nullptr;
      if (timer == nullptr || !is_single_on_socket(trace, call, Action::notify)) continue;
      if (!waits) waits = list_clients_waits(trace, lists);
      const std::map<Ns, Ns>& own = (*waits)[call.object];
      const auto ended = own.lower_bound(call.begin);
      if (ended != own.end() && is_most_of(timer->end - ended->second, timer->duration()))
        std::exchange(timer, nullptr)->action = Action::sleep;
    }
  }
}

}  // namespace culprit::formats
