#pragma once

// Collects one process's calls and dependencies in any order, and makes its timelines of them.

#include <span>

#include "formats/gpu/queues.hpp"

namespace culprit::formats::gpu {

using trace::ObjectId;

class Wiring {
 public:
  /// A row, by the number of its location in the process: threads first, and then streams.
  using Row = Place;

  explicit Wiring(std::size_t threads) : marks_(threads) {}

  /// On a thread. Marks that overlap give way to the earlier.
  Row mark(std::uint32_t thread, Ns begin, Ns end, trace::Action action, ObjectId object, StackId stack);
  /// The wait before an operation.
  [[nodiscard]] Row before(Place operation) const {
    return {static_cast<std::uint32_t>(marks_.size()) + operation.owner, 2 * operation.index};
  }
  /// The row that begins as an operation ends.
  [[nodiscard]] Row after(Place operation) const { return before({operation.owner, operation.index + 1}); }
  void depend(Row waiter, Row giver, ObjectId object) { edges_.push_back({waiter, giver, object}); }

  /// `locations` are the process's, and its streams have their rows already.
  void finish(std::span<events::LocationEvents> locations);

 private:
  struct Mark {
    Ns begin = 0;
    Ns end = 0;
    std::uint32_t number = 0;
    ObjectId object;
    StackId stack;
    trace::Action action = {};
  };
  struct Edge {
    Row waiter, giver;
    ObjectId object;
  };

  std::vector<Column<Mark>> marks_;
  Column<Edge> edges_;
};

}  // namespace culprit::formats::gpu
