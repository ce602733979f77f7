#pragma once

// The progress bar of long work. It is drawn on standard error, only if that is a terminal, and after whatever the
// line already holds. Any thread may call these.

#include <string>
#include <string_view>

namespace culprit {

/// `share` is how much of this stage is done.
void show_progress(std::string_view stage, double share);

/// For a line that stays, between runs of a program that may print: the stage, with the bar before it on a terminal.
std::string progress_line(std::string_view stage, double share);

/// Before anything else writes to the terminal.
void hide_progress();

/// The same from a signal handler.
void erase_progress_now();

/// Hides the bar when its scope ends, however that comes.
class ProgressScope {
 public:
  ProgressScope() = default;
  ~ProgressScope() { hide_progress(); }
  ProgressScope(const ProgressScope&) = delete;
  ProgressScope& operator=(const ProgressScope&) = delete;
};

}  // namespace culprit
