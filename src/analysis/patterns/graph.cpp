#include "analysis/patterns/graph.hpp"

#include "base/flat_map.hpp"
#include "base/sort.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// Fewer hand-overs than this are set-up and no stream.
constexpr std::int64_t least_stream = 3;
/// So are those of a pair that has this many times fewer than the busiest. Threads show only the hand-overs that
/// somebody waited for, so theirs may be rarer.
constexpr std::int64_t busiest_over_rank_stream = 20;
constexpr std::int64_t busiest_over_thread_stream = 80;
/// With this many hand-overs for each one back, a stream goes one way.
constexpr std::int64_t forth_over_back = 8;
/// An object that is used this many times less than an actor's commonest is no habit of that actor.
constexpr double commonest_over_habit = 5;
/// Two actors are peers if this share of their habits is common. Members of one team have other evidence for it.
constexpr double teammates_common_habits = 0.62;
constexpr double strangers_common_habits = 0.95;
/// An object with more pairs of users says nothing about any of them.
constexpr std::size_t most_pairs = 100'000;

bool is_channel(const Flow& flow, const Burst& burst) {
  if (!burst.object) return false;
  const trace::Object& object = flow.trace->objects[burst.object];
  if (object.kind == ObjectKind::handoff) return object.wait == WaitKind::condition;
  return object.kind != ObjectKind::start && object.kind != ObjectKind::end && burst.sync != SyncKind::meet;
}

/// The share of an actor's calls that each object has, from each line.
using Habits = std::map<std::pair<ObjectId, std::pair<FunctionId, int>>, double>;

Habits habits_of(const Flow& flow, const Actor& actor) {
  Habits habits;
  for (const Burst& burst : actor.bursts) {
    if (!is_channel(flow, burst) || burst.sync == SyncKind::other) continue;
    // Whether it has to wait on a condition depends on the moment.
    if ((burst.sync != SyncKind::take && burst.sync != SyncKind::room) ||
        flow.trace->objects[burst.object].kind != ObjectKind::condition)
      habits[{burst.object, flow.trace->code.line_of(burst.stack)}] += burst.count;
  }
  // Objects that come and go with each item say nothing.
  const double most = value_at(habits, heaviest(habits));
  std::erase_if(habits, [&](const auto& habit) { return habit.second * commonest_over_habit < most; });
  const double all = total(habits);
  for (auto& [key, share] : habits) share /= all;
  return habits;
}

std::vector<std::uint32_t> find_peers(const Flow& flow) {
  std::vector<std::uint32_t> peer_of(flow.actors.size());
  std::vector<std::pair<std::uint32_t, Habits>> known;
  for (std::uint32_t i = 0; i < flow.actors.size(); ++i) {
    Habits own = flow.scope.is_of_ranks || flow.slots > 0 ? Habits() : habits_of(flow, flow.actors[i]);
    const auto alike = std::ranges::find_if(known, [&](const auto& other) {
      double common = 0;
      for (const auto& [key, share] : own) common += std::min(share, value_at(other.second, key));
      return common >
             (flow.actors[other.first].team == flow.actors[i].team ? teammates_common_habits : strangers_common_habits);
    });
    peer_of[i] = alike == known.end() ? i : alike->first;
    if (alike == known.end() && !own.empty()) known.emplace_back(i, std::move(own));
  }
  return peer_of;
}

using Gives = std::vector<const Burst*>;

std::int64_t count_turns(const Gives& own, const Gives& others) {
  std::int64_t turns = 0;
  auto next = others.begin();
  for (const Burst* burst : own) {
    turns += next != others.end() && (*next)->end < burst->end ? 1 : 0;
    while (next != others.end() && (*next)->end < burst->end) ++next;
  }
  return turns;
}

