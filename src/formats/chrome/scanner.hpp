#pragma once

// Cuts a JSON trace of any size into its events, so that the parser sees one at a time.

#include <functional>

#include "formats/text/input.hpp"

namespace culprit::formats::chrome {

struct Scan {
  bool has_events = false;  ///< There was an array of them, even if empty.
  bool is_cut = false;
  std::int64_t strays = 0;  ///< Things among the events that are no objects.
};

/// `on_field` gets the other members of the outer object, if they are small. Each text is followed by padding.
Scan scan(text::Input& input, const std::function<void(std::string_view)>& on_event,
          const std::function<void(std::string_view key, std::string_view value)>& on_field);

}  // namespace culprit::formats::chrome
