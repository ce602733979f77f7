#pragma once

// A pattern's explanations are no second report: each joins the finding that it explains, or becomes one.

#include "solver/workspace.hpp"

namespace culprit::solver {

/// Before classifying: adds each cause as a candidate, and tells the rules which roles all candidates blame.
void offer_explanations(Workspace& work);

/// After it: writes each into the finding that the rules have given it.
void join_explanations(Workspace& work);

}  // namespace culprit::solver
