#pragma once

#include "analysis/result.hpp"

namespace culprit::analysis {

// These run every pass. The result does not depend on the number of partitions.

/// On threads. `lists_waits` keeps each wait, for export.
Analysis analyse(const Trace& trace, const Settings& settings, std::size_t partitions, bool lists_waits = false);

/// As one of several processes. The result is on the first.
Analysis analyse(const Trace& trace, const Settings& settings, Exchange& exchange);

}  // namespace culprit::analysis
