#pragma once

// Each proposer asks one "what if?" of the run. It reads the totals, the profiles and the delay costs, and makes
// candidates: a fix as a list of edits, with the measures by which the rules will judge it. It prices nothing itself;
// predict does. A new fix is a proposer here, a line in `proposers`, and a rule in knowledge/findings.

#include "analysis/summary.hpp"
#include "base/sort.hpp"
#include "symbols/known.hpp"

namespace culprit::analysis {

/// A candidate with the group's waiters, latecomers, symptom and time span.
Candidate candidate_from(const RunSummary& run, const char* shape, const Group& group);

/// Sets the breakdown and the cause, and measures the share of each activity in it.
void set_causes(const RunSummary& run, const std::vector<Cause>& causes, Candidate& candidate);

/// Whether a frame inside the stack's site has the role.
bool has_beneath(const trace::Code& code, StackId stack, symbols::Role role);

/// Whether the stack is in a program's loading of libraries or modules.
bool is_starting(const trace::Code& code, StackId stack);
/// Whether a task scheduler is anywhere on the stack.
bool is_in_scheduler(const trace::Code& code, StackId stack);

/// Sorts by cost, and keeps as many as are worth replaying.
template <class AnyGroup>
void keep_costliest(const RunSummary& run, std::vector<AnyGroup>& groups) {
  std::erase_if(groups, [&](const Group& group) { return run.is_negligible(group.cost); });
  rank_by(groups, &Group::cost);
  groups.resize(std::min(groups.size(), static_cast<std::size_t>(run.settings.most_candidates)));
}

/// Whether any of its frames is outside the runtimes.
bool is_users(const trace::Code& code, StackId stack);

/// Frees the locks. At one so hot that its calls were folded, even the takings that do not wait are slowed by the other
/// threads, so those go too.
void free_locks(const RunSummary& run, const std::set<ObjectId>& locks, Fix& fix);

/// The teams that serve requests in the recording, and those that wait for the replies.
struct Service {
  std::set<TeamId> servers, clients;
  std::map<LocationId, Ns> serving, asking;  ///< With the waiting that each causes, or does.
};
Service find_service(const RunSummary& run);

/// If the worker is a server's, its clients' folded waits last only as long as its work does.
void free_clients(const RunSummary& run, const Service& service, LocationId worker, Fix& fix);

/// Adds the gain from `freed` time of a server's workers, if `worker` is one. The replay keeps the order in which the
/// clients took their replies, which they would change. Clients that ask again at once keep each worker going, as far
/// as they and the cores have the time.
void serve_sooner(const RunSummary& run, LocationId worker, Ns freed, Fix& fix);

/// Those that the rules need of a candidate whose shape is "lock".
void add_lock_measures(const RunSummary& run, const std::set<ObjectId>& locks, Candidate& candidate);

using Proposer = void(const RunSummary& run, std::vector<Candidate>& candidates);
Proposer propose_locks, propose_excesses, propose_stages, propose_calls, propose_sync, propose_spin, propose_binding,
    propose_faults, propose_transfers, propose_polling, propose_idle_cores, propose_turns, propose_progress,
    propose_overlap, propose_small_io, propose_read_locks, propose_starts, propose_serialising, propose_repeated_calls,
    propose_longer_pipes, propose_own_files;
inline constexpr std::array proposers{
    propose_locks,      propose_excesses, propose_stages,      propose_calls,          propose_sync,
    propose_spin,       propose_binding,  propose_faults,      propose_transfers,      propose_polling,
    propose_idle_cores, propose_turns,    propose_progress,    propose_overlap,        propose_small_io,
    propose_read_locks, propose_starts,   propose_serialising, propose_repeated_calls, propose_longer_pipes,
    propose_own_files};

/// For a trace with devices, and for one with no dependencies. Each takes the place of all those above.
Proposer propose_device_fixes, propose_peers;

/// Looks for steps that take longer beside others than alone. It comes last, since it changes other candidates.
void find_inflation(const RunSummary& run, std::vector<Candidate>& candidates);

/// Whether the waits are those of one stage of a pipeline for another.
inline bool is_between_stages(const RunSummary& run, const GroupKey& key) {
  return key.late_team != key.waiting_team &&
         run.teams.all[key.late_team].pipeline == run.teams.all[key.waiting_team].pipeline;
}

}  // namespace culprit::analysis
