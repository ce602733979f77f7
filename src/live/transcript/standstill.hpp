#pragma once

#include "live/transcript/transcript.hpp"

namespace culprit::live {

/// Finds the threads that have blocked one another up to the last look: all those of a process, or a cycle of locks
/// and joins. Their calls from then on are replaced by one unfinished wait, from which the analysis tells a hang.
/// False if there are none.
bool add_standstills(const std::vector<Transcript::Look>& looks, Sampler& sampler, wire::Rows& rows);

}  // namespace culprit::live
