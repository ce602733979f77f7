#include "findings/knowledge.hpp"

#include <algorithm>

namespace culprit::findings {

std::vector<Path> knowledge_files(const Path& folder) {
  std::vector<Path> files;
  for (const char* name :
       {"modules.clp", "settings.clp", "vocabulary.clp", "search.clp", "ranking.clp", "account.clp", "notes.clp",
        "hangs.clp", "traces.clp", "patterns.clp", "intervals.clp", "advice.clp", "remedies.clp"})
    files.push_back(folder / name);
  for (const char* part : {"findings", "patterns", "tasks", "control"}) {
    const auto fixed = std::ssize(files);
    std::error_code missing;
    for (const auto& entry : std::filesystem::directory_iterator(folder / part, missing)) {
      if (entry.path().extension() == ".clp") files.push_back(entry.path());
    }
    if (missing) files.push_back(folder / part);  // So that loading fails and names it.
    std::sort(files.begin() + fixed, files.end());
  }
  return files;
}

analysis::Settings settings_from(const rules::Engine& engine) {
  return {.longest_wake_s = engine.global("longest-wake"),
          .working_share = engine.global("working-share"),
          .no_share = engine.global("no-share"),
          .least_cost = engine.global("least-cost"),
          .queue_handoffs = engine.global("queue-handoffs"),
          .most_candidates = engine.global("most-candidates"),
          .small_message_bytes = engine.global("small-message"),
          .most_replayed = engine.global("most-replayed"),
          .shortest_hang_s = engine.global("shortest-hang"),
          .most_replayed_timed = engine.global("most-replayed-timed"),
          .long_gap_s = engine.global("long-gap"),
          .saturated_device = engine.global("saturated-device"),
          .perf_sample_s = engine.global("perf-sample-cost"),
          .timer_sample_s = engine.global("timer-sample-cost"),
          .recorded_call_s = engine.global("record-cost"),
          .summed_call_s = engine.global("message-cost")};
}

}  // namespace culprit::findings
