#pragma once

// Chitra's models of behaviour. An Ensemble (ensemble.hpp) holds sequences of states, which transforms simplify.
// describe fits a chain to them (markov.hpp), and looks for phases (phases.hpp), a period (spectrum.hpp) and what
// predicts the next state (tree.hpp).

#include "diagnosis/behaviour.hpp"
#include "models/behaviour/ensemble.hpp"

namespace culprit::models {

/// Every model and view of the sequences, of which there must be one at least.
diagnosis::Behaviour describe(const Ensemble& ensemble, bool keeps_tracks = false);

}  // namespace culprit::models
