// Timed waits that are renewed after each time-out.

#include "formats/recording/waits/sources.hpp"

namespace culprit::formats {
namespace {

using trace::Action;
using trace::Call;
using trace::ObjectId;
using trace::ObjectKind;
using trace::Trace;

/// What is done between two waits is only a look at something if it is shorter than this,
constexpr Ns longest_look = 100 * microsecond;
/// or this many times shorter than the first wait.
constexpr Ns wait_over_look = 10;

}  // namespace

bool follows_at_once(const trace::Timeline& timeline, const Call& before, const Call& after) {
  const Ns little = std::max(before.duration() / wait_over_look, longest_look);
  if (after.begin - before.end <= little) return true;
  const auto reading_at = [&](Ns time) {
    return std::ranges::lower_bound(timeline.usage, time, {}, &trace::Usage::time);
  };
  const auto first = reading_at(before.begin);
  const auto last = reading_at(after.begin);
  return last != timeline.usage.end() && first != last && last->cpu - first->cpu <= little;
}

void join_renewed_waits(const Trace& trace, const std::set<ObjectId>& notified, const trace::Timeline& timeline,
                        std::vector<Call>& calls) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    Call call = calls[i];
    for (Call last = call; call.action == Action::await && call.failed;) {
      std::size_t next = i + 1;
      while (next < calls.size() && is_lock_call(calls[next])) ++next;
      if (next == calls.size() || calls[next].action != Action::await || calls[next].object != call.object ||
          calls[next].folded || !follows_at_once(timeline, last, calls[next])) {
        if (trace.objects[call.object].kind == ObjectKind::lock || call.open_ended) break;
        call.open_ended = notified.contains(call.object);
        call.action = call.open_ended ? Action::idle : Action::sleep;
        break;
      }
      const Ns begin = call.begin;
      call = last = calls[i = next];
      call.armed = call.begin;
      if (call.lag > 0) call.lag += call.begin - begin;
      call.begin = begin;
    }
    calls[kept++] = call;
  }
  calls.resize(kept);
}

}  // namespace culprit::formats
