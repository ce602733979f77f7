// Work that is split in parts, which are split in turn, and whose results are merged on the way back.

#include <cmath>

#include "analysis/patterns/layout.hpp"
#include "analysis/patterns/reschedule.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

enum class TreeRole : std::uint8_t { leaf, split, merge };

/// Each rank's parent in a search from the root: the one that deals with all the others, the one that all results
/// reach, or else the first to send.
void find_parents(const Graph& graph, std::vector<int>& parents, Measures& measures) {
  std::map<std::uint32_t, std::set<std::uint32_t>> neighbours;
  std::map<std::uint32_t, Ns> earliness;
  std::map<ActorPair, std::int64_t> counts;
  std::set<std::uint32_t> takers;
  for (const auto& [pair, traffic] : graph.traffic) {
    neighbours[pair.first].insert(pair.second);
    neighbours[pair.second].insert(pair.first);
    Ns& own = earliness.try_emplace(pair.first, -traffic.first).first->second;
    own = std::max(own, -traffic.first);
    counts[std::minmax(pair.first, pair.second)] += traffic.count;
    takers.insert(pair.second);
  }
  if (counts.empty()) return;
  std::uint32_t root = heaviest(earliness);
  if (earliness.size() + 1 == neighbours.size() && takers.size() + 1 < neighbours.size())
    root = *std::ranges::find_if(takers, [&](std::uint32_t one) { return !earliness.contains(one); });
  for (const auto& [actor, others] : neighbours) root = others.size() + 1 == neighbours.size() ? actor : root;
  std::vector<std::uint32_t> reached{root};
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (const std::uint32_t next : neighbours[reached[i]]) {
      if (next != root && parents[next] < 0) parents[reached.emplace_back(next)] = static_cast<int>(reached[i]);
    }
  }
  const auto by_count = ranked(counts);
  for (const auto& [actor, others] : neighbours)
    measures["neighbours"] = std::max(measures["neighbours"], static_cast<double>(others.size()));
  measures["tree_like"] = ratio(std::ssize(reached) - 1, std::ssize(counts));
  measures["even_traffic"] = ratio(by_count.back().second, by_count.front().second);
  measures["messages"] = static_cast<double>(by_count.front().second);
}

class Tree : public Layout {
 public:
  explicit Tree(const PatternInput& input)
      : flow_(input.has_tasks() ? input.tasks : input.flow), parents_(flow_.actors.size(), -1) {
    measures = {{"tree_like", 1}, {"even_traffic", 1}, {"messages", 0}, {"neighbours", 0}};
    for (std::size_t i = 0; i < parents_.size(); ++i) parents_[i] = flow_.actors[i].parent;
    if (flow_.scope.is_of_ranks) find_parents(input.graph, parents_, measures);
    describe_shape();
  }

  [[nodiscard]] bool is_laid_out() const { return measures.at("nodes") > 0; }

  void prepare() override {
    label_parts();
    Ns leaf_time = 0;
    std::set<LocationId> locations;
    for (std::uint32_t i = 0; i < flow_.actors.size(); ++i) {
      if (flow_.actors[i].work > 0) locations.insert(flow_.actors[i].location);
      for (const std::uint32_t number : flow_.actors[i].long_bursts) {
        leaves_ += parts_[i][number] == TreeRole::leaf ? 1 : 0;
        leaf_time += parts_[i][number] == TreeRole::leaf ? flow_.at({i, number}).time : 0;
      }
    }
    mean_leaf_ = portion(leaf_time, 1, leaves_);
    roles["member"].assign(locations.begin(), locations.end());
    roles["focus"] = roles["root"] = {flow_.actors[root_].location};
    // Threads that are started for each part have as many slots as there are cores, unless they need none.
    const bool needs_cores = is_most_of(flow_.cpu(), active_time());
    const int most =
        flow_.scope.is_of_ranks ? static_cast<int>(flow_.actors.size()) : static_cast<int>(std::max<Ns>(leaves_, 1));
    slots_ = flow_.slots > 0                             ? flow_.slots
             : needs_cores && flow_.trace->has_cpu_times ? std::min(most, static_cast<int>(std::ceil(flow_.cores)))
                                                         : most;
    is_crowded_ = needs_cores && slots_ < most && flow_.slots == 0;
    knobs = {{"calls", 1}, {"splits", 1}, {"merges", 1}, {"even", 0}, {"leaf_size", 1}};
    as_run_ = std::min(time_without_calls(knobs), flow_.scope.time.length());
    const Ns chain = reschedule(flow_, {.time_of = [&](Place place) { return is(TreeRole::split, place) ? second : 0; },
                                        .slots = std::numeric_limits<int>::max()});
    measures.merge(Measures{{"seats", slots_},
                            {"leaves", static_cast<double>(leaves_)},
                            {"splits_in_a_row", std::floor(to_seconds(chain))},
                            {"crowding", is_crowded_ ? ratio(flow_.work(), active_time()) : 1}});
  }

  [[nodiscard]] std::vector<Stretch> stretches() const override {
    constexpr std::array names{"leaf", "split", "merge"};
    std::vector<Stretch> all;
    for (std::uint32_t actor = 0; actor < flow_.actors.size(); ++actor) {
      add_stretches(
          flow_.actors[actor], "member",
          [&](std::size_t i) { return names[static_cast<std::size_t>(parts_[actor][i])]; },
          [](std::size_t) { return "wait"; }, all);
    }
    return all;
  }

  [[nodiscard]] Ns replay(const Knobs& set) const override {
    const double size = std::max(set.at("leaf_size"), 1.0);
    // Leaves that are larger make fewer calls, but leave more slots empty at the end.
    const Ns coarser = scaled(mean_leaf_, (size - 1) / 2);
    return time_without_calls(set) + coarser + scaled(flow_.scope.time.length() - as_run_, set.at("calls") / size);
  }

