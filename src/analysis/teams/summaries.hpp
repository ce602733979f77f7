#pragma once

#include "analysis/accounting/tally.hpp"

namespace culprit::analysis {

/// The little that every partition needs to know about every location.
struct LocationSummary {
  LocationId id;
  Ns busy = 0;
  Ns sleep = 0;
  Ns spin = 0;
  FunctionId root;      ///< The outermost of the user's.
  FunctionId body;      ///< The function in which it does all its synchronising: its start routine, past any wrappers.
  FunctionId dominant;  ///< Where most of its time goes.
  Ns in_dominant = 0;
  std::int64_t wakeups = 0;  ///< Awaits that another location ended.
  std::int64_t notifies = 0;
  std::int64_t sends = 0;  ///< Of data, through sockets.
  ObjectId most_notified;
  ObjectId most_awaited;              ///< Of the conditions and semaphores, the one that it spends most time in.
  std::uint32_t last_wait = no_call;  ///< The call that it was still waiting in when its timeline ended.
};

struct FunctionTime {
  LocationId location;
  FunctionId function;
  Ns inclusive = 0;
  Ns exclusive = 0;
};

struct Waiting {
  LocationId waiter;
  LocationId peer;
  Ns time = 0;
  std::int64_t messages = 0;  ///< From the peer, whether or not they were waited for.
};

struct LocationSummaries {
  Table<LocationId, LocationSummary> all;
  std::vector<FunctionTime> of_mains;
  std::vector<Waiting> waiting;  ///< Not counting locks.
};

/// `profiles` are of the partition's lanes, in order.
LocationSummaries summarise_locations(Partition& partition, const std::vector<Profile>& profiles);

}  // namespace culprit::analysis
