#include <set>

#include "formats/recording/import.hpp"
#include "symbols/known.hpp"

namespace culprit::formats {
namespace {

using trace::Action;
using trace::Call;
using trace::LocationId;
using trace::ObjectId;
using trace::ObjectKind;
using trace::Trace;

bool is_lock_call(const Call& call) { return call.action == Action::acquire || call.action == Action::release; }

/// Whether too little was done between two waits to be work. A busy machine can still put a long time between them.
bool follows_at_once(const trace::Timeline& timeline, const Call& before, const Call& after) {
  const Ns little = std::max(before.duration() / 10, 100 * microsecond);
  if (after.begin - before.end <= little) return true;
  const auto reading_at = [&](Ns time) {
    return std::ranges::lower_bound(timeline.usage, time, {}, &trace::Usage::time);
  };
  const auto first = reading_at(before.begin);
  const auto last = reading_at(after.begin);
  return last != timeline.usage.end() && first != last && last->cpu - first->cpu <= little;
}

/// A timed wait that is renewed at once is one long wait. One that is not was a sleep if nobody ever notifies its
/// object, and otherwise the idle time of a thread with something to do now and then.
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

bool is_in_lock_function(const trace::Code& code, trace::StackId stack) {
  for (; stack && code.function(code.function_of(stack)).is_runtime; stack = code.caller(stack)) {
    const std::string& name = code.function(code.function_of(stack)).name;
    if (symbols::has_role(name, symbols::Role::contended_lock)) return true;
  }
  return false;
}

/// How the awaits and notifies on one object behave.
struct Use {
  std::int64_t awaits = 0;
  std::int64_t awaits_for_two = 0;  ///< The usual futex lock waits while its word is 2.
  bool in_lock_function = false;
  bool is_notified = false;
  bool wakes_all = false;
  bool out_of_turn = false;  ///< Some location did not take and give in turn.
  std::set<LocationId> takers;
};

std::map<ObjectId, Use> survey_uses(const Trace& trace, const CallLists& lists) {
  std::map<ObjectId, Use> uses;
  for (const LocationId id : trace.locations.ids()) {
    std::map<ObjectId, std::int64_t> balance;
    bool has_folds = false;
    for (const Call& call : lists[id]) {
      if ((call.action != Action::await && call.action != Action::notify) || call.implied || call.failed ||
          call.paradigm != trace::Paradigm::threads)
        continue;
      Use& use = uses[call.object];
      has_folds |= call.folded;
      use.is_notified |= call.action == Action::notify;
      use.wakes_all |= call.wakes_all;
      if (call.action == Action::await) {
        if (use.takers.insert(id).second) use.in_lock_function |= is_in_lock_function(trace.code, call.stack);
        ++use.awaits;
        use.awaits_for_two += call.generation == 2 ? 1 : 0;
      }
      if (has_folds) continue;
      const std::int64_t held = balance[call.object] += call.action == Action::await ? 1 : -1;
      use.out_of_turn |= held < 0 || held > 1;
    }
  }
  return uses;
}

void find_locks(Trace& trace, CallLists& lists) {
  ObjectId interpreter_lock;
  std::map<ObjectId, ObjectId> aliases;
  std::set<ObjectId> notified;
  for (const auto& [id, use] : survey_uses(trace, lists)) {
    trace::Object& object = trace.objects[id];
    if (use.is_notified) notified.insert(id);
    const bool is_futex_lock =
        object.type == trace::ObjectType::futex &&
        (use.in_lock_function || (!use.wakes_all && use.awaits >= 8 && use.awaits == use.awaits_for_two));
    const bool is_semaphore_lock = object.kind == ObjectKind::semaphore && use.takers.size() >= 2 && !use.out_of_turn &&
                                   use.awaits > std::ssize(use.takers);
    if (is_futex_lock) object.type = trace::ObjectType::lock;
    if (is_futex_lock || is_semaphore_lock) object.kind = ObjectKind::lock;
    // CPython keeps the two conditions of its lock inside this variable.
    if (object.type == trace::ObjectType::condition && object.name.starts_with("_PyRuntime")) {
      object = {ObjectKind::lock, "Python's global interpreter lock (GIL)", true, trace::ObjectType::interpreter_lock};
      if (!interpreter_lock) interpreter_lock = id;
      aliases[id] = trace.processes.size() == 1 ? interpreter_lock : id;
    }
  }
  for (const LocationId id : trace.locations.ids()) {
    join_renewed_waits(trace, notified, trace.timelines[id], lists[id]);
    for (Call& call : lists[id]) {
      if (!call.object || trace.objects[call.object].kind != ObjectKind::lock || is_lock_call(call)) continue;
      if (const auto alias = aliases.find(call.object); alias != aliases.end()) call.object = alias->second;
      call.contended = true;
      call.action = call.action == Action::await ? Action::acquire : Action::release;
    }
  }
}

/// Sleeps from one site with nothing but a look at something in between.
struct SleepLoop {
  LocationId location;
  std::size_t first, last;
  std::int64_t rounds;
};

std::vector<SleepLoop> find_sleep_loops(const Trace& trace, const CallLists& lists) {
  std::vector<SleepLoop> loops;
  for (const LocationId id : trace.locations.ids()) {
    const auto& calls = lists[id];
    for (std::size_t i = 0; i < calls.size(); ++i) {
      if (calls[i].action != Action::sleep) continue;
      SleepLoop loop{id, i, i, calls[i].count};
      for (std::size_t next = i + 1; next < calls.size(); ++next) {
        const Call& call = calls[next];
        if (is_lock_call(call) || call.action == Action::io) continue;
        const bool continues = call.folded ? call.duration() * 2 > call.to - call.from
                                           : follows_at_once(trace.timelines[id], calls[loop.last], call);
        if (call.action != Action::sleep || call.stack != calls[i].stack || !continues) break;
        loop.last = next;
        loop.rounds += call.count;
      }
      if (loop.rounds >= 3) loops.push_back(loop);
      i = loop.last;
    }
  }
  return loops;
}

/// A loop that ends just after another thread does, or just after its own thread is asked to stop, was polling. Its
/// length follows from the others' work, and would otherwise cap every predicted gain.
void find_polling(Trace& trace, CallLists& lists) {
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
    const Ns reach = 2 * (last.end - calls[loop.first].begin) / loop.rounds;
    // A thread sets its flag a little before it ends, so the poller can be the first to know.
    ObjectId awaited;
    bool sees_end = false;
    for (auto end = ends.lower_bound(last.end - reach); end != ends.end() && end->first <= last.end + reach / 8;
         ++end) {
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
    if (awaited && !stopped)
      last = {.begin = last.begin, .end = last.end, .action = Action::await, .object = awaited, .stack = last.stack};
  }
}

/// A thread that waits for signals or events until it is told to stop, and is then joined, sets no pace either.
void find_stopped_listeners(Trace& trace, CallLists& lists) {
  for (const std::vector<Call>& joiner : lists) {
    for (const Call& join : joiner) {
      if (join.action != Action::await || trace.objects[join.object].kind != ObjectKind::end) continue;
      const LocationId id = trace.objects[join.object].location;
      const trace::Location& location = trace.locations[id];
      const Ns prompt = (location.end - location.begin) / 20;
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

}  // namespace

void recognise_idioms(Trace& trace, CallLists& lists) {
  find_locks(trace, lists);
  find_polling(trace, lists);
  find_stopped_listeners(trace, lists);
}

}  // namespace culprit::formats
