#pragma once

// The latency of one function's calls: their percentiles, what the slowest spent their time on, and what a fix would
// take off the 99th percentile.
//
// A call that holds its thread up also delays the requests that come meanwhile, although each of those is quick once it
// starts. Such a backlog shows as a burst of calls just after the slow one. They are timed from when they were due at
// the thread's usual pace, which is what their clients see.

#include "analysis/result.hpp"

namespace culprit::analysis {

/// The trace must have requests, and the analysis its lists of waits. Each candidate gets the measure "p99-gain".
diagnosis::Latency measure_latency(const Trace& trace, Analysis& analysis);

/// The 99th percentile alone, in seconds. There must be a request.
double tail_of(std::vector<trace::Request> requests);

}  // namespace culprit::analysis
