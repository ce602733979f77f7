#pragma once

#include "analysis/replay/replay.hpp"
#include "diagnosis/diagnosis.hpp"

namespace culprit::analysis {

/// POP's efficiencies. For ranks with threads, the multiplicative hybrid model also splits them into MPI's part, in
/// which all time outside MPI is useful, and the threads' part, which is the rest.
diagnosis::Efficiencies measure_efficiency(const Trace& trace, const Teams& teams, const Replay& replay);

}  // namespace culprit::analysis
