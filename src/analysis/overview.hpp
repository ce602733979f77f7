#pragma once

#include "analysis/summary.hpp"

namespace culprit::analysis {

/// Fills in all of the analysis that is about the whole run and no one candidate.
void write_overview(const RunSummary& run, Analysis& analysis);

/// The part of that which lists time by function or site: regions, waits, blame and the critical path.
void write_tables(const RunSummary& run, Analysis& analysis);

}  // namespace culprit::analysis
