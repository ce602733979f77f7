#pragma once

// The runtime's side of mpi/host.hpp.

#include "runtime/mpi/host.hpp"

namespace culprit::runtime::mpi {

Thread* enter(const Origin& origin, wire::MessageRecord& record);
Thread* enter_poll(wire::MessageRecord& record);
void leave(Thread& thread, const Origin& origin, wire::MessageRecord& record);
void fail_poll(Thread& thread, const Origin& origin, wire::MessageRecord& record);
void add(Thread& thread, const wire::MessageRecord& record);
void define(Thread& thread, wire::DefinitionRecord record, const char* name);

/// Records the polls and the sums that are still open.
void flush(Thread& thread);

}  // namespace culprit::runtime::mpi
