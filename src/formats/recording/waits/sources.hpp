#pragma once

// The sources of waits that a recording's calls do not state outright, a file for each. A source rewrites calls as what
// they amount to: an await and a notify on one object, or a lock's taking and release. analysis/graph then pairs those.
// Where a source knows both ends itself, as for messages and tasks, it numbers them and link_handoffs pairs them.

#include <set>

#include "formats/recording/import.hpp"

namespace culprit::formats {

/// The objects that waits outside any wrapper can be on.
struct UnwrappedObjects {
  std::function<trace::ObjectId(std::uint32_t process, std::uint64_t word, trace::ObjectKind, trace::ObjectType)> word;
  std::function<trace::ObjectId(std::uint64_t file)> file;
};

/// Makes calls of the blocking that the launcher has seen from outside, and of spin waits. The lists are not yet laid
/// out.
void add_unwrapped_waits(Import& import, CallLists& lists, const UnwrappedObjects& objects);

/// Processes that wake one another from a function that takes a lock, as a database's do, are queueing for that lock.
void recognise_process_locks(trace::Trace& trace, CallLists& lists);

/// Locks that are made of futexes or semaphores. It joins renewed waits on the way.
/// An object is none if `is_handoff` says so of a wait's stack.
void recognise_locks(trace::Trace& trace, CallLists& lists, const std::function<bool(trace::StackId)>& is_handoff);

/// A timed wait that is renewed at once is one long wait. One that is not was a sleep if its object is not among those
/// that are ever `notified`, and otherwise the idle time of a thread with something to do now and then.
void join_renewed_waits(const trace::Trace& trace, const std::set<trace::ObjectId>& notified,
                        const trace::Timeline& timeline, std::vector<trace::Call>& calls);

/// Whether too little was done between two waits to be work. A busy machine can still put a long time between them.
bool follows_at_once(const trace::Timeline& timeline, const trace::Call& before, const trace::Call& after);

/// A loop of sleeps that ends just after another thread does, or just after its own thread is asked to stop, was
/// polling. Its length follows from the others' work, and would otherwise cap every predicted gain.
void recognise_polling(trace::Trace& trace, CallLists& lists);

/// A thread that sleeps whenever it finds no work, again and again, is waiting for whoever brings it. Each such loop
/// becomes a wait for that one, and a sleep for the time that it then took to notice.
void recognise_polling_for_work(trace::Trace& trace, CallLists& lists);

/// A timed wait that misses its signal sleeps on after the work has come too, if the sender waits all that while.
void recognise_lost_signals(trace::Trace& trace, CallLists& lists);

/// The object of such waits and sleeps.
trace::ObjectId add_polled_object(trace::Trace& trace);

/// A thread that waits for signals or events until it is told to stop, and is then joined, sets no pace either.
void recognise_listeners(trace::Trace& trace, CallLists& lists);

/// A read that returns long after the last write, again and again, waits for the writer and then for the delivery,
/// which is I/O.
void recognise_slow_deliveries(const trace::Trace& trace, CallLists& lists);

/// A server's wait that times out just before it writes to a client, which has been waiting meanwhile, is a sleep.
void recognise_delayed_replies(const trace::Trace& trace, CallLists& lists);

/// So is a timed wait on a condition after which the thread goes on with its I/O, while another waits for that thread.
void recognise_throttling(const trace::Trace& trace, CallLists& lists);

/// A long wait knows who ended it, even if that call was folded among many brief ones. This gives it back its notify,
/// without which no fix could shorten the wait.
void restore_folded_notifies(const trace::Trace& trace, CallLists& lists);

/// Puts instants into a list that is laid out. One that falls inside a call goes before that.
void insert_notices(std::vector<trace::Call> notices, std::vector<trace::Call>& calls);

/// Writes the dependencies of the calls on hand-offs: each depends on every notify and meet of its own generation,
/// unless that is 0. It comes last, since a dependency names its calls by their places in the lists.
void link_handoffs(trace::Trace& trace, CallLists& lists);

/// A call that waits for several hand-offs is listed after an instant for each but the last. link_handoffs turns those
/// into its dependencies.
inline bool is_extra_wait(const trace::Trace& trace, const trace::Call& call) {
  return call.implied && !call.folded && call.duration() == 0 && call.object &&
         (call.action == trace::Action::await || call.action == trace::Action::meet) &&
         trace.objects[call.object].kind == trace::ObjectKind::handoff;
}

inline bool is_lock_call(const trace::Call& call) { return call.action <= trace::Action::release; }

inline bool is_on_condition(const trace::Trace& trace, const trace::Call& call) {
  return call.object && !call.folded && trace.objects[call.object].type == trace::ObjectType::condition;
}

/// Whether a loop that polls may make the call between two sleeps.
inline bool is_look(const trace::Call& call) {
  return is_lock_call(call) || call.action == trace::Action::io || call.action == trace::Action::yield;
}

}  // namespace culprit::formats
