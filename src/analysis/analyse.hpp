#pragma once

// The analysis is a pure function of a trace. Each folder is one pass, and they run in this order:
//
//   graph -> waits -> accounting -> teams -> causes, critical_path -> predict's model -> fixes, effects -> overview
//
// Locations are dealt out to partitions (partition.hpp) until the model is built. From then on the first partition has
// a RunSummary (summary.hpp), and the others are done. patterns, focus and picture run later, when the solver asks.

#include "analysis/result.hpp"

namespace culprit::analysis {

// These run every pass. The result does not depend on the number of partitions. With a `page_share` above 0 it has a
// sketch, as large as suits that share of a visual report.

/// On threads. `lists_waits` keeps each wait, for export.
Analysis analyse(const Trace& trace, const Settings& settings, std::size_t partitions, bool lists_waits = false,
                 double page_share = 0);

/// As one of several processes. The result is on the first.
Analysis analyse(const Trace& trace, const Settings& settings, Exchange& exchange, double page_share = 0);

}  // namespace culprit::analysis
