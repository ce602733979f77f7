#pragma once

// From the waits that a run ended in to the rules' facts, and from those to the hang of a diagnosis.

#include "analysis/result.hpp"
#include "rules/engine.hpp"

namespace culprit::findings {

/// Adds a `stuck` fact for each group of locations that wait at one place for one thing. Returns the hang that they
/// make, if they do, still without its summary and advice.
std::optional<diagnosis::Hang> add_stuck(rules::Engine& engine, const trace::Trace& trace,
                                         const std::vector<analysis::Stuck>& stuck);

/// Fills in what the rules have made of it.
void word_hang(const rules::Engine& engine, diagnosis::Hang& hang);

}  // namespace culprit::findings
