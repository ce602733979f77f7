#include <algorithm>
#include <set>

#include "base/statistics.hpp"
#include "formats/recording/waits/unwrapped.hpp"

namespace culprit::formats {
namespace {

using trace::Action;
using trace::Call;
using trace::FunctionId;
using trace::LocationId;
using trace::ObjectId;

/// A thread that uses less of a core than this over its life ends no wait that matters.
constexpr double least_load = 0.01;
/// The end of a wait is known only roughly, so a peer is judged by this last part of it.
constexpr Ns wait_over_ending = 4;
/// An object's users wait for somebody else if one part in this many of their waiting is all together.
constexpr Ns waiting_over_together = 4;
constexpr std::size_t most_weighed_users = 256;

class Inference {
 public:
  Inference(const trace::Trace& trace, const Table<LocationId, Occupancy>& occupancies, const CallLists& waits)
      : trace_(trace), occupancies_(occupancies), functions_(trace.locations.size()) {
    for (const LocationId id : trace.locations.ids()) {
      unwrapped_.add(Occupancy(waits[id]));
      for (const Call& call : waits[id]) users_[call.object].insert(id);
      std::set<trace::StackId> stacks;
      std::map<FunctionId, Ns> work;
      for (const trace::Sample& sample : trace.timelines[id].samples) {
        stacks.insert(sample.stack);
        if (sample.kind == trace::SampleKind::work)
          work[trace.code.function_of(trace.code.site(sample.stack))] += sample.weight;
      }
      main_work_.add(heaviest(work));
      for (const trace::StackId stack : stacks) {
        const std::vector<FunctionId> path = trace.code.user_path(stack);
        functions_[id].insert(path.begin(), path.end());
      }
      const trace::Location& location = trace.locations[id];
      const Column<trace::Usage>& usage = trace.timelines[id].usage;
      if (!waits[id].empty() ||
          (!usage.empty() && ratio(usage.back().cpu, location.end - location.begin) >= least_load))
        active_.push_back(id);
    }
    for (const LocationId id : trace.locations.ids()) {
      for (const Call& wait : waits[id]) weigh_company(id, wait);
    }
  }

  [[nodiscard]] LocationId ender_of(LocationId waiter, const Call& wait) {
    const Ns to = wait.folded ? wait.to : wait.end;
    const Ns from = wait.folded ? wait.from : to - std::max<Ns>(wait.duration() / wait_over_ending, 1);
    LocationId best;
    std::tuple<bool, int, Ns> most{};
    for (const auto& [id, closeness] : suspects_of(waiter, wait)) {
      const trace::Location& location = trace_.locations[id];
      if (location.begin >= to || location.end < from) continue;
      const Call* call = wait.folded ? nullptr : occupancies_[id].call_at(from);
      const bool is_busy = call == nullptr || call->action == Action::io || call->action == Action::sleep;
      const Ns working = is_busy ? to - from - unwrapped_[id].time_in_calls(from, to) : 0;
      const std::tuple rank(working > 0, closeness, working);
      if ((is_busy || closeness >= same_object) && (!best || rank > most)) std::tie(best, most) = std::tie(id, rank);
    }
    return best;
  }

  /// Then the two take steps together, and neither is a stage before the other.
  [[nodiscard]] bool shares_work_of(LocationId id, LocationId other) const {
    return functions_[id].contains(main_work_[other]);
  }

  [[nodiscard]] bool is_free_at(LocationId id, Ns time) const {
    return time < trace_.locations[id].end && unwrapped_[id].call_at(time) == nullptr;
  }

 private:
  static constexpr int same_process = 1;
  static constexpr int same_code = 2;
  static constexpr int same_object = 4;

  /// At a barrier or a lock one of the users is always on its way. If all wait at once, someone else ends the waits.
  void weigh_company(LocationId waiter, const Call& wait) {
    if (wait.action != Action::await || wait.folded || users_[wait.object].size() > most_weighed_users) return;
    const bool all_wait = std::ranges::all_of(users_[wait.object], [&](LocationId id) {
      const Call* call = unwrapped_[id].call_at((wait.begin + wait.end) / 2);
      return id == waiter || (call != nullptr && call->object == wait.object);
    });
    together_lead_[wait.object] += all_wait ? wait.duration() * (waiting_over_together - 1) : -wait.duration();
  }

