#pragma once

// Which process is which rank, and what each MPI handle stood for. Processes are the recording's own numbers.

#include <array>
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

class Job {
 public:
  explicit Job(const std::vector<wire::DefinitionRow>& definitions);

  [[nodiscard]] Membership membership(std::uint32_t process, std::uint32_t handle, Ns time) const;
  [[nodiscard]] const wire::DefinitionRow* persistent(std::uint32_t process, std::uint32_t request, Ns time) const;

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

  History<Membership> handles_;
  History<const wire::DefinitionRow*> requests_;
  std::vector<std::uint64_t> world_identities_;
  /// The job, the parent, what it is, the tag, and the members.
  using Recipe = std::tuple<int, GroupId, wire::Definition, int, std::uint64_t, std::uint64_t>;
  std::map<Recipe, std::vector<GroupId>> made_;
  std::map<std::pair<std::uint32_t, Recipe>, std::size_t> made_by_;
};

}  // namespace culprit::formats::mpi
