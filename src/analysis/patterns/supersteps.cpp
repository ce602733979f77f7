// A team that works, exchanges or meets, and works again.

#include "analysis/patterns/layout.hpp"
#include "analysis/patterns/reschedule.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// Work is serial if others work beside it for this many times less than its length.
constexpr Ns serial_over_overlap = 50;
/// Threads that are started anew make supersteps only if each round has at least this many.
constexpr std::size_t least_forked_in_round = 2;

class Supersteps : public Layout {
 public:
  explicit Supersteps(const PatternInput& input) : flow_(input.flow) {
    std::vector<LocationId> members;
    for (std::uint32_t i = 0; i < flow_.actors.size(); ++i) {
      const Actor& actor = flow_.actors[i];
      const bool takes_part = flow_.scope.is_of_ranks || input.graph.depth[i] >= 0 ||
                              std::ranges::count(actor.bursts, SyncKind::meet, &Burst::sync) > 0;
      if (takes_part) members.push_back(actor.location);
      index_of_[actor.location] = i;
    }
    measures["forks"] = 0;
    if (members.size() < 2) members = find_forks();
    if (slots_.empty()) slots_ = assign_slots(*flow_.trace, members);
    Ns covered = 0;
    for (const LocationId id : members) covered += flow_.actors[index_of_[id]].work;
    for (const Actor& actor : flow_.actors) {
      if (flow_.scope.is_of_ranks) break;
      covered += flow_.trace->locations[actor.location].is_main && std::ranges::count(members, actor.location) == 0
                     ? actor.work
                     : 0;
    }
    measures.merge(
        Measures{{"members", static_cast<double>(slots_.size())}, {"covered", ratio(covered, flow_.work())}});
    roles["member"] = std::move(members);
  }

  [[nodiscard]] bool is_laid_out() const { return slots_.size() > 1; }

  void prepare() override {
    find_serial();
    std::map<LocationId, Ns> loads;
    for (const std::vector<LocationId>& slot : slots_) {
      Ns& load = loads[slot.front()];
      for (const LocationId id : slot) {
        const std::uint32_t index = index_of_[id];
        for (const std::uint32_t number : flow_.actors[index].long_bursts)
          load += is_serial_[index][number] ? 0 : flow_.at({index, number}).time;
      }
    }
    roles["focus"] = {ranked(loads).back().first};
    roles["heaviest"] = {heaviest(loads)};
    measures.merge(Measures{{"load", to_seconds(loads[heaviest(loads)])},
                            {"mean_load", to_seconds(total(loads)) / static_cast<double>(loads.size())}});
    knobs = {{"calls", 1}, {"serial", 1}};
    as_run_ = std::min(time_without_calls(1), flow_.scope.time.length());
  }

  [[nodiscard]] std::vector<Stretch> stretches() const override {
    std::vector<Stretch> all;
    for (std::uint32_t index = 0; index < flow_.actors.size(); ++index) {
      const Actor& actor = flow_.actors[index];
      add_stretches(
          actor, std::ranges::binary_search(roles.at("member"), actor.location) ? "member" : "other",
          [&](std::size_t i) { return is_serial_[index][i] ? "serial" : "compute"; },
          [](std::size_t) { return "wait"; }, all);
    }
    return all;
  }

  [[nodiscard]] Ns replay(const Knobs& set) const override {
    return time_without_calls(set.at("serial")) + scaled(flow_.scope.time.length() - as_run_, set.at("calls"));
  }

 private:
  /// The threads that one thread, at one place, starts and joins again and again, or failing that all that work.
  std::vector<LocationId> find_forks() {
    std::map<std::pair<int, StackId>, std::vector<LocationId>> by_origin;
    std::map<std::pair<int, StackId>, Ns> work;
    for (const Actor& actor : flow_.actors) {
      if (actor.parent < 0) continue;
      const std::pair origin(actor.parent, flow_.trace->code.site(actor.origin));
      by_origin[origin].push_back(actor.location);
      work[origin] += actor.work;
    }
    std::vector<LocationId> members = by_origin[heaviest(work)];
    Intervals lives;
    for (const LocationId id : members)
      lives.emplace_back(flow_.trace->locations[id].created, flow_.trace->locations[id].end);
    const Cover rounds(std::move(lives));
    if (members.size() >= least_forked_in_round * rounds.intervals().size())
      measures["forks"] = static_cast<double>(rounds.intervals().size());
    // The first to be started in each round is taken to have the same part of the work.
    auto round = rounds.intervals().begin();
    for (std::size_t i = 0, slot = 0; rounds.intervals().size() > 1 && i < members.size(); ++i) {
      for (; round + 1 != rounds.intervals().end() && flow_.trace->locations[members[i]].created >= round->second;
           ++round)
        slot = 0;
      slots_.resize(std::max(slots_.size(), ++slot));
      slots_[slot - 1].push_back(members[i]);
    }
    return members.size() > 1 ? members : flow_.scope.locations;
  }

  /// A burst is serial if nobody else works at any time in it.
  void find_serial() {
    Intervals all;
    for (const Actor& actor : flow_.actors) add_long_bursts(actor, all);
    std::ranges::sort(all);
    Intervals shared;
    for (Ns reach = 0; const auto& [begin, end] : all) {
      shared.emplace_back(begin, std::min(end, reach));
      reach = std::max(reach, end);
    }
    const Cover together(std::move(shared));
    // With fewer cores than members, some work alone just because the others have no core.
    const bool is_crowded = static_cast<double>(slots_.size()) > flow_.cores && is_most_of(flow_.cpu(), flow_.work());
    for (const Actor& actor : flow_.actors) {
      std::vector<bool>& own = is_serial_.emplace_back(actor.bursts.size());
      const bool may_be = !is_crowded || (flow_.scope.is_of_ranks ? &actor == flow_.actors.data() : actor.parent < 0);
      for (const std::uint32_t number : actor.long_bursts) {
        const Burst& burst = actor.bursts[number];
        own[number] =
            may_be && burst.count == 1 && together.within(burst.begin, burst.end) * serial_over_overlap < burst.time;
      }
    }
  }

  [[nodiscard]] Ns time_without_calls(double serial) const {
    return reschedule(flow_, {.time_of = [&](Place place) {
                        const Burst& burst = flow_.at(place);
                        return burst.is_long ? scaled(burst.time, is_serial_[place.actor][place.burst] ? serial : 1)
                                             : 0;
                      }});
  }

  const Flow& flow_;
  std::map<LocationId, std::uint32_t> index_of_;
  std::vector<std::vector<LocationId>> slots_;
  std::vector<std::vector<bool>> is_serial_;
  Ns as_run_ = 0;
};

}  // namespace

std::unique_ptr<Layout> lay_out_supersteps(const PatternInput& input) {
  auto steps = std::make_unique<Supersteps>(input);
  return steps->is_laid_out() ? std::move(steps) : nullptr;
}

}  // namespace culprit::analysis
