#pragma once

// Where the cores' time went, and what the program's workers were doing while a core was not doing their work. The
// verdict is read from this: each row must belong to a finding or have a reason, or else it is unexplained.

#include "analysis/summary.hpp"

namespace culprit::analysis {

/// It adds up to the run's cores times its length.
std::vector<diagnosis::CoreTime> measure_core_time(const RunSummary& run);

/// A row for each state that lost any time.
std::vector<Waste> measure_waste(const RunSummary& run);

}  // namespace culprit::analysis
