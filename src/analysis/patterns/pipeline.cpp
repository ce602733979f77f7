// Stages that pass items on through queues. A stage may have several slots.

#include <cmath>

#include "analysis/patterns/layout.hpp"
#include "analysis/patterns/reschedule.hpp"
#include "base/sort.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A first or last item that is this many times longer than any other includes the stage's own start or end.
constexpr Ns most_end_item_stretch = 2;
/// With fewer items than this, too few are left between the first and the last to say how long one is.
constexpr std::size_t least_items_to_trim = 4;
/// An item may be seen to begin early by this part of its length, since a burst starts before its taking is recorded.
constexpr Ns item_over_start_slack = 8;
/// A stage with this many times less load than the slowest only passes items on.
constexpr Ns slowest_over_relay = 10;
/// Items are cut no finer than this, which bounds the size of a replay.
constexpr double most_item_parts = 64.0;

struct StageItem {
  Ns begin = 0;
  Ns end = 0;
  Ns time = 0;
};

struct Stage {
  std::vector<std::uint32_t> members;
  std::vector<StageItem> items;  ///< In the order in which they were begun.
  int slots = 0;
  Ns load = 0;           ///< For each slot.
  std::size_t lead = 0;  ///< The most items by which it got ahead of the next stage.
};

/// Tasks are in the stage of the place that creates them.
std::vector<Stage> stages_of_tasks(const Flow& tasks, Measures& measures) {
  std::map<StackId, std::size_t> numbers;
  std::vector<Stage> stages;
  const auto site_of = [&](std::uint32_t actor) { return tasks.trace->code.site(tasks.actors[actor].origin); };
  for (std::uint32_t i = 0; i < tasks.actors.size(); ++i) {
    if (tasks.actors[i].parent < 0) continue;
    if (numbers.try_emplace(site_of(i), stages.size()).second) stages.push_back({.slots = tasks.slots});
    stages[numbers[site_of(i)]].members.push_back(i);
  }
  std::set<std::uint32_t> fed;
  std::vector<std::size_t> chained(stages.size());
  for (const Handoff& one : tasks.handoffs) {
    if (one.kind != Handoff::Kind::data) continue;
    const std::size_t from = numbers[site_of(one.from.actor)];
    const std::size_t to = numbers[site_of(one.to.actor)];
    chained[to] += from == to ? 1 : 0;
    if (from + 1 == to) fed.insert(one.to.actor);
  }
  std::size_t later = 0;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    if (is_most_of(static_cast<Ns>(chained[i]), std::ssize(stages[i].members))) stages[i].slots = 1;
    later += i > 0 ? stages[i].members.size() : 0;
  }
  measures["pooled"] = 0;
  measures["in_line"] = ratio(std::ssize(fed), static_cast<Ns>(later));
  return stages;
}

std::vector<Stage> stages_of_streams(const Flow& flow, const Graph& graph, Measures& measures) {
  std::map<std::uint32_t, int> deepest;
  for (std::uint32_t i = 0; i < flow.actors.size(); ++i)
    deepest[graph.peer_of[i]] = std::max(value_at(deepest, graph.peer_of[i]), graph.depth[i] + 1);
  std::map<int, Stage> by_depth;
  for (std::uint32_t i = 0; i < flow.actors.size(); ++i) {
    if (deepest[graph.peer_of[i]] > 0) by_depth[deepest[graph.peer_of[i]]].members.push_back(i);
  }
  std::vector<Stage> stages;
  for (auto& [depth, stage] : by_depth) {
    std::vector<LocationId> locations;
    locations.reserve(stage.members.size());
    for (const std::uint32_t member : stage.members) locations.push_back(flow.actors[member].location);
    stage.slots = static_cast<int>(assign_slots(*flow.trace, locations).size());
    stages.push_back(std::move(stage));
  }
  const auto in_line = std::ranges::count_if(graph.streams, [&](const ActorPair& stream) {
    const bool closes_loop =
        graph.feedback.contains(stream) ||
        (graph.depth[stream.first] == 0 && graph.depth[stream.second] + 1 == by_depth.rbegin()->first);
    return closes_loop || graph.depth[stream.second] == graph.depth[stream.first] + 1;
  });
  measures["pooled"] = std::ranges::any_of(graph.streams,
                                           [&](const ActorPair& stream) {
                                             return graph.peer_of[stream.second] != stream.second ||
                                                    graph.traffic.at(stream).shares_object;
                                           })
                           ? 1
                           : 0;
  measures["in_line"] = ratio(in_line, std::ssize(graph.streams));
  return stages;
}

