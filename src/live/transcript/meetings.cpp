#include "base/statistics.hpp"
#include "live/transcript/writer.hpp"

namespace culprit::live {

std::optional<Transcript::Object> Transcript::Writer::meeting_of(const Entry& entry) {
  if (brief_.contains(entry.activity)) return std::nullopt;
  const Route& route = all_.sampler_.route(entry.stack);
  if (route.is_in_openmp && has_tiny_tasks_) return std::nullopt;
  if (entry.activity == Activity::barrier && !route.is_in_openmp && !timed_[entry.thread].empty()) return std::nullopt;
  if (entry.activity == Activity::barrier)
    return Object{entry.process, route.is_in_openmp || entry.object == 0 ? openmp_team : entry.object};
  // Of two ranks, the one that is awaited is certain.
  if (entry.activity == Activity::message && !only_transfer_ &&
      (all_.members_.size() == 2 || route.calls(symbols::Role::meets_all_ranks)))
    return Object{0, job_ranks};
  return std::nullopt;
}

bool Transcript::Writer::ranks_only_transfer() const {
  Ns together = 0;
  Ns alone = 0;
  for (const Look& look : all_.looks_) {
    const auto inside = static_cast<std::size_t>(std::ranges::count(look.entries, Activity::message, &Entry::activity));
    if (inside > 0) (inside >= all_.members_.size() ? together : alone) += look.to - look.from;
  }
  return together > alone;
}

bool Transcript::Writer::has_tiny_tasks() const {
  constexpr double least_share_of_looks = 0.05;
  const auto shows_one = [](const Look& look) { return std::ranges::any_of(look.entries, &Entry::makes_task); };
  return ratio(std::ranges::count_if(all_.looks_, shows_one), std::ssize(all_.looks_)) > least_share_of_looks;
}

void Transcript::Writer::complete_team(const Object& object, Meeting& meeting) {
  std::set<std::string> routines;
  for (const pid_t member : meeting.team) routines.insert(heaviest(threads_[member].routines));
  const std::string caller = all_.sampler_.route(meeting.stacks[0]).site_name();
  const auto is_member = [&](pid_t id, const Thread& thread) {
    if (object.second == job_ranks) return id == thread.process && all_.members_[id].rank >= 0;
    if (thread.process != object.first) return false;
    if (object.second == openmp_team) return openmp_threads_.contains(id);
    // The main thread may run the others' routine too.
    return routines.contains(heaviest(thread.routines)) || std::ranges::any_of(thread.stacks, [&](std::uint32_t stack) {
             return all_.sampler_.route(stack).has(caller);
           });
  };
  for (const auto& [id, thread] : threads_) {
    if (is_member(id, thread)) meeting.team.insert(id);
  }
}

void Transcript::Writer::add_meetings(const Look& look) {
  std::map<Object, std::map<pid_t, Entry>> present;
  for (const Entry& entry : look.entries) {
    if (const auto meeting = meeting_of(entry)) present[*meeting][entry.thread] = entry;
  }
  for (auto& [object, meeting] : meetings_) {
    std::map<pid_t, Entry>& now = present[object];
    const auto is_absent = [&](pid_t id) {
      return !now.contains(id) && std::ranges::count(look.entries, id, &Entry::thread) > 0;
    };
    // With everyone inside, it is over already.
    const bool is_complete = std::ranges::none_of(meeting.team, is_absent);
    if (is_complete ||
        std::ranges::any_of(meeting.waiters, [&](const auto& waiter) { return !now.contains(waiter.first); }))
      end_meeting(object, meeting, look.from);
    const bool was_serial =
        std::exchange(meeting.is_serial, !is_complete && !now.empty() && is_serial(look, object, meeting, now));
    if (meeting.is_serial && !was_serial) end_meeting(object, meeting, look.from + step / 2, true);
    for (const auto& [id, entry] : now) {
      if (!is_complete) meeting.waiters.try_emplace(id, entry, look.from + step);
      if (is_complete) add_call(entry, Op::poll, look.from + step, look.to - step, 0);
      if (is_complete) unexplained[entry.activity] += look.to - look.from;
    }
    if (&look == &all_.looks_.back()) end_meeting(object, meeting, look.to);
  }
}

bool Transcript::Writer::is_serial(const Look& look, const Object& object, const Meeting& meeting,
                                   const std::map<pid_t, Entry>& waiters) {
  return std::ranges::all_of(look.entries, [&](const Entry& entry) {
    if (!meeting.team.contains(entry.thread) || waiters.contains(entry.thread)) return true;
    const Route& route = all_.sampler_.route(entry.stack);
    return object.second == openmp_team && openmp_threads_.contains(entry.thread) && !route.is_under_openmp &&
           !route.routine.empty();
  });
}

void Transcript::Writer::end_meeting(const Object& object, Meeting& meeting, Ns time, bool even_if_nobody_waits) {
  if (meeting.waiters.empty() && !even_if_nobody_waits) return;
  // Of those that were not seen waiting, each is the last in turn.
  std::size_t turn = ++meeting.generation;
  for (const pid_t id : meeting.team) {
    const auto waiter = meeting.waiters.find(id);
    const Entry late{threads_[id].process, id, 0, meeting.stacks.contains(id) ? meeting.stacks[id] : meeting.stacks[0]};
    const bool has_waited = waiter != meeting.waiters.end();
    const Ns arrival = has_waited ? waiter->second.second
                                  : time - 1 - (turn++ % (meeting.team.size() - meeting.waiters.size()) == 0 ? 0 : 1);
    if (threads_[id].last >= time)
      add_call(has_waited ? waiter->second.first : late, Op::barrier, arrival, time, object.second).value =
          meeting.generation;
  }
  meeting.waiters.clear();
}

}  // namespace culprit::live
