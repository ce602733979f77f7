// Workers that look for work, and sleep when there is none. Nothing records when the work came, so that is inferred.

#include "formats/recording/waits/sources.hpp"
#include "symbols/known.hpp"

namespace culprit::formats {
namespace {

using trace::Action;
using trace::Call;
using trace::LocationId;
using trace::ObjectId;
using trace::Trace;

/// Fewer loops at one site say nothing of its habits.
constexpr std::size_t least_poll_loops = 4;
/// A pause between items is followed by an item each time. A poller looks in vain in one of this many loops or more.
constexpr std::size_t loops_per_vain_look = 4;

/// Collecting a child that has ended takes no longer than this.
constexpr Ns longest_try = 300 * microsecond;

/// Sleeps from one site with no work between them.
struct PollLoop {
  LocationId location;
  std::size_t first, last;
  std::uint32_t rounds = 1;
  ObjectId lock;  ///< That it takes for a moment just before the loop, and again just after.
  bool finds_work = false;
  bool ends_with_try = false;
};

bool is_single_sleep(const Call& call) { return call.action == Action::sleep && !call.folded && !call.open_ended; }

/// A call that would have failed rather than wait. Only one that succeeds is recorded.
bool is_try(const Trace& trace, const Call& call) {
  if (call.action != Action::await) return false;
  const bool reaps_at_once =
      call.object && trace.objects[call.object].kind == trace::ObjectKind::end && call.duration() < longest_try;
  return reaps_at_once || symbols::has_role(trace.code.name_of(call.stack), symbols::Role::tries);
}

bool works_between(const trace::Timeline& timeline, Call before, const Call& after) {
  before.begin = before.end;
  return !follows_at_once(timeline, before, after);
}

ObjectId lock_looked_under(const trace::Timeline& timeline, const std::vector<Call>& calls, const PollLoop& loop) {
  if (loop.first < 2 || loop.last + 2 >= calls.size()) return {};
  const ObjectId lock = calls[loop.first - 1].object;
  const auto is_brief_hold = [&](std::size_t i) {
    return calls[i].action == Action::acquire && calls[i + 1].action == Action::release && calls[i].object == lock &&
           calls[i + 1].object == lock && !calls[i].folded && !works_between(timeline, calls[i], calls[i + 1]);
  };
  const bool is_enclosed = is_brief_hold(loop.first - 2) && is_brief_hold(loop.last + 1) &&
                           !works_between(timeline, calls[loop.first - 1], calls[loop.first]) &&
                           !works_between(timeline, calls[loop.last], calls[loop.last + 1]);
  return is_enclosed ? lock : ObjectId();
}

std::map<trace::StackId, std::vector<PollLoop>> find_poll_loops(const Trace& trace, const CallLists& lists) {
  std::map<trace::StackId, std::vector<PollLoop>> by_site;
  for (const LocationId id : trace.locations.ids()) {
    const std::vector<Call>& calls = lists[id];
    for (std::size_t i = 0; i < calls.size(); ++i) {
      if (!is_single_sleep(calls[i])) continue;
      PollLoop loop{id, i, i};
      bool has_acted = false;
      for (std::size_t next = i + 1; next < calls.size(); ++next) {
        const Call& call = calls[next];
        has_acted |= !is_look(call) && call.action != Action::sleep;
        const bool blocks = call.action == Action::sleep || (call.action == Action::await && !is_try(trace, call));
        if (!blocks && next + 1 < calls.size()) continue;
        loop.finds_work = works_between(trace.timelines[id], calls[loop.last], call);
        if (loop.finds_work || has_acted || !is_single_sleep(call) || call.stack != calls[i].stack) break;
        loop.last = next;
        ++loop.rounds;
      }
      loop.ends_with_try = loop.last + 1 < calls.size() && is_try(trace, calls[loop.last + 1]) &&
                           !works_between(trace.timelines[id], calls[loop.last], calls[loop.last + 1]);
      // A sleep that is made of a timed wait takes that condition's lock, and looks at nothing.
      if (!symbols::has_role(trace.code.name_of(calls[i].stack), symbols::Role::condition))
        loop.lock = lock_looked_under(trace.timelines[id], calls, loop);
      by_site[calls[i].stack].push_back(loop);
      i = loop.last;
    }
  }
  return by_site;
}

bool is_polling(const trace::Code& code, trace::StackId stack, const std::vector<PollLoop>& loops) {
  // One sleep may always be enough, and then only the source tells a poller from a pause.
  if (stack && code.frame(code.site(stack)).is_whole_loop) return loops.size() >= least_poll_loops;
  const auto count = [&](auto holds) { return static_cast<std::size_t>(std::ranges::count_if(loops, holds)); };
  const std::size_t with_work = count([](const PollLoop& loop) { return loop.finds_work; });
  const std::size_t in_vain = count([](const PollLoop& loop) { return loop.finds_work && loop.rounds > 1; });
  const std::size_t looks =
      count([](const PollLoop& loop) { return loop.finds_work && (loop.lock || loop.ends_with_try); });
  return with_work >= least_poll_loops && 2 * with_work > loops.size() &&
         std::max(in_vain, looks) * loops_per_vain_look >= with_work;
}

/// When the work came, and who brought it.
struct Arrival {
  LocationId from;
  Ns time = 0;
  trace::StackId stack;
};

/// The last moment in the final sleep at which another thread posted the semaphore that is tried next. Or else at which
/// it let go of the lock, or came to the end of its own work.
/// Failing that, the middle of the sleep, and a thread that was at work then. A fellow poller is the last choice.
Arrival infer_arrival(const Trace& trace, const CallLists& lists, const PollLoop& loop,
                      const std::set<LocationId>& pollers) {
  const Call& sleep = lists[loop.location][loop.last];
  const Ns middle = (sleep.begin + sleep.end) / 2;
  const ObjectId tried = loop.ends_with_try ? lists[loop.location][loop.last + 1].object : ObjectId();
  Arrival best;
  std::tuple<bool, bool, bool, Ns> best_rank;
  const auto consider = [&](const Arrival& arrival, bool is_seen, bool is_posted = false) {
    const std::tuple rank(is_posted, !pollers.contains(arrival.from), is_seen, arrival.time);
    if (!best.from || rank > best_rank) std::tie(best, best_rank) = std::tie(arrival, rank);
  };
  for (const LocationId id : trace.locations.ids()) {
    const trace::Location& location = trace.locations[id];
    if (id == loop.location || location.is_helper || location.begin > sleep.end || location.end < sleep.begin) continue;
    const std::vector<Call>& calls = lists[id];
    const auto after = std::ranges::upper_bound(calls, middle, {}, &Call::begin);
    if (location.begin < middle && middle < location.end && (after == calls.begin() || std::prev(after)->end < middle))
      consider({id, middle}, false);
    for (auto call = std::ranges::upper_bound(calls, sleep.begin, {}, &Call::begin);
         call != calls.end() && call->begin < sleep.end; ++call) {
      const bool gives = is_lock_call(*call) ? call->action == Action::release && call->object == loop.lock : true;
      if (gives && !call->folded)
        consider({id, call->begin, call->stack}, true,
                 tried && call->object == tried && call->action == Action::notify);
    }
  }
  return best;
}

/// With each loop's calls in its place.
std::vector<Call> replace_loops(const std::vector<Call>& calls,
                                const std::map<std::size_t, std::pair<std::size_t, std::array<Call, 2>>>& loops) {
  std::vector<Call> replaced;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const auto loop = loops.find(i);
    if (loop == loops.end()) {
      replaced.push_back(calls[i]);
      continue;
    }
    std::ranges::copy(loop->second.second, std::back_inserter(replaced));
    i = loop->second.first;
  }
  return replaced;
}

}  // namespace

