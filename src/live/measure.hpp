#pragma once

// Paradyn's metric-focus pairs, as users write them: "sync_wait(object=cache_lock, thread=2)".

#include <optional>
#include <string>

namespace culprit::live {

/// One resource from each hierarchy. What is empty means all of that hierarchy.
struct Focus {
  std::string host, process, thread, function, loop, object;
  std::optional<int> rank, tag, peer;
};

struct Measure {
  enum class Kind : std::uint8_t { calls, time, latency, cpu, waits, messages, bytes, value, rate, threads, overhead };

  Kind kind = Kind::cpu;
  unsigned activities = 0;  ///< For waits, as bits by Activity.
  std::string variable;
  Focus focus;
  double quantile = 0;  ///< For a latency.

  /// Whether the processes' values add up, as opposed to being averaged.
  [[nodiscard]] bool is_additive() const;
  [[nodiscard]] bool needs_probes() const;
  /// Whether it needs them and names a function or a loop. By that the user lets Culprit patch an attached program.
  [[nodiscard]] bool asks_for_probes() const;
};

bool is_metric(std::string_view name);
/// For a message: "calls_per_s(FUNCTION), time_in(FUNCTION), ..."
std::string list_metrics();

/// These throw an Error that quotes the text.
Measure parse_measure(const std::string& text);
Focus parse_focus(const std::string& text);

}  // namespace culprit::live
