#pragma once

// Tells a hang from a program that was merely waiting when it was stopped.
//
// Each location ends in one of three states: it has finished, it is waiting for other locations, or it is able to go
// on, because it runs, sleeps, waits with a deadline or waits for the world outside. Every wait is first taken to be
// hopeless. One that an able location could end is then let go, which makes its location able too, until nothing
// changes. What is left is a hang if it has a cycle, or if it holds up a process that did not exit by itself.

#include "analysis/summary.hpp"

namespace culprit::analysis {

/// The waits of a hang, those of a cycle first. With no hang, the waits that an unfinished run ended in.
std::vector<Stuck> find_stuck(const RunSummary& run);

}  // namespace culprit::analysis