 private:
  [[nodiscard]] bool is(TreeRole part, Place place) const {
    return flow_.at(place).is_long && parts_[place.actor][place.burst] == part;
  }

  [[nodiscard]] Ns active_time() const {
    Ns sum = 0;
    for (const Actor& actor : flow_.actors) {
      for (const Burst& burst : actor.bursts) sum += burst.active;
    }
    return sum;
  }

  [[nodiscard]] Ns time_without_calls(const Knobs& set) const {
    const double splits = set.at("splits");
    const double merges = set.at("merges");
    const bool is_even = set.at("even") != 0;
    const double relief = is_crowded_ ? ratio(active_time(), flow_.work()) : 1;
    Rescheduling how{.holds = [](const Handoff& one) { return one.kind != Handoff::Kind::consent; },
                     .slots = is_crowded_ ? slots_ : 0};
    how.time_of = [&](Place place) {
      const Ns time = is_crowded_ ? flow_.at(place).active : flow_.at(place).time;
      if (!flow_.at(place).is_long) return flow_.is_mostly_folded() ? time : 0;
      if (is(TreeRole::leaf, place)) return is_even ? scaled(mean_leaf_, relief) : time;
      return scaled(time, is(TreeRole::split, place) ? splits : merges);
    };
    return reschedule(flow_, how);
  }

  void describe_shape() {
    const trace::Code& code = flow_.trace->code;
    std::map<int, std::int64_t> children;
    std::map<std::uint32_t, std::int64_t> roots;
    std::int64_t nodes = 0;
    std::int64_t nested = 0;
    std::int64_t recursive = 0;
    std::size_t depth = 0;
    Ns covered = 0;
    std::vector<std::size_t> depths(parents_.size());
    // A build starts compilers, which start assemblers. That is a tree of programs, and no recursion.
    const auto program = [&](std::size_t actor) -> const std::string& {
      return flow_.trace->process_of(flow_.actors[actor].location).name;
    };
    for (std::uint32_t i = 0; i < parents_.size(); ++i) {
      const int parent = parents_[i];
      if (parent < 0) continue;
      ++nodes;
      covered += (program(i) == program(parent) ? flow_.actors[i].work : 0) +
                 (children[parent]++ == 0 && parents_[parent] < 0 ? flow_.actors[parent].work : 0);
      for (int above = parent; above >= 0 && depths[i] < parents_.size();
           above = depths[above] > 0 ? -1 : parents_[above])
        depths[i] += 1 + depths[above];
      depth = std::max(depth, depths[i]);
      if (parents_[parent] < 0) ++roots[parent];
      if (parents_[parent] < 0) continue;
      ++nested;
      const auto maker = [&](std::size_t actor) { return code.function_of(code.site(flow_.actors[actor].origin)); };
      recursive += maker(i) == maker(parent) && program(i) == program(parent) ? 1 : 0;
    }
    root_ = heaviest(roots);
    measures.merge(Measures{{"nodes", static_cast<double>(nodes)},
                            {"depth", static_cast<double>(depth)},
                            {"nested", ratio(nested, nodes)},
                            {"recursive", ratio(recursive, nodes)},
                            {"most_children", static_cast<double>(value_at(children, heaviest(children)))},
                            {"covered", ratio(covered, flow_.work())}});
  }

  /// A burst that follows a child's result is a merge, and any other that a hand-out to a child follows is a split.
  void label_parts() {
    std::vector<std::vector<std::uint32_t>> gaps;
    for (const Actor& actor : flow_.actors) {
      gaps.push_back(number_gaps(actor));
      parts_.emplace_back(actor.bursts.size(), TreeRole::leaf);
    }
    // A taskwait is for all the children so far, so a later one may find none left.
    for (std::uint32_t i = 0; flow_.slots > 0 && i < flow_.actors.size(); ++i) {
      bool has_waited = false;
      for (std::size_t k = 0; k < parts_[i].size(); ++k) {
        const Burst& burst = flow_.actors[i].bursts[k];
        if (has_waited) parts_[i][k] = TreeRole::merge;
        if (burst.is_long) has_waited = false;
        has_waited |=
            burst.sync != SyncKind::give && burst.object && flow_.trace->objects[burst.object].name == "taskwait";
      }
    }
    for (const TreeRole part : {TreeRole::split, TreeRole::merge}) {
      for (const Handoff& one : flow_.handoffs) {
        const auto [own, child] = part == TreeRole::split ? std::pair(one.from, one.to) : std::pair(one.to, one.from);
        if (one.kind == Handoff::Kind::consent || parents_[child.actor] != static_cast<int>(own.actor)) continue;
        const std::vector<std::uint32_t>& long_bursts = flow_.actors[own.actor].long_bursts;
        const std::size_t number = gaps[own.actor][own.burst] - (part == TreeRole::split ? 1 : 0);
        if (number < long_bursts.size()) parts_[own.actor][long_bursts[number]] = part;
      }
    }
  }

  const Flow& flow_;
  std::vector<int> parents_;
  std::uint32_t root_ = 0;
  std::vector<std::vector<TreeRole>> parts_;
  Ns leaves_ = 0;
  Ns mean_leaf_ = 0;
  Ns as_run_ = 0;
  int slots_ = 1;
  bool is_crowded_ = false;
};

}  // namespace

std::unique_ptr<Layout> lay_out_tree(const PatternInput& input) {
  auto tree = std::make_unique<Tree>(input);
  return tree->is_laid_out() ? std::move(tree) : nullptr;
}

}  // namespace culprit::analysis
