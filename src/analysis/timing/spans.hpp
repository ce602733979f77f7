#pragma once

#include "analysis/partition.hpp"

namespace culprit::analysis {

/// Shares out a location's CPU time, blocking and page faults among its gaps and calls. A local pass.
void measure_spans(const Trace& trace, Lane& lane);

/// Splits each call's time by purpose, once its link is known. A local pass.
void split_calls(const Settings& settings, Lane& lane);

}  // namespace culprit::analysis
