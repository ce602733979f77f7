#pragma once

// Failed polls with little work between them are part of the call that succeeds: a wait, in effect.

#include "formats/recording/import.hpp"

namespace culprit::formats::mpi {

/// For each row.
struct Polling {
  std::vector<Ns> begins;             ///< From when its call waited.
  std::vector<std::uint32_t> counts;  ///< Of the calls that it stands for; 0 for polls that a later call has taken in.
};

/// Also takes the sleeps and yields inside such waits out of `calls`.
Polling join_polls(const Import& import, CallLists& calls);

/// What the wrapper takes for each poll, outside its own readings of the clock.
inline constexpr Ns untimed_per_poll = 20;

/// With that untimed part.
inline Ns time_inside(const wire::MessageRow& polls) {
  return static_cast<Ns>(polls.bytes) + untimed_per_poll * std::max(polls.tag, 0);
}

}  // namespace culprit::formats::mpi
