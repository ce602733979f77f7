#pragma once

// Watching and steering, as text and as JSON.

#include "diagnosis/live.hpp"
#include "report/page.hpp"

namespace culprit::report {

/// One frame of the live view.
std::string live_view(const diagnosis::Watched& watched, Style style);
/// The latest values, where there can be no such view.
std::string live_line(const diagnosis::Watched& watched);

std::string deed_line(const diagnosis::Deed& deed);
std::string effect_line(const diagnosis::Deed& deed);
std::string tuning_line(const diagnosis::Tuning& tuning, const std::string& objective);

std::string text_report(const diagnosis::Watched& watched, Style style);
std::string text_report(const diagnosis::Steered& steered, Style style);
std::string to_json(const diagnosis::Watched& watched);
std::string to_json(const diagnosis::Steered& steered);

/// A line of the stream that `watch` reads. docs/commands/watch.md describes both directions.
struct StreamRequest {
  std::string command, metric;
  std::string id = "null";  ///< As JSON, to be given back.
  std::string error;
};
StreamRequest read_request(const std::string& line);
/// `event` is "ready", "sample", "enabled", "disabled", "resources", "warning", "error" or "end".
std::string stream_event(const std::string& event, const diagnosis::Watched& watched,
                         const StreamRequest& request = {});

}  // namespace culprit::report
