#pragma once

// The runtime's state for one thread's transactions.

#include <array>
#include <cstdint>

#include "wire/records.hpp"

namespace culprit::runtime::transactions {

/// A transaction that is under way.
struct Open {
  std::uint64_t object;   ///< 0 if this is unused.
  std::uint64_t handle;   ///< The connection or descriptor.
  std::int64_t begin_ns;  ///< 0 if it is not timed.
  bool only_reads;
};

struct State {
  wire::CallRecord run;                  ///< The attempts that have just been lost, if `op` is set. More may follow.
  std::array<wire::CallRecord, 2> sums;  ///< Of the runs, and of the holds, that are past their budget.
  std::array<Open, 4> open;
  std::uint32_t quiet;  ///< Transactions since the last conflict.

  // In SQLite.
  std::uint64_t database;
  std::uint64_t call_site;  ///< The Origin of the outermost call, or 0 outside.
  bool is_in_handler;
  const char* file_name;  ///< Of the last connection, and its object.
  std::uint64_t connection, file_object;

  // In GCC's transactional memory.
  std::uint32_t depth;
  std::uint32_t returns;  ///< From the outermost begin.
  std::int64_t called_ns;
};

}  // namespace culprit::runtime::transactions
