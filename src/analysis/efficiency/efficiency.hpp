#pragma once

// POP's efficiencies, with the replay as the ideal network. For ranks with threads, the multiplicative hybrid model
// also splits them into MPI's part, in which all time outside MPI is useful, and the threads' part, which is the rest.

#include "analysis/summary.hpp"

namespace culprit::analysis {

diagnosis::Efficiencies measure_efficiency(const RunSummary& run);

}  // namespace culprit::analysis
