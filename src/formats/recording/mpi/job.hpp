#pragma once

// From a recording's MPI rows to calls and their dependencies. A Job (here) knows which process is which rank, and what
// each MPI handle stood for. traffic.hpp puts messages and collectives together, dependencies.hpp says which call
// waited for which, and calls.cpp makes the trace's calls. Processes are the recording's own numbers.

#include <array>
#include <deque>
#include <map>
#include <unordered_map>

#include "base/ids.hpp"
#include "base/units.hpp"
#include "wire/sealed.hpp"

namespace culprit::formats::mpi {

using GroupId = Id<struct GroupTag>;

/// A communicator, a window or a file.
struct Group {
  wire::Definition what;
  std::string name;                                     ///< A path, or empty.
  std::array<std::map<int, std::uint32_t>, 2> members;  ///< By rank. Only an inter-communicator has a second side.
  std::array<int, 2> sizes{};
  bool is_inter = false;
};

/// What a handle means to one process.
struct Membership {
  GroupId group;
  int side = 0;
  int rank = 0;
};

struct Rank {
  GroupId world;
  int job = 0;
  int number = 0;
  bool has_finalized = false;
};

/// What a send or a receive does, or each start of a persistent request.
struct Operation {
  wire::Role role = wire::Role::none;  ///< A send, a receive, or the kind of collective.
  Membership membership;
  int peer = 0;  ///< Or the root.
  int tag = 0;
  std::uint64_t bytes = 0;
  std::uint8_t flags = 0;
  /// Collectives and partitioned requests are matched once, in the order in which they were made, and may then be
  /// started in any order. This is the request's place in that order from 1, or 0 for any other request.
  std::uint32_t series = 0;
  std::vector<int> sources;  ///< Of a collective among neighbours.
};

class Job {
 public:
  explicit Job(const std::vector<wire::DefinitionRow>& definitions);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  [[nodiscard]] Membership membership(std::uint32_t process, std::uint32_t handle, Ns time) const;
  [[nodiscard]] const Operation* persistent(std::uint32_t process, std::uint32_t request, Ns time) const;

  /// The process that a call's `rank` means, or 0 if it was not recorded.
  [[nodiscard]] std::uint32_t partner(const Membership& own, int rank) const;

  Table<GroupId, Group> groups;
  std::map<std::uint32_t, Rank> ranks;
  std::vector<GroupId> worlds;

 private:
  /// By the defining row and not by its time, which is corrected later.
  template <class Meaning>
  using History = std::unordered_map<std::uint64_t, std::vector<std::pair<const wire::DefinitionRow*, Meaning>>>;

  Membership join_world(const wire::DefinitionRow& row);
  Membership join_group(const wire::DefinitionRow& row);
  Operation* make_persistent(const wire::DefinitionRow& row);

  History<Membership> handles_;
  History<Operation*> requests_;
  std::deque<Operation> persistents_;
  /// By the process, the group and what it is, and for a partitioned request the peer and the tag.
  std::map<std::tuple<std::uint32_t, GroupId, wire::Definition, int, int>, std::uint32_t> series_made_;
  std::vector<std::uint64_t> world_identities_;
  /// The job, the parent, what it is, the tag, and the members.
  using Recipe = std::tuple<int, GroupId, wire::Definition, int, std::uint64_t, std::uint64_t>;
  std::map<Recipe, std::vector<GroupId>> made_;
  std::map<std::pair<std::uint32_t, Recipe>, std::size_t> made_by_;
};

}  // namespace culprit::formats::mpi
