#pragma once

// One thread's events, which a file may have in any order.

#include "formats/events/shard.hpp"

namespace culprit::formats::chrome {

struct Slice {
  enum class Kind : std::uint8_t { whole, begin, end, unclosed };
  Ns begin = 0;
  Ns end = 0;
  std::uint32_t order = 0;
  std::uint32_t region : 30;  ///< 0 for an end with no name.
  Kind kind : 2;
};

struct Point {
  /// In order of how early they act among the entries and exits at their time.
  enum class Kind : std::uint8_t {
    waits,
    acquire,
    flow_end,
    flow_step,
    flow_before_slice,
    flow_start,
    release,
    releases
  };
  Ns time = 0;
  std::uint64_t id = 0;
  std::uint32_t order = 0;
  Kind kind = Kind::flow_start;
  trace::WaitKind wait = {};
};

struct Thread {
  Column<Slice> slices;
  Column<Point> points;
};

/// Makes whole slices of beginnings and ends, and sorts them so that each comes before those within it.
void pair_up(Column<Slice>& slices, events::Damages& damages);

/// Makes its strand. `base` is added to its times.
void replay(Thread thread, Ns base, bool gaps_are_idle, events::LocationId id, events::Shard& shard);

}  // namespace culprit::formats::chrome
