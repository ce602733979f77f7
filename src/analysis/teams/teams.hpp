#pragma once

// Which locations share their work, and which of those teams feed one another through queues. Blame compares a waiter
// with a latecomer only as far as they are alike, and work is only ever spread within a team. Each location is first
// reduced to a small summary, which every partition gets, so they all form the same teams.

#include <set>

#include "analysis/teams/summaries.hpp"
#include "analysis/teams/uses.hpp"

namespace culprit::analysis {

using TeamId = Id<struct TeamTag>;

/// Locations that share a barrier, a region, a job or a start routine.
struct Team {
  /// It does little but sleep if that is this share of its time.
  static constexpr double sleepers_share = 0.75;
  /// It does little but ask if it has less than this share of the work of those that answer.
  static constexpr double askers_share = 0.1;

  std::vector<LocationId> members;
  int slots = 0;  ///< The most members alive at once.
  Ns busy = 0;
  Ns sleep = 0;
  std::int64_t wakeups = 0;  ///< Of the member with the most.
  std::int64_t notifies = 0;
  bool is_working = false;
  bool is_client = false;  ///< Any member is. Others may have been refused, as while a script waits for its server.
  bool is_parked = false;  ///< It does next to nothing, and is hardly ever woken.
  std::set<TeamId> neighbours;  ///< Teams that it runs beside, joined by a queue.
  TeamId pipeline;              ///< The same for all teams that neighbours connect.

  /// As a load generator does that sends at a set rate.
  [[nodiscard]] bool mostly_sleeps() const { return sleep > scaled(busy, sleepers_share); }
  [[nodiscard]] Ns load() const { return busy / std::max(slots, 1); }
};

struct Teams {
  Table<TeamId, Team> all;
  Table<LocationId, TeamId> id_of;
  Table<LocationId, LocationSummary> summaries;
  std::set<FunctionId> working_sleeps;  ///< Those in which sleeping is the ordinary work of a whole team or pipeline.

  [[nodiscard]] const Team& of(LocationId location) const { return all[id_of[location]]; }
  /// Whether the location is one of the program's workers, so that something is lost while it has nothing to do.
  [[nodiscard]] bool works(const Trace& trace, LocationId id) const {
    return trace.is_rank(id) || (of(id).is_working && !trace.locations[id].is_profile_only);
  }
  [[nodiscard]] bool same(LocationId a, LocationId b) const { return id_of[a] == id_of[b]; }

  /// Whether one works on the other's requests. Work cannot move between them, and the server loses nothing while it
  /// has none. A program's connections to itself are its own queues, unless the other end does little but ask.
  [[nodiscard]] bool serves(const Trace& trace, TeamId server, TeamId client) const {
    const trace::Process& serving = trace.process_of(all[server].members.front());
    const trace::Process& asking = trace.process_of(all[client].members.front());
    if (server == client || serving.is_set_apart || asking.is_set_apart)
      return !serving.is_set_apart && server != client;
    return serving.accepts_clients && all[client].is_client && serving.rank < 0 &&
           (serving.program != asking.program || all[client].mostly_sleeps() ||
            all[client].busy < scaled(all[server].busy, Team::askers_share));
  }
};

/// Every partition computes the same teams.
Teams form_teams(const Trace& trace, const Settings& settings, const LocationSummaries& summaries,
                 const std::vector<Use>& uses);

/// Every partition calls it, and gets the same.
std::set<FunctionId> find_working_sleeps(Partition& partition, const Teams& teams);

/// Packs locations into as few sequences as their lifetimes allow. Each sequence is one slot.
std::vector<std::vector<LocationId>> assign_slots(const Trace& trace, std::vector<LocationId> locations);

}  // namespace culprit::analysis