/// A thread that finds its item ready leaves no trace on the condition, so a queue is known by all who use it.
void add_queue_traffic(const Flow& flow, Graph& graph) {
  struct Channel {
    std::map<std::uint32_t, Gives> givers;
    std::set<std::uint32_t> takers;  ///< As peers. For a lock, all who take it.
    ObjectId lock;
  };
  std::map<ObjectId, Channel> channels;
  std::map<std::uint32_t, std::vector<std::uint32_t>> peers;
  for (std::uint32_t i = 0; i < flow.actors.size(); ++i) {
    peers[graph.peer_of[i]].push_back(i);
    ObjectId lock;
    for (const Burst& burst : flow.actors[i].bursts) {
      if (!is_channel(flow, burst) || burst.sync == SyncKind::other || burst.sync == SyncKind::room) continue;
      Channel& channel = channels[burst.object];
      if (burst.sync == SyncKind::queue) lock = burst.object;
      if (burst.sync != SyncKind::give) {
        channel.takers.insert(graph.peer_of[i]);
        continue;
      }
      channel.givers[i].push_back(&burst);
      if (flow.trace->objects[burst.object].kind == ObjectKind::condition) channel.lock = lock;
    }
  }
  std::map<ActorPair, std::vector<const Gives*>> gives;
  for (const auto& [object, channel] : channels) {
    for (const auto& [giver, given] : channel.givers) {
      std::set<std::uint32_t> takers = channel.takers;
      takers.erase(graph.peer_of[giver]);
      if (takers.empty() && channel.lock) takers = channels.at(channel.lock).takers;
      takers.erase(graph.peer_of[giver]);
      for (const std::uint32_t peer : takers) {
        if (channel.givers.size() * takers.size() * peers[peer].size() > most_pairs) break;
        for (const std::uint32_t taker : peers[peer]) gives[{giver, taker}].push_back(&given);
      }
    }
  }
  for (const auto& [pair, lists] : gives) {
    Traffic& traffic = graph.traffic[pair];
    for (const Gives* list : lists) {
      traffic.first = std::min(traffic.first, list->front()->end);
      for (const Burst* burst : *list) traffic.count += burst->count;
    }
    const auto back = gives.find({pair.second, pair.first});
    if (back == gives.end()) continue;
    const auto longest = [](const std::vector<const Gives*>& all) {
      return *std::ranges::max_element(all, {}, &Gives::size);
    };
    traffic.turns = count_turns(*longest(lists), *longest(back->second));
    traffic.shares_object = longest(lists)->front()->object == longest(back->second)->front()->object;
    // Which call takes an item is not known, so giving in turn stands for answering.
    traffic.answered = traffic.takes_turns() ? traffic.count : 0;
  }
}

/// The hand-offs between two actors, each direction in order of time: first from the one with the lower number.
using PairHandoffs = std::array<std::vector<const Handoff*>, 2>;

/// How many of one direction's hand-offs were given before the other direction's of the same number was taken.
std::int64_t count_crossing(const PairHandoffs& dealings) {
  const auto& [forth, back] = dealings;
  std::int64_t crossing = 0;
  for (std::size_t i = 0; back.size() == forth.size() && i < forth.size(); ++i)
    crossing += forth[i]->from < back[i]->to && back[i]->from < forth[i]->to ? 1 : 0;
  return crossing;
}

/// `both` has all the hand-offs between two actors in order of time. Returns how many of them cross.
std::int64_t add_pair_traffic(const Flow& flow, const std::vector<std::vector<std::uint32_t>>& gaps,
                              const std::vector<const Handoff*>& both, Graph& graph) {
  const auto side_of = [](const Handoff* one) { return one->from.actor < one->to.actor ? 0 : 1; };
  PairHandoffs dealings;
  std::array<std::vector<std::uint32_t>, 2> taking_gaps;
  std::array<Traffic, 2> traffic;
  for (int last = side_of(both.front()); const Handoff* one : both) {
    const int side = side_of(one);
    dealings[side].push_back(one);
    taking_gaps[side].push_back(gaps[one->to.actor][one->to.burst]);
    traffic[side].turns += std::exchange(last, side) != side ? 1 : 0;
  }
  for (const int side : {0, 1}) {
    if (dealings[side].empty()) continue;
    std::vector<std::uint32_t>& replies = taking_gaps[1 - side];
    std::ranges::sort(replies);
    const Handoff& first = *dealings[side].front();
    traffic[side].count = std::ssize(dealings[side]);
    traffic[side].first = flow.at(first.from).end;
    traffic[side].answered = std::ranges::count_if(dealings[side], [&](const Handoff* one) {
      return std::ranges::binary_search(replies, gaps[one->from.actor][one->from.burst]);
    });
    graph.traffic.try_emplace({first.from.actor, first.to.actor}, traffic[side]);
  }
  return 2 * count_crossing(dealings);
}

