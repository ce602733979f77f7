#pragma once

// Noun phrases for the things in a trace, from which the rules build their sentences.

#include <string>
#include <vector>

#include "trace/trace.hpp"

namespace culprit::findings {

/// "thread 2", "threads 1 to 4", "the main thread and thread 1", "thread 1 of ranks 0 to 999".
std::string name_locations(const trace::Trace& trace, const std::vector<trace::LocationId>& locations);

/// "rank" if they all are, or "thread".
std::string name_unit(const trace::Trace& trace, const std::vector<trace::LocationId>& locations);

/// The same, but "process" if each is the main thread of one that is no rank.
std::string name_kind(const trace::Trace& trace, const std::vector<trace::LocationId>& locations);

/// The OpenMP construct or clause that the waiters wait at, such as "schedule(static)", or empty.
std::string name_construct(const trace::Trace& trace, trace::ObjectId object,
                           const std::vector<trace::LocationId>& waiters);

/// "the mutex queue.lock", "a barrier", or empty.
std::string name_object(const trace::Trace& trace, trace::ObjectId object);

/// The library function that the stack is in, such as "pthread_barrier_wait", or empty.
std::string name_call(const trace::Code& code, trace::StackId stack);

/// "solve (solver.c:42)", or as much of it as is known.
std::string name_place(const diagnosis::Site& site);

}  // namespace culprit::findings
