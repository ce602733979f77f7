#pragma once

// Hercule's abstract events: what a model calls one thing, such as a task or a hand-out, found among the stretches.

#include "analysis/patterns/layout.hpp"

namespace culprit::analysis {

struct EventDescription {
  std::string role;                             ///< Empty for any.
  std::vector<std::vector<std::string>> steps;  ///< Stretches that follow one another, each in any of its states.
  std::string function;                         ///< If given, only the time in it, or in what it calls, counts.
  const Cover* during = nullptr;                ///< If given, only the time in it counts.
  Ns longer_than = 0;
};

/// All the instances of one.
struct Event {
  std::vector<Stretch> parts;
  std::int64_t count = 0;
  Ns total = 0;
  Ns longest = 0;
  std::map<LocationId, Ns> by_location;
  Cover cover;
};

Event recognise_event(const Flow& flow, const std::vector<Stretch>& stretches, const EventDescription& description);

/// What the event's locations did in it, largest first.
std::vector<Cause> causes_of(const Flow& flow, const Table<LocationId, Profile>& profiles, const Event& event);

}  // namespace culprit::analysis
