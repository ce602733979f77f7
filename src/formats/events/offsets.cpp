#include "formats/events/assembly.hpp"

namespace culprit::formats::events {
namespace {

/// Less than this is left alone, as the tracer's own correction is better.
constexpr Ns notable_offset = 100 * microsecond;
/// Clocks drift, so no offsets may satisfy every message. These are tried in turn as the slack that each is allowed.
constexpr std::array tolerances{Ns{0}, 10 * microsecond, 100 * microsecond, millisecond};
constexpr int most_rounds = 200;

/// The least solution, or nothing if drift or damage makes the constraints contradict one another.
std::vector<Ns> relax(const std::vector<Constraint>& constraints, std::size_t processes, std::size_t nodes,
                      Ns tolerance) {
  std::vector<Ns> offsets(nodes, -latest_time);
  std::fill_n(offsets.begin(), processes, 0);
  for (int round = 0; round < most_rounds; ++round) {
    bool has_moved = false;
    for (const Constraint& one : constraints) {
      Ns least = 0;
      if (__builtin_add_overflow(offsets[one.earlier], one.lead - tolerance, &least))
        least = one.lead < 0 ? -latest_time : latest_time;
      if (least <= offsets[one.later]) continue;
      if (least >= latest_time) return {};
      offsets[one.later] = least;
      has_moved = true;
    }
    if (has_moved) continue;
    offsets.resize(processes);
    return offsets;
  }
  return {};
}

std::vector<Ns> solve(std::vector<Constraint> constraints, std::size_t processes) {
  std::ranges::sort(constraints);
  FlatMap<std::uint64_t, std::size_t> meetings;
  for (Constraint& one : constraints) {
    for (std::uint64_t* node : {&one.earlier, &one.later}) {
      if (*node >= processes) *node = meetings.try_emplace(*node, processes + meetings.size()).first->second;
    }
  }
  for (const Ns tolerance : tolerances) {
    std::vector<Ns> offsets = relax(constraints, processes, processes + meetings.size(), tolerance);
    if (!offsets.empty()) return std::ranges::max(offsets) > notable_offset ? offsets : std::vector<Ns>();
  }
  return {};
}

}  // namespace

Table<trace::ProcessId, Ns> find_offsets(Assembly& assembly) {
  Table<trace::ProcessId, Ns> offsets(assembly.trace.processes.size());
  if (assembly.has_mpi_threads || assembly.shard.layout.states_waits) return offsets;
  std::vector<Constraint> constraints;
  probe_messages(assembly, constraints);
  probe_meetings(assembly, constraints);
  Mail<Constraint> evidence(assembly.exchange);
  for (const Constraint& constraint : constraints) evidence.send_to_first(constraint);
  Mail<Ns> answer(assembly.exchange);
  for (const Ns offset : solve(evidence.deliver(), offsets.size())) answer.send_to_all(offset);
  std::ranges::copy(answer.deliver(), offsets.begin());
  return offsets;
}

}  // namespace culprit::formats::events
