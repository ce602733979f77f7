#include <bit>

#include "formats/recording/import.hpp"

namespace culprit::formats {

using trace::Action;
using trace::Call;

void import_transactions(Import& import, std::vector<CallEvent> events, CallLists& calls) {
  std::map<trace::ObjectId, std::vector<Ns>> commits;
  for (const auto& [row, location, call] : events) {
    if (row->op == wire::Op::hold && (row->flags & wire::only_reads) == 0) commits[call.object].push_back(call.end);
  }
  for (auto& [object, times] : commits) std::ranges::sort(times);

  for (auto& [row, location, call] : events) {
    if (row->op == wire::Op::lost_attempts) {
      const auto retries = std::bit_cast<wire::Retries>(row->value);
      import.trace.failed_attempts.push_back(
          {location, call.object, call.stack, call.peer, call.folded ? call.from : call.begin, call.end,
           call.duration(), std::min(row->held_ns, call.duration()), retries.aborts, retries.handler_calls});
      std::tie(call.action, call.contended, call.failed, call.held) = std::tuple(Action::acquire, true, true, 0);
      if (call.duration() > 0) calls[location].push_back(call);
      continue;
    }
    // Optimistic transactions overlap. A reader through whose time a writer has committed is in nobody's way.
    const wire::System system = wire::system_of(row->flags);
    const bool only_reads = (row->flags & wire::only_reads) != 0;
    const std::vector<Ns>& times = commits[call.object];
    const auto next = std::ranges::upper_bound(times, call.begin);
    if (only_reads && next != times.end() && *next < call.end) continue;
    call.shared = only_reads || system == wire::System::marks || system == wire::System::memory;
    if (call.shared) call.held = 0;
    Call taking = call;
    std::tie(taking.action, taking.end, taking.implied) = std::tuple(Action::acquire, call.begin, true);
    if (!call.folded) calls[location].push_back(taking);
    std::tie(call.action, call.begin) = std::pair(Action::release, call.end);
    calls[location].push_back(call);
  }
}

}  // namespace culprit::formats
