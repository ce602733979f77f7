#pragma once

// From Culprit's own recording to a trace. parts.hpp loads the rows, and import.hpp lists the steps that make
// locations, code, calls and samples of them, which share an Import. mpi/ does that for MPI's rows, and waits/ finds
// the waits that no call states outright.

#include "formats/recording.hpp"

namespace culprit::formats {

/// Reads a folder that `culprit record` wrote. What is damaged or missing gives a shorter trace and a warning; if
/// nothing can be read it throws an Error. Of a large one it reads windows: as much as memory allows if
/// `lists_messages`, which is for an export, and otherwise as much as can be analysed promptly.
Recording read_recording(const Path& folder, bool lists_messages = false);

/// For the launcher itself, whose manifest a full disk may have kept out of the folder. A run that had no budget is
/// read as far as memory allows.
Recording read_recording(const Path& folder, record::Manifest known);

}  // namespace culprit::formats
