#include "formats/gpu/wiring.hpp"

namespace culprit::formats::gpu {

Wiring::Row Wiring::mark(std::uint32_t thread, Ns begin, Ns end, trace::Action action, ObjectId object, StackId stack) {
  const auto number = static_cast<std::uint32_t>(marks_[thread].size());
  marks_[thread].push_back({begin, std::max(begin, end), number, object, stack, action});
  return {thread, number};
}

void Wiring::finish(std::span<events::LocationEvents> locations) {
  std::vector<Column<std::uint32_t>> rows_of_marks(marks_.size());
  for (std::size_t thread = 0; thread < marks_.size(); ++thread) {
    events::LocationEvents& own = locations[thread];
    std::ranges::sort(marks_[thread], {}, [](const Mark& one) { return std::tuple(one.begin, one.end, one.number); });
    rows_of_marks[thread].resize(marks_[thread].size());
    Ns now = own.summary.begin;
    for (const Mark& one : std::exchange(marks_[thread], {})) {
      const Ns begin = std::clamp(one.begin, now, own.summary.end);
      now = std::clamp(one.end, begin, own.summary.end);
      rows_of_marks[thread][one.number] = own.timeline.calls.size();
      own.timeline.calls.rows.push_back(
          {begin, now, own.shape_of({.action = one.action, .object = one.object, .stack = one.stack})});
    }
  }
  const auto is_thread = [&](Row row) { return row.owner < marks_.size(); };
  const auto index_of = [&](Row row) { return is_thread(row) ? rows_of_marks[row.owner][row.index] : row.index; };
  for (const Edge& edge : std::exchange(edges_, {})) {
    trace::Timeline& waiting = locations[edge.waiter.owner].timeline;
    const trace::Calls& giving = locations[edge.giver.owner].timeline.calls;
    const std::uint32_t call = index_of(edge.waiter);
    const std::uint32_t giver = index_of(edge.giver);
    // The order is certain even where the two clocks disagree with it.
    waiting.dependencies.push_back({std::min(giving.rows[giver].begin, waiting.calls.rows[call].end), call, edge.object,
                                    locations[edge.giver.owner].summary.id,
                                    giving.shape(is_thread(edge.giver) ? giver : giver - 1).stack, giver});
  }
  for (events::LocationEvents& own : locations) own.shape_numbers = {};
}

}  // namespace culprit::formats::gpu
