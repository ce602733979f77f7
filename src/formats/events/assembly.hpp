#pragma once

// The passes that make one trace of the partitions' shards. Every partition calls each of them.

#include <bit>

#include "base/exchange.hpp"
#include "formats/clock_fit.hpp"
#include "formats/events/shard.hpp"

namespace culprit::formats::events {

struct Assembly {
  Shard& shard;
  Exchange& exchange;
  trace::Trace& trace;
  Table<LocationId, Summary> summaries;
  Table<LocationId, LocationEvents*> by_location;  ///< Null for another partition's.
  Table<trace::ProcessId, LocationId> mains;
  Table<StackId, StackId> stacks;  ///< From the shard's ids to the trace's.
  Table<ObjectId, ObjectId> objects;
  bool has_mpi_threads = false;  ///< Then the order of a rank's operations is not that of any one location.
  bool lists_messages = false;

  [[nodiscard]] std::size_t holder_of(LocationId id) const { return shard.layout.holders[id]; }
  [[nodiscard]] LocationId main_of(LocationId id) const { return mains[trace.locations[id].process]; }
};

/// Fills in the trace's code, regions and objects, with ids that do not depend on the partitioning.
void unify(Assembly& assembly);

/// "The clock of `later` must be set forward by at least `lead` more than that of `earlier`." Each is a process, or
/// with the top bit set a meeting, whose moment is then its offset.
struct Constraint {
  std::uint64_t earlier = 0;
  std::uint64_t later = 0;
  Ns lead = 0;
  auto operator<=>(const Constraint&) const = default;
};

// These look at each location's first few operations.
void probe_messages(Assembly& assembly, std::vector<Constraint>& constraints);
void probe_meetings(Assembly& assembly, std::vector<Constraint>& constraints);

/// "When it was `time` for process `one`, the clock of `other` was ahead by `lead`, but for a constant."
struct Reading {
  std::uint32_t one = 0;
  std::uint32_t other = 0;
  Ns time = 0;
  Ns lead = 0;
  auto operator<=>(const Reading&) const = default;
};

/// Whether to take a reading from the nth of a series. Those that are taken get rarer, but span most of any series.
inline bool is_read(std::uint32_t number) {
  constexpr int leading_bits = 3;
  return std::bit_width(number) - std::countr_zero(number) <= leading_bits;
}

// From collectives, which all members leave at about the same time, and from messages that the receiver waited for.
std::vector<Reading> read_meetings(Assembly& assembly);
std::vector<Reading> read_messages(Assembly& assembly);

/// For each process, what undoes the drift of its clock and, between devices, its offset too. Empty if none is needed.
std::vector<ClockCorrection> find_drifts(Assembly& assembly);

/// The least that must be added to each process's times for those to be possible. All are 0 if that is next to nothing.
Table<trace::ProcessId, Ns> find_offsets(Assembly& assembly);

// These turn ends and attendances into dependencies, in no order.
void match_messages(Assembly& assembly);
void match_meetings(Assembly& assembly);

/// Carries dependencies to their locations, and tells all partitions who created whom.
class Results {
 public:
  explicit Results(Assembly& assembly) : assembly_(assembly) {}

  void add(LocationId id, const trace::Dependency& dependency) {
    if (LocationEvents* own = assembly_.by_location[id]) return own->timeline.dependencies.push_back(dependency);
    dependencies_.send(assembly_.holder_of(id), {id, dependency});
  }
  void add_birth(LocationId id, const trace::Dependency& dependency) { births_.send_to_all({id, dependency}); }
  /// The call may have waited, but for nobody that the trace has.
  void add_orphan(LocationId id, std::uint32_t call) { orphans_.send(assembly_.holder_of(id), {id, {.call = call}}); }

  void deliver();
  void finish();

 private:
  struct Addressed {
    LocationId location;
    trace::Dependency dependency;
  };

  Assembly& assembly_;
  Mail<Addressed> dependencies_{assembly_.exchange};
  Mail<Addressed> births_{assembly_.exchange};
  Mail<Addressed> orphans_{assembly_.exchange};
};

}  // namespace culprit::formats::events
