#pragma once

#include "analysis/causes/delay_costs.hpp"

namespace culprit::analysis {

/// Time of one activity in one function.
struct Cause {
  Activity activity;
  StackId stack;  ///< At the line and through the callers that have most of it. May be none.
  Ns time = 0;
};

/// What `late` has more of than `early`, largest first. The difference is taken for each function over all the
/// instances before it is clipped at zero, since clipping each one would count sampling noise as excess.
std::vector<Cause> excess_of(const trace::Code& code, const Profile& late, const Profile& early = {});

/// Adds up a library's functions under its entry point, and a stripped module's under the named function that calls
/// them, as a reader will. Each sum has the stack of its largest part.
std::vector<Cause> join_nameless(const trace::Code& code, const std::vector<Cause>& causes);

/// Divides a group's cost among its causes. What they do not explain is left out.
std::vector<Cause> explain(const Trace& trace, const Group& group);

}  // namespace culprit::analysis
