#include "base/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "base/files.hpp"
#include "base/units.hpp"

namespace culprit {
namespace {

constexpr int bar_width = 16;
constexpr Ns redraw_interval = 100 * millisecond;

std::mutex drawing;
std::atomic<std::size_t> shown_columns = 0;
std::string shown_stage;
Ns drawn_ns = 0;

/// A job in the background leaves the terminal alone.
bool may_draw() {
  static const bool is_terminal = isatty(STDERR_FILENO) != 0;
  if (!is_terminal) return false;
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground <= 0 || foreground == getpgrp();
}

/// A carriage return would also wipe a last line that the program has left unfinished.
void replace_with(const std::string& text) {
  const std::string back(shown_columns, '\b');
  write_all(STDERR_FILENO, back + std::string(back.size(), ' ') + back + text);
  shown_columns = text.size();
}

std::string bar_for(std::string_view stage, double share) {
  share = share > 0 ? std::min(share, 1.0) : 0;
  const std::string done(static_cast<std::size_t>(share * bar_width), '#');
  return fmt::format("[{:-<{}}] {:3.0f}% {}", done, bar_width, share * 100, stage);
}

}  // namespace

void show_progress(std::string_view stage, double share) {
  if (!may_draw()) return;
  const std::scoped_lock alone(drawing);
  const Ns now = monotonic_now();
  if (stage == shown_stage && now - drawn_ns < redraw_interval) return;
  shown_stage = stage;
  drawn_ns = now;
  replace_with(bar_for(stage, share));
}

std::string progress_line(std::string_view stage, double share) {
  return may_draw() ? bar_for(stage, share) : std::string(stage);
}

void hide_progress() {
  if (shown_columns == 0) return;
  const std::scoped_lock alone(drawing);
  replace_with("");
  shown_stage.clear();
}

void erase_progress_now() {
  if (shown_columns.exchange(0) > 0) write_all(STDERR_FILENO, "\r\033[K");
}

}  // namespace culprit
