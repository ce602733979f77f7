// Blocks of which each needs those before it on its neighbours, so that work sweeps across the locations or tasks.

#include "analysis/patterns/layout.hpp"
#include "analysis/patterns/reschedule.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// Blocks are cut no finer than this, past which a replay would be all hand-overs.
constexpr double smallest_block = 1.0 / 64;
/// A first or last burst that is this many times longer than any other is set-up or clean-up, and no block.
constexpr Ns most_end_block_stretch = 2;
/// A stream feeds each of its taker's blocks if it has hand-overs for this share of them. Edge blocks have none.
constexpr double least_fed_share = 0.75;
/// Members work on one grid only if each has at least this share of the blocks of the one with most.
constexpr double least_alike_blocks = 0.6;

/// Where items pass through a condition, only the blocks that had to wait show what they needed. The others take the
/// giver's in order, as long as that fits the times.
void add_unseen_handoffs(const Graph& graph, Flow& flow) {
  std::map<ActorPair, std::int64_t> seen;
  for (const Handoff& one : flow.handoffs)
    seen[{one.from.actor, one.to.actor}] += one.kind == Handoff::Kind::data ? 1 : 0;
  for (const ActorPair& stream : graph.streams) {
    if (flow.scope.is_of_ranks || graph.feedback.contains(stream) || seen[stream] >= graph.traffic.at(stream).count)
      continue;
    const std::vector<std::uint32_t>& given = flow.actors[stream.first].long_bursts;
    const std::vector<std::uint32_t>& taken = flow.actors[stream.second].long_bursts;
    for (std::size_t i = 0; i < taken.size() && !given.empty(); ++i) {
      Place from{stream.first, given[i * given.size() / taken.size()]};
      Place to{stream.second, taken[i]};
      if (flow.at(to).end <= flow.at(from).begin && graph.traffic.contains({stream.second, stream.first}))
        std::swap(from, to);
      if (to.burst > 0 && flow.at(from).end <= flow.at(to).begin)
        flow.handoffs.push_back({from, {to.actor, to.burst - 1}});
    }
  }
}

class Wavefront : public Layout {
 public:
  explicit Wavefront(const PatternInput& input) : scenery_(input), flow_(input.has_tasks() ? input.tasks : input.flow) {
    std::map<LocationId, Ns> loads;
    for (std::uint32_t i = 0; i < flow_.actors.size(); ++i) {
      const Actor& actor = flow_.actors[i];
      if (input.has_tasks() ? actor.parent < 0 : input.graph.depth[i] < 0) continue;
      members_.push_back(i);
      loads[actor.location] += actor.work;
    }
    if (!is_laid_out()) return;
    for (const auto& [id, load] : loads) roles["member"].push_back(id);
    roles["focus"] = roles["heaviest"] = {heaviest(loads)};
    measures = {{"members", flow_.slots > 0 ? flow_.slots : static_cast<double>(loads.size())},
                {"load", to_seconds(loads[heaviest(loads)])}};
    if (input.has_tasks()) {
      describe_tasks();
    } else {
      describe_streams();
    }
    knobs = {{"calls", 1}, {"even", 0}, {"block", 1}};
  }

  [[nodiscard]] bool is_laid_out() const { return members_.size() > 1; }

  void prepare() override {
    if (flow_.slots == 0) add_unseen_handoffs(scenery_.graph, flow_);
    held_ = find_held(flow_, flow_.slots > 0 ? Graph() : scenery_.graph);
    is_member_.resize(flow_.actors.size());
    for (const std::uint32_t member : members_) {
      is_member_[member] = true;
      const Actor& actor = flow_.actors[member];
      for (std::size_t i = 1; i + 1 < actor.long_bursts.size(); ++i)
        longest_inner_ = std::max(longest_inner_, actor.bursts[actor.long_bursts[i]].time);
    }
    Ns sum = 0;
    Ns count = 0;
    for (const std::uint32_t member : members_) {
      for (const std::uint32_t number : flow_.actors[member].long_bursts) {
        sum += is_block(member, number) ? flow_.at({member, number}).time : 0;
        count += is_block(member, number) ? 1 : 0;
      }
    }
    mean_block_ = portion(sum, 1, count);
    as_run_ = std::min(time_without_calls(false, 1), flow_.scope.time.length());
  }

  [[nodiscard]] std::vector<Stretch> stretches() const override {
    std::vector<Stretch> all;
    for (const std::uint32_t member : members_) {
      add_stretches(
          flow_.actors[member], "member", [&](std::size_t i) { return is_block(member, i) ? "block" : "other"; },
          [&](std::size_t i) { return held_[member][i] ? "held" : "starved"; }, all);
    }
    return all;
  }

  [[nodiscard]] Ns replay(const Knobs& set) const override {
    const double block = std::max(set.at("block"), smallest_block);
    // Small messages cost by their number and large ones by their size.
    const double calls = set.at("calls") * (flow_.bulk_share + (1 - flow_.bulk_share) / block);
    return time_without_calls(set.at("even") != 0, block) + scaled(flow_.scope.time.length() - as_run_, calls);
  }

