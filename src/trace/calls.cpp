#include "trace/calls.hpp"

#include "base/flat_map.hpp"

namespace culprit::trace {

Calls::Calls(std::span<const Call> calls) {
  FlatMap<Words<2>, std::uint32_t> latest;
  rows.reserve(calls.size());
  generations.reserve(calls.size());
  for (Call call : calls) {
    CallRow row{std::exchange(call.begin, 0), std::exchange(call.end, 0), 0, static_cast<std::uint32_t>(call.bytes)};
    call.bytes -= row.bytes;
    generations.push_back(std::exchange(call.generation, 0));
    const std::uint32_t kind =
        static_cast<std::uint32_t>(call.action) * 4 + (call.implied ? 2 : 0) + (call.contended ? 1 : 0);
    std::uint32_t& number = latest[{word_of(call.stack.index, call.object.index), word_of(kind, call.peer.index)}];
    if (number == 0 || shapes[number - 1] != call) {
      shapes.push_back(call);
      number = static_cast<std::uint32_t>(shapes.size());
    }
    row.shape = number - 1;
    rows.push_back(row);
  }
}

std::vector<std::int64_t> Calls::count_shapes() const {
  std::vector<std::int64_t> counts(shapes.size());
  for (const CallRow& row : rows) ++counts[row.shape];
  return counts;
}

}  // namespace culprit::trace
