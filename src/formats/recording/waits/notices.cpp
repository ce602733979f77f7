// Notifies that were not recorded singly, and that a wait shows to have been made.

#include "base/sort.hpp"
#include "formats/recording/waits/sources.hpp"

namespace culprit::formats {
namespace {

using trace::Action;
using trace::Call;
using trace::LocationId;

/// A shorter wait, as a share of the run, holds no fix back.
constexpr double least_restored_share = 0.02;

bool is_notified_by_call(trace::ObjectType type) {
  return type == trace::ObjectType::condition || type == trace::ObjectType::semaphore;
}

}  // namespace

void insert_notices(std::vector<Call> notices, std::vector<Call>& calls) {
  for (Call& notice : notices) {
    const auto after = std::ranges::lower_bound(calls, notice.begin, {}, &Call::begin);
    if (after != calls.begin() && std::prev(after)->end > notice.begin)
      notice.begin = notice.end = std::prev(after)->begin;
  }
  sort_by(notices, &Call::begin);
  std::vector<Call> merged;
  std::ranges::merge(notices, calls, std::back_inserter(merged), {}, &Call::begin, &Call::begin);
  calls = std::move(merged);
}

void restore_folded_notifies(const trace::Trace& trace, CallLists& lists) {
  std::map<LocationId, std::vector<Call>> notices;
  for (const std::vector<Call>& calls : lists) {
    for (const Call& wait : calls) {
      if (wait.action != Action::await || !wait.peer || wait.folded || wait.open_ended || !wait.object ||
          !is_notified_by_call(trace.objects[wait.object].type) ||
          ratio(wait.lag, trace.duration) < least_restored_share)
        continue;
      const auto is_answer = [&](const Call& call) {
        return call.action == Action::notify && call.object == wait.object && !call.folded &&
               call.begin >= std::max(wait.begin, wait.armed) && call.begin <= wait.end;
      };
      const Ns time = wait.begin + wait.lag;
      if (std::ranges::none_of(lists[wait.peer], is_answer) && time < trace.locations[wait.peer].end)
        notices[wait.peer].push_back(
            {.begin = time, .end = time, .action = Action::notify, .object = wait.object, .implied = true});
    }
  }
  for (auto& [id, own] : notices) insert_notices(std::move(own), lists[id]);
}

}  // namespace culprit::formats
