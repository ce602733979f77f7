#pragma once

// The passes that make one trace of the partitions' shards. Every partition calls each of them.

#include "base/exchange.hpp"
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
