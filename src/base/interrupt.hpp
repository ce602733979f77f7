#pragma once

// Ctrl-C while Culprit itself is at work. A program that is being measured gets its own signals (record/child.hpp).
//
// No pass has to look out for it. The handler replaces the process by a fresh Culprit, which tidies up as the next
// command would after a SIGKILL, says what was kept, and then ends by the same signal.

#include <string>
#include <vector>

#include "base/files.hpp"

namespace culprit {

/// Catches SIGINT and SIGTERM from now on, unless they are ignored.
void catch_interrupts();

/// A sentence on something that this command has put in its place.
void note_kept(const std::string& sentence);
/// Those sentences. In the fresh Culprit, they include the interrupted one's.
std::vector<std::string> what_was_kept();

/// A file or a folder that is only half written, or temporary, until `forget_draft`.
void note_draft(const Path& path);
void forget_draft(const Path& path);

/// Whether this is the fresh Culprit, whose one argument is INT or TERM. If so, it removes the drafts.
bool resume_after_interrupt();

[[noreturn]] void end_by_signal(int number);

}  // namespace culprit