ObjectId add_polled_object(Trace& trace) {
  return trace.objects.add({.kind = trace::ObjectKind::handoff,
                            .name = name_of(trace::ObjectType::polled),
                            .type = trace::ObjectType::polled,
                            .wait = trace::WaitKind::condition,
                            .evidence = trace::Evidence::inferred});
}

void recognise_polling_for_work(Trace& trace, CallLists& lists) {
  std::map<LocationId, std::map<std::size_t, std::pair<std::size_t, std::array<Call, 2>>>> replacements;
  std::map<LocationId, std::vector<Call>> notices;
  for (const auto& [site, loops] : find_poll_loops(trace, lists)) {
    if (!is_polling(trace.code, site, loops)) continue;
    const ObjectId polled = add_polled_object(trace);
    std::set<LocationId> pollers;
    for (const PollLoop& loop : loops) pollers.insert(loop.location);
    for (std::uint32_t generation = 1; const PollLoop& loop : loops) {
      const Arrival arrival = infer_arrival(trace, lists, loop, pollers);
      if (!arrival.from) continue;
      const std::vector<Call>& calls = lists[loop.location];
      const Call wait{.begin = calls[loop.first].begin,
                      .end = arrival.time,
                      .action = Action::await,
                      .object = polled,
                      .stack = site,
                      .generation = generation,
                      .count = loop.rounds - 1};
      const Call lateness{arrival.time, calls[loop.last].end, Action::sleep, polled, site};
      replacements[loop.location][loop.first] = {loop.last, {wait, lateness}};
      notices[arrival.from].push_back({.begin = arrival.time,
                                       .end = arrival.time,
                                       .action = Action::notify,
                                       .object = polled,
                                       .stack = arrival.stack,
                                       .generation = generation++,
                                       .implied = true});
    }
  }
  for (const auto& [id, loops] : replacements) lists[id] = replace_loops(lists[id], loops);
  for (auto& [id, own] : notices) insert_notices(std::move(own), lists[id]);
}

}  // namespace culprit::formats
