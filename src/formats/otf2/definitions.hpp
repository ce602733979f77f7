#pragma once

#include <set>

#include "formats/events/shard.hpp"
#include "formats/otf2/library.hpp"

namespace culprit::formats::otf2 {

struct Communicator {
  events::GroupId group;       ///< None for one of a single location.
  std::size_t first_side = 0;  ///< Of an inter-communicator, whose group has both sides in turn.
  bool has_global_ranks = false;
};

struct Context {
  events::RegionId region;
  events::StackId stack;
};

/// An archive's global definitions, by the numbers that its events use.
struct Definitions {
  std::uint64_t origin = 0;
  std::uint64_t ticks_per_second = 0;
  Table<events::LocationId, OTF2_LocationRef> locations;
  std::set<OTF2_LocationRef> silent;  ///< Said to have no events, so their files may be missing.
  FlatMap<std::uint64_t, std::string> strings;
  FlatMap<std::uint64_t, events::RegionId> regions;
  FlatMap<std::uint64_t, Communicator> communicators;
  FlatMap<std::uint64_t, events::GroupId> windows;
  FlatMap<std::uint64_t, Context> contexts;
  FlatMap<std::uint64_t, std::pair<trace::WaitKind, bool>> statements;  ///< True for those that release.
};

/// Also fills in the shard's layout, but for the holders. Definitions may be repeated or out of order.
Definitions read_definitions(OTF2_Reader* reader, events::Shard& shard);

}  // namespace culprit::formats::otf2