  /// With how close each is to the wait.
  const std::vector<std::pair<LocationId, int>>& suspects_of(LocationId waiter, const Call& wait) {
    const auto [entry, is_new] = suspects_.try_emplace({waiter, wait.object});
    if (!is_new) return entry->second;
    const trace::StackId site = trace_.code.site(wait.stack);
    const FunctionId caller = trace_.code.function_of(site ? trace_.code.user_caller(site) : site);
    for (const LocationId id : active_) {
      if (users_[wait.object].contains(id) && together_lead_[wait.object] > 0) continue;
      const bool is_near = trace_.locations[id].process == trace_.locations[waiter].process;
      const bool runs_code = functions_[id].contains(trace_.code.function_of(site)) || functions_[id].contains(caller);
      const int closeness = (is_near ? same_process : 0) + (runs_code ? same_code : 0) +
                            (users_[wait.object].contains(id) ? same_object : 0);
      if (id != waiter && (closeness > 0 || trace_.process_of(id).program == trace_.process_of(waiter).program))
        entry->second.emplace_back(id, closeness);
    }
    return entry->second;
  }

  const trace::Trace& trace_;
  const Table<LocationId, Occupancy>& occupancies_;
  Table<LocationId, Occupancy> unwrapped_;
  Table<LocationId, std::set<FunctionId>> functions_;
  Table<LocationId, FunctionId> main_work_;
  std::vector<LocationId> active_;
  std::map<ObjectId, std::set<LocationId>> users_;
  std::map<ObjectId, Ns> together_lead_;  ///< Above 0 if its users wait for somebody else.
  std::map<std::pair<LocationId, ObjectId>, std::vector<std::pair<LocationId, int>>> suspects_;
};

}  // namespace

Occupancy::Occupancy(const std::vector<Call>& calls) {
  for (const Call& call : calls) (call.folded ? folds_ : singles_).push_back(call);
  std::ranges::sort(singles_, {}, [](const Call& call) { return std::pair(call.begin, call.end); });
  std::ranges::sort(folds_, {}, &Call::from);
  for (const Call& fold : folds_) longest_fold_ = std::max(longest_fold_, fold.to - fold.from);
}

const Call* Occupancy::call_at(Ns time) const {
  const auto after = std::ranges::upper_bound(singles_, time, {}, &Call::begin);
  return after != singles_.begin() && std::prev(after)->end > time ? &*std::prev(after) : nullptr;
}

std::pair<Ns, Ns> Occupancy::gap_at(Ns time) const {
  const auto after = std::ranges::upper_bound(singles_, time, {}, &Call::begin);
  return {after != singles_.begin() ? std::prev(after)->end : 0,
          after != singles_.end() ? after->begin : std::numeric_limits<Ns>::max()};
}

Ns Occupancy::time_in_calls(Ns from, Ns to) const {
  const auto within = [&](Ns begin, Ns end) { return std::max<Ns>(std::min(end, to) - std::max(begin, from), 0); };
  Ns time = 0;
  auto call = std::ranges::upper_bound(singles_, from, {}, &Call::begin);
  if (call != singles_.begin()) --call;
  for (; call != singles_.end() && call->begin < to; ++call) time += within(call->begin, call->end);
  for (auto fold = std::ranges::lower_bound(folds_, from - longest_fold_, {}, &Call::from);
       fold != folds_.end() && fold->from < to; ++fold)
    time += portion(fold->duration(), within(fold->from, fold->to), fold->to - fold->from);
  return time;
}

void infer_enders(const trace::Trace& trace, const Table<LocationId, Occupancy>& occupancies, CallLists& waits,
                  CallLists& notices) {
  Inference inference(trace, occupancies, waits);
  for (const LocationId id : trace.locations.ids()) {
    for (Call& wait : waits[id]) {
      if (wait.action > Action::await || wait.open_ended) continue;
      wait.peer = inference.ender_of(id, wait);
      wait.lag = wait.peer ? wait.duration() : 0;
      // Inside another call it would cut that in two. The waiter's own account then stands in.
      if (wait.peer && wait.action == Action::await && !wait.folded &&
          occupancies[wait.peer].call_at(wait.end) == nullptr && inference.is_free_at(wait.peer, wait.end)) {
        notices[wait.peer].push_back({.begin = wait.end,
                                      .end = wait.end,
                                      .action = Action::notify,
                                      .object = wait.object,
                                      .stack = wait.stack,
                                      .implied = true});
        notices[wait.peer].back().wakes_all = inference.shares_work_of(wait.peer, id);
      }
    }
    std::erase_if(waits[id], [](const Call& wait) { return wait.spins && !wait.peer; });
  }
}

}  // namespace culprit::formats