class Pipeline : public Layout {
 public:
  explicit Pipeline(const PatternInput& input) : scenery_(input), flow_(input.has_tasks() ? input.tasks : input.flow) {
    stages_ = input.has_tasks() ? stages_of_tasks(flow_, measures) : stages_of_streams(flow_, input.graph, measures);
    if (!is_laid_out()) return;
    Ns first = flow_.to();
    Ns last = flow_.from();
    for (Stage& stage : stages_) {
      list_items(stage);
      for (const StageItem& item : stage.items)
        std::tie(first, last) = std::pair(std::min(first, item.begin), std::max(last, item.end));
    }
    outside_ = flow_.scope.time.length() - flow_.scope.time.within(first, last);
    describe();
  }

  [[nodiscard]] bool is_laid_out() const { return stages_.size() > 1; }

  [[nodiscard]] std::vector<Stretch> stretches() const override {
    const auto held = scenery_.has_tasks() ? std::vector<std::vector<bool>>() : find_held(flow_, scenery_.graph);
    std::vector<Stretch> all;
    for (const Stage& stage : stages_) {
      for (const std::uint32_t member : stage.members) {
        add_stretches(
            flow_.actors[member], &stage == &stages_[slowest_] ? "slowest" : "stage",
            [](std::size_t) { return "item"; },
            [&](std::size_t i) { return !held.empty() && held[member][i] ? "blocked" : "starved"; }, all);
      }
    }
    return all;
  }

  [[nodiscard]] Ns replay(const Knobs& set) const override {
    Schedule schedule;
    std::vector<std::pair<Schedule::Job, const Stage*>> firsts;
    const auto parts = static_cast<std::size_t>(std::clamp(set.at("parts"), 1.0, most_item_parts));
    for (const Stage& stage : stages_) {
      const bool is_slowest = &stage == &stages_[slowest_];
      const int slots = is_slowest ? static_cast<int>(std::lround(set.at("seats"))) : stage.slots;
      const int pool = schedule.add_pool(slots);
      const std::size_t count = stage.items.size() * parts;
      for (std::size_t i = 0; i < count; ++i) {
        const Ns time =
            scaled(stage.items[i / parts].time, (is_slowest ? set.at("slowest") : 1) / static_cast<double>(parts));
        const Schedule::Job job = schedule.add_job(time, pool);
        if (i > 0) schedule.add_lead(job - 1, job);
        if (i == 0) firsts.emplace_back(job, &stage);
      }
      if (count == 0 || firsts.size() < 2) continue;
      // Where stages have different numbers of items, one of the later needs the same share of the earlier's.
      const auto [before, earlier] = firsts[firsts.size() - 2];
      const std::size_t their_count = earlier->items.size() * parts;
      const int more_seats =
          std::max((earlier == &stages_[slowest_] ? static_cast<int>(set.at("seats")) : 0) - earlier->slots, 0);
      const auto lead =
          static_cast<std::size_t>(static_cast<double>(earlier->lead * parts + more_seats) + set.at("more_room"));
      for (std::size_t i = 0; i < count; ++i) {
        const std::size_t needed = ((i + 1) * their_count + count - 1) / count - 1;
        schedule.add_order(before + needed, firsts.back().first + i);
        if (needed + lead < their_count) schedule.add_lead(firsts.back().first + i, before + needed + lead);
      }
    }
    Ns work = 0;
    for (const Stage& stage : stages_)
      work += scaled(stage.load * stage.slots, &stage == &stages_[slowest_] ? set.at("slowest") : 1);
    return outside_ + std::max(schedule.finish(), flow_.slots > 0 ? work / flow_.slots : 0);
  }

 private:
  void list_items(Stage& stage) const {
    for (const std::uint32_t member : stage.members) {
      const Actor& actor = flow_.actors[member];
      if (flow_.slots > 0) stage.items.push_back({actor.bursts.front().begin, actor.bursts.back().end, actor.work});
      for (std::size_t i = 0; flow_.slots == 0 && i < actor.long_bursts.size(); ++i) {
        const Burst& burst = actor.bursts[actor.long_bursts[i]];
        stage.items.push_back({burst.begin, burst.end, burst.time});
      }
    }
    sort_by(stage.items, &StageItem::begin);
    // The first and the last may hold the stage's own start and end.
    if (stage.items.size() >= least_items_to_trim && flow_.slots == 0) {
      const Ns longest =
          std::ranges::max_element(stage.items.begin() + 1, stage.items.end() - 1, {}, &StageItem::time)->time;
      StageItem& first = stage.items.front();
      StageItem& last = stage.items.back();
      if (first.time > most_end_item_stretch * longest) first = {first.end - longest, first.end, longest};
      if (last.time > most_end_item_stretch * longest) last = {last.begin, last.begin + longest, longest};
    }
    for (const StageItem& item : stage.items) stage.load += item.time / std::max(stage.slots, 1);
  }