void add_handoff_traffic(const Flow& flow, Graph& graph) {
  std::vector<std::vector<std::uint32_t>> gaps;
  gaps.reserve(flow.actors.size());
  for (const Actor& actor : flow.actors) gaps.push_back(number_gaps(actor));
  FlatMap<std::uint64_t, std::vector<const Handoff*>> by_pair;
  std::int64_t all = 0;
  for (const Handoff& one : flow.handoffs) {
    if (one.kind != Handoff::Kind::data || graph.peer_of[one.from.actor] == graph.peer_of[one.to.actor]) continue;
    by_pair[word_of(std::min(one.from.actor, one.to.actor), std::max(one.from.actor, one.to.actor))].push_back(&one);
    ++all;
  }
  std::int64_t crossing = 0;
  for (auto pair = by_pair.begin(); pair != by_pair.end(); ++pair) {
    sort_by(pair.value(), [&](const Handoff* one) { return flow.at(one->from).end; });
    crossing += add_pair_traffic(flow, gaps, pair.value(), graph);
  }
  graph.crossing_share = flow.scope.is_of_ranks ? ratio(crossing, all) : 0;
}

/// Whether the taker did no work until the giver had given, and looked for it first.
bool starts_after(const Flow& flow, const Graph& graph, std::uint32_t taker, std::uint32_t giver) {
  const Actor& actor = flow.actors[taker];
  const auto given = graph.traffic.find({giver, taker});
  if (actor.long_bursts.empty() || given == graph.traffic.end()) return false;
  const auto looks = [&](const Burst& burst) {
    return (burst.sync == SyncKind::take || burst.sync == SyncKind::queue) &&
           (flow.scope.is_of_ranks || is_channel(flow, burst));
  };
  // What it does once before it first looks is its set-up, unless it gives that away.
  const auto looked = std::ranges::find_if(actor.bursts, looks);
  const auto first = std::find_if(looked == actor.bursts.end() ? looked : looked + 1, actor.bursts.end(),
                                  [](const Burst& burst) { return burst.is_long; });
  const auto answer = graph.traffic.find({taker, giver});
  return first != actor.bursts.end() && first->begin >= given->second.first &&
         (answer == graph.traffic.end() || answer->second.first >= given->second.first ||
          actor.long_bursts.front() > looked - actor.bursts.begin());
}

void find_streams(const Flow& flow, Graph& graph) {
  std::int64_t most = 0;
  std::int64_t given = 0;
  std::int64_t answered = 0;
  for (const auto& [pair, traffic] : graph.traffic) {
    most = std::max(most, traffic.count);
    given += traffic.count;
    answered += traffic.answered;
  }
  graph.answered_share = ratio(answered, given);
  const std::int64_t least =
      std::max(least_stream, most / (flow.scope.is_of_ranks ? busiest_over_rank_stream : busiest_over_thread_stream));
  std::int64_t one_way = 0;
  std::int64_t ordered = 0;
  for (const auto& [pair, traffic] : graph.traffic) {
    const auto [one, other] = pair;
    const std::int64_t back = value_at(graph.traffic, {other, one}).count;
    const bool is_one_way = back < least || back * forth_over_back < traffic.count;
    if (traffic.count < least || traffic.count * forth_over_back < back) continue;
    if (!is_one_way && !graph.is_upstream(flow, one, other)) continue;
    graph.streams.insert(pair);
    one_way += is_one_way ? 1 : 0;
    ordered += is_one_way || graph.is_fed_by(flow, other, one) != graph.is_fed_by(flow, one, other) ? 1 : 0;
  }
  graph.one_way_share = ratio(one_way, std::ssize(graph.streams));
  graph.ordered_share = ratio(ordered, std::ssize(graph.streams));
}

