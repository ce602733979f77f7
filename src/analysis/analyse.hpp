#pragma once

#include "analysis/result.hpp"

namespace culprit::analysis {

/// Runs every pass. The result does not depend on the number of partitions. The trace needs a host and a location.
Analysis analyse(const Trace& trace, const Settings& settings, std::size_t partitions);

}  // namespace culprit::analysis
