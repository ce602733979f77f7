#pragma once

// Poirot's engine. It refines goals into methods, subgoals and transformations, and leaves every choice to the rules.
// partner.hpp lets the user take part in those choices.

#include "solver/workspace.hpp"

namespace culprit::solver {

/// Adds each goal to the diagnosis's steps. Returns why it failed, or nothing.
std::string pursue(Workspace& work, const std::string& goal);

}  // namespace culprit::solver