/// Takes actors in the order of their streams. In a cycle, the one that gave first goes first.
void find_depths(const Flow& flow, Graph& graph) {
  std::vector<int> inputs(flow.actors.size());
  std::map<std::uint32_t, Ns> first_gives;
  for (const ActorPair& stream : graph.streams) {
    ++inputs[stream.second];
    first_gives.try_emplace(stream.second, std::numeric_limits<Ns>::max());
    Ns& first = first_gives.try_emplace(stream.first, std::numeric_limits<Ns>::max()).first->second;
    first = std::min(first, graph.traffic.at(stream).first);
  }
  std::set<std::tuple<bool, Ns, std::uint32_t>> left;
  for (const auto& [actor, first] : first_gives) left.emplace(inputs[actor] > 0, first, actor);
  graph.depth.assign(flow.actors.size(), -1);
  std::vector<int> reach(flow.actors.size());
  while (!left.empty()) {
    const std::uint32_t actor = std::get<2>(left.extract(left.begin()).value());
    graph.depth[actor] = reach[actor];
    for (auto next = graph.streams.lower_bound({actor, 0}); next != graph.streams.end() && next->first == actor;
         ++next) {
      const std::uint32_t taker = next->second;
      if (graph.depth[taker] >= 0) {
        graph.feedback.insert(*next);
        continue;
      }
      reach[taker] = std::max(reach[taker], reach[actor] + 1);
      if (--inputs[taker] == 0 && left.erase({true, first_gives[taker], taker}) > 0)
        left.emplace(false, first_gives[taker], taker);
    }
  }
}

int find_stagger(const Flow& flow, const Graph& graph) {
  std::map<std::uint32_t, const Handoff*> firsts;
  for (const Handoff& one : flow.handoffs) {
    if (one.kind != Handoff::Kind::data || !(graph.streams.contains({one.from.actor, one.to.actor}) ||
                                             graph.streams.contains({one.to.actor, one.from.actor})))
      continue;
    // A thread's first take shows only if it had to wait, so after work there is no telling which was first.
    const std::vector<std::uint32_t>& long_bursts = flow.actors[one.to.actor].long_bursts;
    if (!flow.scope.is_of_ranks && !long_bursts.empty() && long_bursts.front() <= one.to.burst) continue;
    const Handoff*& first = firsts.try_emplace(one.to.actor, &one).first->second;
    if (one.to.burst < first->to.burst) first = &one;
  }
  std::multimap<Ns, const Handoff*> in_order;
  for (const auto& [actor, first] : firsts) in_order.emplace(flow.at(first->to).resumed, first);
  std::map<std::uint32_t, int> levels;
  for (const auto& [time, first] : in_order) {
    const std::vector<std::uint32_t>& long_bursts = flow.actors[first->from.actor].long_bursts;
    const Handoff* its_own = value_at(firsts, first->from.actor);
    int level = 1;
    if (its_own != nullptr && its_own->to.burst < first->from.burst) {
      const auto between = std::ranges::upper_bound(long_bursts, its_own->to.burst);
      level = std::max(value_at(levels, first->from.actor), 1) +
              (between != long_bursts.end() && *between <= first->from.burst ? 1 : 0);
    }
    levels[first->to.actor] = level;
  }
  return value_at(levels, heaviest(levels));
}

}  // namespace

bool Graph::is_fed_by(const Flow& flow, std::uint32_t taker, std::uint32_t giver) const {
  const Actor& actor = flow.actors[taker];
  const auto given = traffic.find({giver, taker});
  if (given == traffic.end() || actor.long_bursts.empty()) return given != traffic.end();
  return actor.bursts[actor.long_bursts.front()].begin >= given->second.first &&
         starts_after(flow, *this, taker, giver);
}

bool Graph::is_upstream(const Flow& flow, std::uint32_t one, std::uint32_t other) const {
  const bool leads = starts_after(flow, *this, other, one);
  const bool follows = starts_after(flow, *this, one, other);
  if (leads != follows) return leads;
  const auto onset = [&](std::uint32_t giver, std::uint32_t taker) {
    const Actor& actor = flow.actors[giver];
    return std::pair(leads ? actor.bursts[actor.long_bursts.front()].begin : value_at(traffic, {giver, taker}).first,
                     giver);
  };
  return onset(one, other) < onset(other, one);
}

Graph graph_of(const Flow& flow) {
  Graph graph{.peer_of = find_peers(flow)};
  if (!flow.scope.is_of_ranks && flow.slots == 0) add_queue_traffic(flow, graph);
  add_handoff_traffic(flow, graph);
  find_streams(flow, graph);
  find_depths(flow, graph);
  graph.stagger = find_stagger(flow, graph);
  return graph;
}

}  // namespace culprit::analysis
