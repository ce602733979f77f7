#include "formats/recording/mpi/job.hpp"

#include <algorithm>

#include "base/flat_map.hpp"
#include "base/sort.hpp"
#include "base/statistics.hpp"

namespace culprit::formats::mpi {
namespace {

using wire::Definition;

template <class History>
auto meaning_at(const History& history, std::uint32_t process, std::uint32_t handle, Ns time) {
  using Entry = typename History::mapped_type::value_type;
  const auto found = history.find(word_of(process, handle));
  if (found == history.end()) return typename Entry::second_type{};
  const auto after =
      std::ranges::upper_bound(found->second, time, {}, [](const Entry& entry) { return entry.first->time_ns; });
  return after == found->second.begin() ? typename Entry::second_type{} : std::prev(after)->second;
}

}  // namespace

Job::Job(const std::vector<wire::DefinitionRow>& definitions) {
  std::vector<const wire::DefinitionRow*> rows;
  rows.reserve(definitions.size());
  for (const wire::DefinitionRow& row : definitions) rows.push_back(&row);
  sort_by(rows, &wire::DefinitionRow::time_ns);
  for (const wire::DefinitionRow* row : rows) {
    const std::uint64_t key = word_of(row->process, row->handle);
    if (row->what == Definition::world && row->rank >= 0 && row->rank < row->size)
      handles_[key].emplace_back(row, join_world(*row));
    if (!ranks.contains(row->process)) continue;
    switch (row->what) {
      case Definition::self:
        handles_[key].emplace_back(row, Membership{groups.add({row->what, "", {{{{0, row->process}}}}, {1}})});
        break;
      case Definition::communicator:
      case Definition::window:
      case Definition::file: handles_[key].emplace_back(row, join_group(*row)); break;
      case Definition::undefined: handles_[key].emplace_back(row, Membership()); break;
      case Definition::sending:
      case Definition::receiving:
      case Definition::collective: requests_[key].emplace_back(row, make_persistent(*row)); break;
      case Definition::source:
        if (Operation* made = meaning_at(requests_, row->process, row->handle, row->time_ns))
          made->sources.push_back(row->rank);
        break;
      case Definition::renamed:
        requests_[key].emplace_back(row, meaning_at(requests_, row->process, row->parent, row->time_ns));
        break;
      case Definition::finalized: ranks[row->process].has_finalized = true; break;
      default: break;
    }
  }
}

/// A script may run several jobs. A rank belongs to the latest one that still has its place free.
Membership Job::join_world(const wire::DefinitionRow& row) {
  std::size_t job = worlds.size();
  for (std::size_t i = 0; i < worlds.size(); ++i) {
    const Group& world = groups[worlds[i]];
    if (world_identities_[i] == row.members && world.sizes[0] == row.size && !world.members[0].contains(row.rank))
      job = i;
  }
  if (job == worlds.size()) {
    worlds.push_back(groups.add({row.what, "", {}, {row.size}}));
    world_identities_.push_back(row.members);
  }
  groups[worlds[job]].members[0][row.rank] = row.process;
  ranks[row.process] = {worlds[job], static_cast<int>(job), row.rank};
  return {worlds[job], 0, row.rank};
}

/// All members make their groups from one recipe in the same order, so no message is needed to agree on which is which.
Membership Job::join_group(const wire::DefinitionRow& row) {
  const bool is_inter = row.remote_members != 0;
  const int side = is_inter && row.members > row.remote_members ? 1 : 0;
  const Recipe recipe{ranks[row.process].job,
                      membership(row.process, row.parent, row.time_ns).group,
                      row.what,
                      row.tag,
                      std::min(row.members, row.remote_members),
                      std::max(row.members, row.remote_members)};
  std::vector<GroupId>& made = made_[recipe];
  const std::size_t nth = made_by_[{row.process, recipe}]++;
  if (nth == made.size()) made.push_back(groups.add({.what = row.what, .name = row.name, .is_inter = is_inter}));
  groups[made[nth]].members[side][row.rank] = row.process;
  groups[made[nth]].sizes[side] = row.size;
  return {made[nth], side, row.rank};
}

Operation* Job::make_persistent(const wire::DefinitionRow& row) {
  Operation& made = persistents_.emplace_back(Operation{.membership = membership(row.process, row.parent, row.time_ns),
                                                        .peer = row.rank,
                                                        .bytes = row.members,
                                                        .flags = row.flags});
  if (row.what == Definition::collective) {
    made.role = static_cast<wire::Role>(row.tag);
    made.series = ++series_made_[{row.process, made.membership.group, row.what, 0, 0}];
    return &made;
  }
  made.role = row.what == Definition::sending ? wire::Role::send : wire::Role::receive;
  made.tag = row.tag;
  if ((row.flags & wire::message_flags::partitioned) != 0)
    made.series = ++series_made_[{row.process, made.membership.group, row.what, row.rank, row.tag}];
  return &made;
}

Membership Job::membership(std::uint32_t process, std::uint32_t handle, Ns time) const {
  return meaning_at(handles_, process, handle, time);
}

const Operation* Job::persistent(std::uint32_t process, std::uint32_t request, Ns time) const {
  return meaning_at(requests_, process, request, time);
}

std::uint32_t Job::partner(const Membership& own, int rank) const {
  if (!own.group) return 0;
  const Group& group = groups[own.group];
  return value_at(group.members[group.is_inter ? 1 - own.side : 0], rank);
}

}  // namespace culprit::formats::mpi
