#pragma once

// What the runtime knows of one thread's place in OpenMP.

#include <array>
#include <atomic>
#include <cstdint>

#include "wire/ops.hpp"

namespace culprit::runtime::openmp {

/// Names a region or a task: the thread that made it, a count, and in the lowest bit whether it folds.
using Number = std::uint64_t;
/// A time and a thread in one word.
using Arrival = std::uint64_t;

/// Kept by a master for each level of nesting, and used again for its next region there. What a worker needs to begin
/// is in the first cache line.
struct alignas(64) Region {
  void* first_word;  ///< Of the region's data, where libgomp looks for task reductions.
  void (*body)(void*);
  void* data;
  Number number;
  std::int64_t forked_ns;
  std::int64_t joined_ns;  ///< Of the region before.
  Arrival last_to_join;    ///< Likewise.
  std::atomic<Arrival> last_at_even;

  std::atomic<Arrival> last_at_odd;
  // As for a pthread barrier, the fate of the next block of barriers is posted so that all members agree.
  std::array<std::atomic<std::uint32_t>, 2> folded_block;
  std::int64_t debt_until_ns;
};

/// Time inside the OpenMP library. Tasks interrupt it, so it is recorded in pieces.
struct Stretch {
  wire::Op op;
  bool folds;
};

/// A thread's share in a region.
struct Member {
  Region* region;
  Number number;
  Number outer_task;
  std::uint64_t site;
  std::uint32_t barriers;
  wire::Construct construct;
  bool is_master;
};

inline constexpr unsigned deepest_nesting = 6;

struct State {
  std::array<Region, deepest_nesting> regions;
  std::array<Member, deepest_nesting> members;
  std::array<std::uint64_t, deepest_nesting + 1> implicit_tasks;  ///< For OMPT, in place of their own data.
  std::uint32_t depth;         ///< May pass the deepest nesting, and then nothing is recorded.
  std::uint32_t league_depth;  ///< That of the `teams` construct which the thread is in, or 0.
  std::uint32_t made;
  Number task;
  Stretch stretch;
  std::uint32_t stack_key;
  std::int64_t since_ns;
  std::int64_t left_ns;  ///< When it last left a region as the master.

  bool is_taking;
  std::int64_t taking_since_ns;
};

}  // namespace culprit::runtime::openmp