  static std::size_t lead_of(const Stage& earlier, const Stage& later) {
    std::size_t lead = 1;
    for (std::size_t i = 0; i < later.items.size(); ++i) {
      const std::size_t needed = ((i + 1) * earlier.items.size() + later.items.size() - 1) / later.items.size();
      // What wakes the earlier stage is the taking of an item, a little before the work on it begins.
      const Ns taken = later.items[i].begin - (later.items[i].end - later.items[i].begin) / item_over_start_slack;
      const std::size_t begun =
          std::ranges::lower_bound(earlier.items, taken, {}, &StageItem::begin) - earlier.items.begin();
      if (begun >= needed) lead = std::max(lead, begun - needed + 1);
    }
    return lead;
  }

  /// A pool whose workers have had few items can be laid out as two stages, one of them among idle threads. Its busiest
  /// worker there is then the measure, and not their average.
  [[nodiscard]] Ns load_of_teammates(const Stage& stage, const Stage& slowest) const {
    const TeamId team = flow_.actors[slowest.members.front()].team;
    const auto is_teammate = [&](std::uint32_t member) { return flow_.actors[member].team == team; };
    if (flow_.slots > 0 || std::ranges::all_of(stage.members, is_teammate)) return 0;
    Ns most = 0;
    for (const std::uint32_t member : stage.members)
      most = std::max(most, is_teammate(member) ? flow_.actors[member].work : 0);
    return std::min(most, slowest.load);
  }

  void describe() {
    slowest_ = std::ranges::max_element(stages_, {}, &Stage::load) - stages_.begin();
    const Stage& slowest = stages_[slowest_];
    std::vector<Ns> loads;
    Ns next_load = 0;
    std::size_t lead = 0;
    std::vector<std::size_t> leads;
    Stage* earlier = nullptr;
    for (Stage& stage : stages_) {
      if (&stage != &slowest) next_load = std::max({next_load, stage.load, load_of_teammates(stage, slowest)});
      if (stage.load * slowest_over_relay > slowest.load) loads.push_back(stage.load);
      std::set<LocationId> locations;
      for (const std::uint32_t member : stage.members) locations.insert(flow_.actors[member].location);
      std::ranges::copy(locations, std::back_inserter(roles[&stage == &slowest ? "slowest" : "stage"]));
      if (stage.items.empty()) continue;
      if (earlier != nullptr) {
        earlier->lead = flow_.slots > 0 ? earlier->items.size() : lead_of(*earlier, stage);
        lead = std::max(lead, leads.emplace_back(earlier->lead - std::min<std::size_t>(earlier->slots, earlier->lead)));
      }
      earlier = &stage;
    }
    roles["focus"] = {roles["slowest"].front()};
    measures.merge(Measures{{"stages", static_cast<double>(stages_.size())},
                            {"slowest_stage", static_cast<double>(slowest_ + 1)},
                            {"seats", slowest.slots},
                            {"threads", flow_.slots},
                            {"items", static_cast<double>(slowest.items.size())},
                            {"load", to_seconds(slowest.load)},
                            {"next_load", to_seconds(next_load)},
                            {"usual_load", to_seconds(loads.size() > 1 ? median(loads) : next_load)},
                            {"outside", to_seconds(outside_)},
                            {"most_room", static_cast<double>(lead)},
                            {"room", static_cast<double>(median(leads))}});
    knobs = {{"slowest", 1}, {"seats", slowest.slots}, {"more_room", 0}, {"parts", 1}};
  }

  const PatternInput& scenery_;
  const Flow& flow_;
  std::vector<Stage> stages_;
  std::size_t slowest_ = 0;
  Ns outside_ = 0;  ///< Before the first item and after the last.
};

}  // namespace

std::unique_ptr<Layout> lay_out_pipeline(const PatternInput& input) {
  auto pipeline = std::make_unique<Pipeline>(input);
  return pipeline->is_laid_out() ? std::move(pipeline) : nullptr;
}

}  // namespace culprit::analysis
