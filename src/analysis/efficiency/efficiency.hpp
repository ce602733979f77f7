#pragma once

#include "analysis/replay/replay.hpp"
#include "diagnosis/diagnosis.hpp"

namespace culprit::analysis {

struct UsefulTime {
  LocationId location;
  Ns useful = 0;
  Ns outside_mpi = 0;
};

/// The result is on the first partition.
Table<LocationId, UsefulTime> gather_useful_times(Partition& partition);

/// POP's efficiencies. For ranks with threads, the multiplicative hybrid model also splits them into MPI's part, in
/// which all time outside MPI is useful, and the threads' part, which is the rest.
diagnosis::Efficiencies measure_efficiency(const Trace& trace, const Teams& teams,
                                           const Table<LocationId, UsefulTime>& times, const Replay& replay);

}  // namespace culprit::analysis
