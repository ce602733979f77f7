#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "diagnosis/warning.hpp"

namespace culprit::formats::events {

enum class Damage : std::uint8_t {
  // Repaired:
  unclosed,
  stray_end,
  overlap,
  misnamed_end,
  no_duration,
  backward_time,
  repeated_definition,
  undefined_region,
  guessed_receive,
  dangling_flow,
  no_launch,
  // Each with a warning of its own:
  bad_record,
  cut_file,
  unread_location,
  unmatched_send,
  unmatched_receive,
  partial_meeting,
  early_receive,
  pause,
};

class Damages {
 public:
  std::int64_t& operator[](Damage kind) { return counts_[static_cast<std::size_t>(kind)]; }
  std::int64_t operator[](Damage kind) const { return counts_[static_cast<std::size_t>(kind)]; }
  Damages& operator+=(const Damages& other);

  /// As warnings for the user.
  [[nodiscard]] std::vector<diagnosis::Warning> describe() const;

 private:
  std::array<std::int64_t, static_cast<std::size_t>(Damage::pause) + 1> counts_{};
};

}  // namespace culprit::formats::events
