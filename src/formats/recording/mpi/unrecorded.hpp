#pragma once

// Time inside the MPI library that no recorded call covers: a function with no wrapper, a program that uses only
// sessions, or a library with no shim. MPI spins while it waits, so such time may be a wait and is never work.

#include "formats/recording/import.hpp"

namespace culprit::formats::mpi {

/// Replaces the samples and the libc calls that show such time with calls whose `rest` is unknown.
void import_unrecorded(Import& import, CallLists& calls);

}  // namespace culprit::formats::mpi
