// From threads to the OpenMP tasks that they run.

#include "analysis/patterns/flow.hpp"
#include "base/sort.hpp"

namespace culprit::analysis {
namespace {

/// A loop that creates more tasks in a row than this is skipped once, and not again for each of its tasks.
constexpr std::ptrdiff_t longest_rescanned = 64;

using Number = trace::Task::Number;

class Divider {
 public:
  explicit Divider(const Flow& threads) : threads_(threads), tasks_(threads.trace->tasks), flow_(threads) {
    flow_.actors.clear();
    flow_.handoffs.clear();
    flow_.meetings.clear();
    std::set<LocationId> locations(threads.scope.locations.begin(), threads.scope.locations.end());
    for (const Number id : tasks_.ids()) {
      const trace::Task& task = tasks_[id];
      if (!locations.contains(task.runner) || !locations.contains(task.creator) || task.begin == 0) continue;
      if ((!task.parent || !actor_of_[task.parent]) && !roots_.contains(task.creator))
        roots_[task.creator] = add_actor(task.creator, 0, {});
      actor_of_[id].index = add_actor(task.runner, task.begin, task.stack);
      runs_[task.runner].push_back(id);
    }
    for (const Actor& thread : threads.actors) {
      flow_.slots += threads.trace->locations[thread.location].runs_openmp || runs_.contains(thread.location) ? 1 : 0;
      divide(thread);
    }
  }

  Flow finish() && {
    // Tasks past a site's budget are known only as sums.
    const bool has_the_work = is_most_of(in_tasks_, threads_.work() - in_roots_) || threads_.is_mostly_folded();
    if (runs_.empty() || !has_the_work) return {};
    for (Actor& actor : flow_.actors) {
      const Ns end = actor.bursts.back().resumed;
      actor.bursts.push_back({end, end, end, end});
    }
    for (const Number id : tasks_.ids()) {
      if (actor_of_[id]) connect(id);
    }
    find_long_bursts(flow_);
    return std::move(flow_);
  }

 private:
  /// Each begins with an empty burst, at whose end it is started.
  std::uint32_t add_actor(LocationId location, Ns begin, StackId origin) {
    flow_.actors.push_back({.location = location, .bursts = {{begin, begin, begin, begin}}, .origin = origin});
    return flow_.actors.size() - 1;
  }

  /// Gives each part of the thread's bursts to the innermost task that it is in.
  void divide(const Actor& thread) {
    std::vector<std::pair<Ns, Number>> changes;
    std::vector<Number> open;
    const auto close_until = [&](Ns time) {
      for (; !open.empty() && tasks_[open.back()].end <= time; open.pop_back())
        changes.emplace_back(tasks_[open.back()].end, open.size() > 1 ? open[open.size() - 2] : Number());
    };
    const auto run = runs_.find(thread.location);
    std::vector<Number> own = run == runs_.end() ? std::vector<Number>() : run->second;
    sort_by(own, [&](Number id) { return tasks_[id].begin; });
    for (const Number id : own) {
      close_until(tasks_[id].begin);
      changes.emplace_back(tasks_[id].begin, open.emplace_back(id));
    }
    close_until(std::numeric_limits<Ns>::max());

    Number current;
    auto next = changes.begin();
    for (const Burst& burst : thread.bursts) {
      Ns begin = burst.begin;
      for (; next != changes.end() && next->first < burst.end; current = next++->second) {
        if (next->first > begin) add_part(thread, current, burst, std::exchange(begin, next->first), next->first);
      }
      add_part(thread, current, burst, begin, burst.end);
      while (next != changes.end() && next->first <= burst.resumed) current = next++->second;
    }
  }

  void add_part(const Actor& thread, Number task, Burst burst, Ns begin, Ns end) {
    const auto root = roots_.find(thread.location);
    if (!task && root == roots_.end()) return;
    for (Ns* time : {&burst.time, &burst.active, &burst.cpu})
      *time = portion(*time, end - begin, burst.end - burst.begin);
    if (end < burst.end) std::tie(burst.ready, burst.resumed, burst.sync) = std::tuple(end, end, SyncKind::take);
    std::tie(burst.begin, burst.end, burst.lag) = std::tuple(begin, end, 0);
    (task ? in_tasks_ : in_roots_) += burst.time;
    flow_.actors[task ? actor_of_[task].index : root->second].bursts.push_back(burst);
  }

  void connect(Number id) {
    const trace::Task& task = tasks_[id];
    const std::uint32_t own = actor_of_[id].index;
    const std::uint32_t parent =
        task.parent && actor_of_[task.parent] ? actor_of_[task.parent].index : roots_[task.creator];
    const std::vector<Burst>& bursts = flow_.actors[parent].bursts;
    const auto last_of = [&](std::uint32_t actor) {
      return Place{actor, static_cast<std::uint32_t>(flow_.actors[actor].bursts.size() - 2)};
    };
    const auto place_of = [&](auto burst) { return Place{parent, static_cast<std::uint32_t>(burst - bursts.begin())}; };
    flow_.actors[own].parent = static_cast<int>(parent);
    const auto made = std::ranges::lower_bound(bursts.begin(), bursts.end() - 2, task.created, {}, &Burst::end);
    flow_.handoffs.push_back({place_of(made), {own, 0}, Handoff::Kind::start});
    for (const Number other : task.predecessors) {
      if (actor_of_[other]) flow_.handoffs.push_back({last_of(actor_of_[other].index), {own, 0}, Handoff::Kind::data});
    }
    // It is joined at the first wait that its parent leaves after its end.
    auto joined = std::ranges::lower_bound(made + 1, bursts.end(), task.end, {}, &Burst::begin);
    std::uint32_t& creates_until = creates_until_[parent];
    if (joined - bursts.begin() < creates_until) joined = bursts.begin() + creates_until;
    while (joined != bursts.end() && std::prev(joined)->sync == SyncKind::give) ++joined;
    if (joined != bursts.end() && task.parent == Number() && joined - made > longest_rescanned)
      creates_until = joined - bursts.begin();
    if (joined != bursts.end()) flow_.handoffs.push_back({last_of(own), place_of(joined - 1), Handoff::Kind::end});
  }

  const Flow& threads_;
  const Table<Number, trace::Task>& tasks_;
  Flow flow_;
  Table<Number, Id<struct ActorTag>> actor_of_{tasks_.size()};
  std::map<LocationId, std::uint32_t> roots_;
  std::map<LocationId, std::vector<Number>> runs_;
  std::map<std::uint32_t, std::uint32_t> creates_until_;  ///< Saves walking past thousands of creations for each.
  Ns in_tasks_ = 0;
  Ns in_roots_ = 0;
};

}  // namespace

Flow flow_of_tasks(const Flow& threads) {
  return threads.scope.is_of_ranks || threads.trace->tasks.size() == 0 ? Flow() : Divider(threads).finish();
}

}  // namespace culprit::analysis