 private:
  /// As opposed to what a location does before the first sweep or after the last.
  [[nodiscard]] bool is_block(std::uint32_t actor, std::size_t burst) const {
    const Actor& own = flow_.actors[actor];
    if (!own.bursts[burst].is_long || !is_member_[actor]) return false;
    return (burst != own.long_bursts.front() && burst != own.long_bursts.back()) || flow_.slots > 0 ||
           own.bursts[burst].time <= most_end_block_stretch * longest_inner_;
  }

  [[nodiscard]] Ns time_without_calls(bool is_even, double block) const {
    Rescheduling how{.holds = [&](const Handoff& one) { return !held_[one.to.actor][one.to.burst]; },
                     .parts = 1 / block};
    how.time_of = [&](Place place) {
      const Burst& burst = flow_.at(place);
      if (!burst.is_long) return Ns{0};
      return is_even && is_block(place.actor, place.burst) ? mean_block_ : burst.time;
    };
    return reschedule(flow_, how);
  }

  void describe_tasks() {
    const trace::Code& code = flow_.trace->code;
    std::vector<int> depths(flow_.actors.size(), 1);
    std::map<std::uint32_t, int> inputs;
    for (const Handoff& one : flow_.handoffs) {
      if (one.kind != Handoff::Kind::data) continue;
      depths[one.to.actor] = std::max(depths[one.to.actor], depths[one.from.actor] + 1);
      inputs[one.to.actor] +=
          code.site(flow_.actors[one.from.actor].origin) == code.site(flow_.actors[one.to.actor].origin) ? 1 : 0;
    }
    const auto joining = std::ranges::count_if(inputs, [](const auto& entry) { return entry.second > 1; });
    measures.merge(Measures{{"depth", *std::ranges::max_element(depths)},
                            {"joining", ratio(joining, std::ssize(members_))},
                            {"turns", 0},
                            {"alike", 1},
                            {"neighbours", 2}});
  }

  void describe_streams() {
    const Graph& graph = scenery_.graph;
    std::map<std::uint32_t, int> inputs;
    std::map<std::uint32_t, int> neighbours;
    std::vector<std::int64_t> turns;
    for (const ActorPair& stream : graph.streams) {
      const Traffic& forth = graph.traffic.at(stream);
      const Traffic back = value_at(graph.traffic, {stream.second, stream.first});
      // A member of a stage takes turns with the others, and so gets only a share of what its giver makes.
      const auto blocks = std::ssize(flow_.actors[stream.second].long_bursts);
      const bool is_for_each =
          forth.count + back.count > scaled(blocks, least_fed_share) && graph.peer_of[stream.first] == stream.first;
      inputs[stream.second] += is_for_each && !graph.feedback.contains(stream) ? 1 : 0;
      ++neighbours[stream.first];
      ++neighbours[stream.second];
      const bool replies = back.is_replies() || back.count * Traffic::most_per_seen_reply < forth.count;
      turns.push_back(replies ? 0 : forth.turns + back.turns);
    }
    std::vector<std::size_t> blocks;
    std::map<std::pair<FunctionId, int>, std::set<std::uint32_t>> users;
    for (const std::uint32_t member : members_) {
      blocks.push_back(flow_.actors[member].long_bursts.size());
      std::set<StackId> stacks;
      for (const Burst& burst : flow_.actors[member].bursts) {
        if (burst.sync == SyncKind::give && stacks.insert(burst.stack).second && burst.object &&
            flow_.trace->objects[burst.object].kind != ObjectKind::end)
          users[flow_.trace->code.line_of(burst.stack)].insert(member);
      }
    }
    std::size_t most_users = 0;
    for (const auto& [line, members] : users) most_users = std::max(most_users, members.size());
    const auto joining = std::ranges::count_if(inputs, [](const auto& entry) { return entry.second > 1; });
    const auto [fewest, most] = std::ranges::minmax(blocks);
    measures.merge(Measures{{"depth", *std::ranges::max_element(graph.depth) + 1},
                            {"joining", ratio(joining, std::ssize(members_))},
                            {"turns", static_cast<double>(median(turns))},
                            {"alike", most > 0 && ratio(fewest, most) < least_alike_blocks
                                          ? 0
                                          : ratio(static_cast<Ns>(most_users), std::ssize(members_))},
                            {"neighbours", neighbours[heaviest(neighbours)]}});
  }

  const PatternInput& scenery_;
  Flow flow_;
  std::vector<std::uint32_t> members_;
  std::vector<bool> is_member_;
  std::vector<std::vector<bool>> held_;
  Ns longest_inner_ = 0;
  Ns mean_block_ = 0;
  Ns as_run_ = 0;
};

}  // namespace

std::unique_ptr<Layout> lay_out_wavefront(const PatternInput& input) {
  auto wavefront = std::make_unique<Wavefront>(input);
  return wavefront->is_laid_out() ? std::move(wavefront) : nullptr;
}

}  // namespace culprit::analysis
