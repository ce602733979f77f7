#pragma once

// Who feeds whom.

#include "analysis/patterns/flow.hpp"

namespace culprit::analysis {

using ActorPair = std::pair<std::uint32_t, std::uint32_t>;

struct Traffic {
  std::int64_t count = 0;
  std::int64_t answered = 0;  ///< In the same gap, the giver also takes from the same partner.
  std::int64_t turns = 0;     ///< How often this direction takes over from the other.
  Ns first = std::numeric_limits<Ns>::max();
  bool shares_object = false;  ///< Both directions signal on one condition, as on a queue that has only that.

  /// A sweep that turns round sends whole runs the other way. Replies turn at nearly every hand-over.
  static constexpr std::int64_t longest_run_in_turns = 3;
  /// Replies are seen only where they were waited for, so one in this many shows that the rest were answered too.
  static constexpr std::int64_t most_per_seen_reply = 4;

  [[nodiscard]] bool takes_turns() const { return turns * longest_run_in_turns > count; }
  [[nodiscard]] bool is_replies() const { return takes_turns() || answered * most_per_seen_reply > count; }
};

struct Graph {
  std::map<ActorPair, Traffic> traffic;  ///< By giver and taker. A reply counts too.
  std::vector<std::uint32_t> peer_of;    ///< The same for threads that use the same queues in the same way.

  /// The pairs that deal with each other often, each once and with the one that goes first in front.
  std::set<ActorPair> streams;
  std::set<ActorPair> feedback;  ///< Those that would close a cycle.
  std::vector<int> depth;        ///< The longest way from a source along the others, or -1 if it is in none.

  double one_way_share = 0;   ///< Of the streams, with nothing coming back.
  double ordered_share = 0;   ///< Of the streams, in which one side did no work until the other had given.
  double answered_share = 0;  ///< Of all that is given.
  double crossing_share = 0;  ///< Of all that is given, in pairs of which each side gave before it took.
  int stagger = 0;            ///< The longest chain of actors of which each had to work before the next could start.

  /// Whether the taker did no work at all until the giver had given.
  [[nodiscard]] bool is_fed_by(const Flow& flow, std::uint32_t taker, std::uint32_t giver) const;
  [[nodiscard]] bool is_upstream(const Flow& flow, std::uint32_t one, std::uint32_t other) const;
};

Graph graph_of(const Flow& flow);

}  // namespace culprit::analysis
