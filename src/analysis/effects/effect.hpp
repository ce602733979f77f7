#pragma once

// Carnival's framework. An effect filters the trace and explains each of its instances by an earlier event.
// Simplifying, combining and showing are the same for all. A new effect is one file, and one line in `effects`.

#include "analysis/fixes/proposers.hpp"

namespace culprit::analysis {

/// One occurrence, or several that are alike.
struct Instance {
  const char* kind;  ///< As in diagnosis::Effect.
  ObjectId object;
  LocationId location;
  StackId stack;
  LocationId by;  ///< None if nobody is known to have caused it.
  StackId cause;
  const char* reason = "";
  Ns from = 0;
  Ns to = 0;
  Ns cost = 0;
  std::int64_t count = 1;
  std::string part, cause_part;
  Ns exposed = 0;  ///< The time in which it could have had a cost.
};

/// The instances of one kind on one object. The group's latecomers are those who caused them.
struct EffectGroup {
  ObjectId object;
  Group group;
  Ns exposed = 0;
  std::map<StackId, Ns> causes;
  std::map<std::string, Ns> reasons;
  diagnosis::Effect shown;
};

struct Effect {
  std::vector<Instance> (*explain)(const RunSummary& run);
  /// Adds what only this effect knows to the story, and makes a candidate of it or adds to one.
  void (*conclude)(const RunSummary& run, EffectGroup& effect_group, std::vector<Candidate>& candidates) = nullptr;
};
extern const Effect waits, line_transfers, page_faults, aborts;

/// A candidate with the story's victims and causes, and no fix yet.
Candidate candidate_from(const RunSummary& run, const char* shape, const EffectGroup& effect_group);

std::vector<diagnosis::Effect> explain_effects(const RunSummary& run, std::vector<Candidate>& candidates);

}  // namespace culprit::analysis
