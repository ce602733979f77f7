#pragma once

#include "diagnosis/behaviour.hpp"
#include "models/behaviour/ensemble.hpp"

namespace culprit::models {

/// Every model and view of the sequences, of which there must be one at least.
diagnosis::Behaviour describe(const Ensemble& ensemble, bool keeps_tracks = false);

}  // namespace culprit::models
