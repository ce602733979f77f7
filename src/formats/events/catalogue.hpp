#pragma once

// The regions, call paths and objects that one partition has met. Its ids are its own until they are unified.

#include <map>
#include <string>
#include <vector>

#include "base/flat_map.hpp"
#include "formats/events/roles.hpp"
#include "trace/trace.hpp"

namespace culprit::formats::events {

using trace::LocationId;
using trace::ObjectId;
using trace::StackId;
using trace::WaitKind;
using RegionId = Id<struct RegionTag>;
using GroupId = Id<struct GroupTag>;

/// Deeper calls are counted, but hang from their ancestor at this depth.
inline constexpr std::uint32_t deepest_path = 200;
inline constexpr std::size_t most_paths = 2'000'000;

struct Region {
  std::string name;
  Role role = Role::user;
  bool is_counted = true;  ///< False for a stand-in, which is no part of the profile.
  std::string file;
  int line = 0;
  auto operator<=>(const Region&) const = default;
};

struct RegionSums {
  std::int64_t calls = 0;
  Ns inclusive = 0;
  Ns outermost = 0;
  Ns exclusive = 0;
  std::uint32_t open = 0;  ///< On the track that is being read.
  Role role = Role::user;
};

/// A sum that cannot overflow, whatever the file says.
inline void add_to(Ns& sum, Ns time) {
  if (__builtin_add_overflow(sum, time, &sum)) sum = std::numeric_limits<Ns>::max();
}

struct PathNode {
  StackId caller;
  RegionId region;
  std::uint32_t depth = 0;
};

struct ObjectKey {
  /// The scope is a group for the first two, an ObjectType for the last, and otherwise a process.
  enum class Family : std::uint8_t {
    communicator,
    team,
    mutex,
    critical,
    openmp_lock,
    thread,
    task,
    flow,
    stated,
    device
  };
  Family family = Family::flow;
  std::uint32_t scope = 0;
  std::uint64_t id = 0;  ///< A lock's, or the Role of the construct that a team's barrier ends.
  WaitKind wait = WaitKind::lock;
  auto operator<=>(const ObjectKey&) const = default;
};

class Catalogue {
 public:
  /// Every path starts at a stand-in for the whole program.
  static constexpr StackId root{0};

  Catalogue();

  RegionId intern(const Region& region);
  /// Its role follows from its name.
  RegionId named(std::string_view name);
  ObjectId intern(const ObjectKey& key) {
    const auto kind = static_cast<std::uint32_t>(key.family) << 8U | static_cast<std::uint32_t>(key.wait);
    const auto [entry, is_new] = object_ids_.try_emplace({word_of(kind, key.scope), key.id}, objects.size());
    if (is_new) objects.add(key);
    return entry->second;
  }
  /// Throws an Error past `most_paths`.
  StackId push(StackId caller, RegionId region) {
    const auto known = path_ids_.find(word_of(caller.index, region.index));
    return known != path_ids_.end() ? known->second : add_path(caller, region);
  }

  Table<RegionId, Region> regions;
  Table<RegionId, RegionSums> sums;
  Table<StackId, PathNode> paths;
  Table<ObjectId, ObjectKey> objects;

 private:
  StackId add_path(StackId caller, RegionId region);

  std::map<Region, RegionId> region_ids_;
  std::map<std::string, RegionId, std::less<>> names_;
  FlatMap<std::uint64_t, StackId> path_ids_;
  FlatMap<Words<2>, ObjectId> object_ids_;
};

}  // namespace culprit::formats::events
