// From threads to the OpenMP tasks that they run.

#include "analysis/patterns/flow.hpp"

namespace culprit::analysis {
namespace {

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
      flow_.seats += threads.trace->locations[thread.location].runs_openmp || runs_.contains(thread.location) ? 1 : 0;
      divide(thread);
    }
  }

  Flow finish() && {
    // Tasks past a site's budget are known only as sums.
    if (runs_.empty() || (in_tasks_ * 2 < threads_.work() - in_roots_ && threads_.folded_share < 0.5)) return {};
    for (Actor& actor : flow_.actors) {
      const Ns end = actor.strands.back().resumed;
      actor.strands.push_back({end, end, end, end});
    }
    for (const Number id : tasks_.ids()) {
      if (actor_of_[id]) connect(id);
    }
    find_bursts(flow_);
    return std::move(flow_);
  }

 private:
  /// Each begins with an empty strand, at whose end it is started.
  std::uint32_t add_actor(LocationId location, Ns begin, StackId origin) {
    flow_.actors.push_back({.location = location, .strands = {{begin, begin, begin, begin}}, .origin = origin});
    return flow_.actors.size() - 1;
  }

  /// Gives each part of the thread's strands to the innermost task that it is in.
  void divide(const Actor& thread) {
    std::vector<std::pair<Ns, Number>> changes;
    std::vector<Number> open;
    const auto close_until = [&](Ns time) {
      for (; !open.empty() && tasks_[open.back()].end <= time; open.pop_back())
        changes.emplace_back(tasks_[open.back()].end, open.size() > 1 ? open[open.size() - 2] : Number());
    };
    const auto run = runs_.find(thread.location);
    std::vector<Number> own = run == runs_.end() ? std::vector<Number>() : run->second;
    std::ranges::stable_sort(own, {}, [&](Number id) { return tasks_[id].begin; });
    for (const Number id : own) {
      close_until(tasks_[id].begin);
      changes.emplace_back(tasks_[id].begin, open.emplace_back(id));
    }
    close_until(std::numeric_limits<Ns>::max());

    Number current;
    auto next = changes.begin();
    for (const Strand& strand : thread.strands) {
      Ns begin = strand.begin;
      for (; next != changes.end() && next->first < strand.end; current = next++->second) {
        if (next->first > begin) add_part(thread, current, strand, std::exchange(begin, next->first), next->first);
      }
      add_part(thread, current, strand, begin, strand.end);
      while (next != changes.end() && next->first <= strand.resumed) current = next++->second;
    }
  }

  void add_part(const Actor& thread, Number task, Strand strand, Ns begin, Ns end) {
    const auto root = roots_.find(thread.location);
    if (!task && root == roots_.end()) return;
    for (Ns* time : {&strand.time, &strand.active, &strand.cpu})
      *time = portion(*time, end - begin, strand.end - strand.begin);
    if (end < strand.end) std::tie(strand.ready, strand.resumed, strand.touch) = std::tuple(end, end, Touch::take);
    std::tie(strand.begin, strand.end, strand.lag) = std::tuple(begin, end, 0);
    (task ? in_tasks_ : in_roots_) += strand.time;
    flow_.actors[task ? actor_of_[task].index : root->second].strands.push_back(strand);
  }

  void connect(Number id) {
    const trace::Task& task = tasks_[id];
    const std::uint32_t own = actor_of_[id].index;
    const std::uint32_t parent =
        task.parent && actor_of_[task.parent] ? actor_of_[task.parent].index : roots_[task.creator];
    const std::vector<Strand>& strands = flow_.actors[parent].strands;
    const auto last_of = [&](std::uint32_t actor) {
      return Place{actor, static_cast<std::uint32_t>(flow_.actors[actor].strands.size() - 2)};
    };
    const auto place_of = [&](auto strand) {
      return Place{parent, static_cast<std::uint32_t>(strand - strands.begin())};
    };
    flow_.actors[own].parent = static_cast<int>(parent);
    const auto made = std::ranges::lower_bound(strands.begin(), strands.end() - 2, task.created, {}, &Strand::end);
    flow_.handoffs.push_back({place_of(made), {own, 0}, Handoff::Kind::start});
    for (const Number other : task.predecessors) {
      if (actor_of_[other]) flow_.handoffs.push_back({last_of(actor_of_[other].index), {own, 0}, Handoff::Kind::data});
    }
    // It is joined at the first wait that its parent leaves after its end.
    auto joined = std::ranges::lower_bound(made + 1, strands.end(), task.end, {}, &Strand::begin);
    std::uint32_t& creates_until = creates_until_[parent];
    if (joined - strands.begin() < creates_until) joined = strands.begin() + creates_until;
    while (joined != strands.end() && std::prev(joined)->touch == Touch::give) ++joined;
    if (joined != strands.end() && task.parent == Number() && joined - made > 64)
      creates_until = joined - strands.begin();
    if (joined != strands.end()) flow_.handoffs.push_back({last_of(own), place_of(joined - 1), Handoff::Kind::end});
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
