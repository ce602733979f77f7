#pragma once

// The semi-Markov model: the next state depends only on this one, and each has its own distribution of holding times.

#include "diagnosis/behaviour.hpp"
#include "models/behaviour/ensemble.hpp"

namespace culprit::models {

diagnosis::Chain fit_chain(const Ensemble& ensemble);

/// Nothing for a single run.
std::optional<diagnosis::Kinship> test_kinship(const Ensemble& ensemble);

}  // namespace culprit::models
