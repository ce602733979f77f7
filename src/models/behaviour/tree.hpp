#pragma once

// Decision trees: what, beyond the state itself, predicts the next one or a long wait?

#include "diagnosis/behaviour.hpp"
#include "models/behaviour/ensemble.hpp"

namespace culprit::models {

/// The leaves that say more than the chain does, the most telling first.
std::vector<diagnosis::Predictor> find_predictors(const Ensemble& ensemble);

}  // namespace culprit::models
