#pragma once

// The locks inside libc, which are known by what they guard.

#include "formats/recording/import.hpp"

namespace culprit::formats {

/// The stack up to the runtime's function that the program called, or none if it is in the program's own code.
trace::StackId entry_of(const trace::Code& code, trace::StackId stack);

class LibraryLocks {
 public:
  explicit LibraryLocks(trace::Trace& trace) : trace_(trace) {}

  /// The one that a location waits for at this stack, or none. A process's locks of one kind count as one, since a
  /// sample does not tell them apart.
  trace::ObjectId lock_at(trace::LocationId id, trace::StackId stack);

  /// Threads that fight over a briefly held lock seldom sleep, so looks miss them. This takes the location's samples in
  /// libc's slow path, and returns them as folded waits.
  std::vector<trace::Call> take_waits(trace::LocationId id);

 private:
  trace::Trace& trace_;
  std::map<trace::StackId, bool> fights_;
  std::map<std::pair<trace::ProcessId, std::string_view>, trace::ObjectId> locks_;
};

}  // namespace culprit::formats
