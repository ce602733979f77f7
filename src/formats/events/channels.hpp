#pragma once

// Pairs the two ends of each hand-over. Those of one channel pair in the order of their posting, as MPI prescribes.

#include "formats/events/shard.hpp"

namespace culprit::formats::events {

/// An end, with all that its partner needs to know of it.
struct MessageEnd {
  Words<2> channel;
  Ns time = 0;  ///< When it was posted.
  Ns posted_end = 0;
  Ns done_begin = 0;
  Ns done_end = 0;
  End end;
  LocationId location;
  StackId stack;
  std::uint32_t index = 0;  ///< Among its location's.
};

class Channels {
 public:
  /// Calls `pair(send, receive)` if the other end is waiting.
  template <class Pair>
  void add(const MessageEnd& ticket, Pair pair) {
    const auto [entry, is_new] = queues_.try_emplace(ticket.channel);
    Queue& queue = entry.value();
    if (is_new || nodes_[queue.first].ticket.end.is_send == ticket.end.is_send) {
      const std::uint32_t node = store(ticket);
      (is_new ? queue.first : nodes_[queue.last].next) = node;
      queue.last = node;
      return;
    }
    const std::uint32_t node = queue.first;
    if (ticket.end.is_send) {
      pair(ticket, nodes_[node].ticket);
    } else {
      pair(nodes_[node].ticket, ticket);
    }
    queue.first = std::exchange(nodes_[node].next, std::exchange(free_, node));
    if (node == queue.last) queues_.erase(entry);
  }

  template <class Visit>
  void for_each_left(Visit visit) const {
    for (const auto& [channel, queue] : queues_) {
      for (std::uint32_t node = queue.first; node != none; node = nodes_[node].next) visit(nodes_[node].ticket);
    }
  }

 private:
  static constexpr std::uint32_t none = ~std::uint32_t{0};
  struct Node {
    MessageEnd ticket;
    std::uint32_t next = none;
  };
  struct Queue {
    std::uint32_t first = none;
    std::uint32_t last = none;
  };

  std::uint32_t store(const MessageEnd& ticket) {
    if (free_ == none) {
      nodes_.push_back({ticket});
      return static_cast<std::uint32_t>(nodes_.size() - 1);
    }
    const std::uint32_t node = std::exchange(free_, nodes_[free_].next);
    nodes_[node] = {ticket};
    return node;
  }

  FlatMap<Words<2>, Queue> queues_;
  Column<Node> nodes_;
  std::uint32_t free_ = none;
};

}  // namespace culprit::formats::events
