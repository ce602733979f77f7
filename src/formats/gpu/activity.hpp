#pragma once

// GPU traces. A reader (chrome/kineto.hpp, nsight.hpp) lists what each process's threads and streams did, in the form
// below. hosts.hpp then gives the threads' ranges their stacks, links.hpp finds who waited for whom, and job.cpp puts
// the processes into one Shard. names.hpp has all that is known of names.

#include "base/exchange.hpp"
#include "formats/events/shard.hpp"

namespace culprit::formats::gpu {

using events::RegionId;

/// An operator, an annotation, a Python frame or a call of the GPU's library.
struct Range {
  Ns begin = 0;
  Ns end = 0;
  RegionId region;
  std::uint32_t correlation = 0;  ///< Shared with the operations that it launches. 0 is none.
};

struct Thread {
  std::string name;
  bool is_main = false;
  Column<Range> ranges;  ///< In any order.
};

/// A kernel, a copy, a fill or a whole graph.
struct Operation {
  Ns begin = 0;
  Ns end = 0;
  RegionId region;
  std::uint32_t correlation = 0;
  std::uint32_t exchange = 0;  ///< For NCCL's: one more than its index in the process's `exchanges`, or 0.
  std::uint32_t sequence = 0;  ///< One more than its number in its group, or 0.
};

struct Stream {
  std::int64_t device = 0;
  std::int64_t id = 0;
  Column<Operation> operations;  ///< In any order.
};

/// What the tracer says of a collective or a transfer between ranks.
struct ExchangeKind {
  std::string name;   ///< Such as "allreduce" or "send".
  std::string group;  ///< The same on all its ranks.
  int peer = -1;      ///< For a send or a receive: the other rank.
  auto operator<=>(const ExchangeKind&) const = default;
};

inline constexpr std::int64_t no_stream = -1;

/// What the tracer says of a synchronising call.
struct Synchronisation {
  std::int64_t stream = no_stream;  ///< That the host waits for, or that is made to wait for an event.
  std::int64_t event_stream = no_stream;
  std::uint32_t event_record = 0;  ///< The correlation of the call that recorded the event.
};

struct Process {
  std::string name;
  int rank = -1;
  std::size_t order = 0;  ///< Among those of one rank, or of none. It does not depend on the partitions.
  std::vector<Thread> threads;
  std::vector<Stream> streams;
  std::vector<ExchangeKind> exchanges;
  FlatMap<std::uint64_t, Synchronisation> synchronisations;  ///< By correlation.
  std::vector<std::string> tracers_rows;                     ///< The names of locations that hold only those.
};

/// Counts a call in the profile alone.
inline void count_call(events::Catalogue& catalogue, RegionId region, Ns time, bool is_work) {
  events::RegionSums& sums = catalogue.sums[region];
  ++sums.calls;
  events::add_to(sums.inclusive, time);
  events::add_to(sums.outermost, time);
  if (is_work) events::add_to(sums.exclusive, time);
}

/// Every partition calls it, with the processes that it has read.
void add_job(std::vector<Process> processes, Exchange& exchange, events::Shard& shard);

}  // namespace culprit::formats::gpu
