// Timed waits that began just after their signal, so that only the time-out ended them.

#include "formats/recording/waits/sources.hpp"

namespace culprit::formats {
namespace {

/// Fewer at one site may be chance.
constexpr std::size_t least_lost_signals = 4;

/// A notify, and until when its sender then waited.
struct SentSignal {
  Ns time = 0;
  Ns stalled_until = 0;
  auto operator<=>(const SentSignal&) const = default;
};

/// In order of time.
std::map<trace::ObjectId, std::vector<SentSignal>> list_signals(const trace::Trace& trace, const CallLists& lists) {
  std::map<trace::ObjectId, std::vector<SentSignal>> signals;
  for (const std::vector<trace::Call>& calls : lists) {
    for (auto call = calls.begin(); call != calls.end(); ++call) {
      if (call->action != trace::Action::notify || !is_on_condition(trace, *call)) continue;
      const auto next = std::find_if_not(call + 1, calls.end(), is_lock_call);
      if (next != calls.end() && next->action == trace::Action::await)
        signals[call->object].push_back({call->begin, next->end});
    }
  }
  for (auto& [object, own] : signals) std::ranges::sort(own);
  return signals;
}

}  // namespace

void recognise_lost_signals(trace::Trace& trace, CallLists& lists) {
  const auto has_timed_out = [&](const trace::Call& call) {
    return call.action == trace::Action::idle && call.failed && is_on_condition(trace, call);
  };
  if (std::ranges::none_of(lists, [&](const auto& calls) { return std::ranges::any_of(calls, has_timed_out); })) return;
  std::map<trace::ObjectId, std::vector<SentSignal>> signals = list_signals(trace, lists);
  std::map<trace::StackId, std::vector<trace::Call*>> sites;
  for (std::vector<trace::Call>& calls : lists) {
    for (Ns working_since = 0; trace::Call & call : calls) {
      if (has_timed_out(call)) {
        const std::vector<SentSignal>& own = signals[call.object];
        const auto after = std::ranges::lower_bound(own, call.begin, {}, &SentSignal::time);
        if (after != own.begin() && after[-1].time > working_since && after[-1].stalled_until >= call.end)
          sites[call.stack].push_back(&call);
      }
      if (!is_lock_call(call)) working_since = call.end;
    }
  }
  for (const auto& [site, waits] : sites) {
    if (waits.size() < least_lost_signals) continue;
    const trace::ObjectId polled = add_polled_object(trace);
    for (trace::Call* wait : waits)
      *wait = {.begin = wait->begin,
               .end = wait->end,
               .action = trace::Action::sleep,
               .object = polled,
               .stack = site,
               .failed = true};
  }
}

}  // namespace culprit::formats
