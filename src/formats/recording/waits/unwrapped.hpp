#pragma once

// Waits that are no call, and are known only from looks and samples. unwrapped.cpp gives each a stretch of time, and
// enders.cpp infers who ended it.

#include "formats/recording/import.hpp"

namespace culprit::formats {

/// One location's recorded calls that stand alone, for asking what it was in.
class Occupancy {
 public:
  explicit Occupancy(const std::vector<trace::Call>& calls);

  /// Null between calls.
  [[nodiscard]] const trace::Call* call_at(Ns time) const;
  /// The time between the calls on either side of a moment that is in none.
  [[nodiscard]] std::pair<Ns, Ns> gap_at(Ns time) const;
  /// In any call, folded ones too.
  [[nodiscard]] Ns time_in_calls(Ns from, Ns to) const;

 private:
  std::vector<trace::Call> singles_, folds_;
  Ns longest_fold_ = 0;
};

/// Gives a peer to those of `waits` that have an object, and takes out the spins for which none is found. The peer is
/// one that was at work when the wait ended: by choice one that waits on the same object at other times, and then one
/// that runs the code around the wait. `notices` gets the peers' ends of the hand-offs.
void infer_enders(const trace::Trace& trace, const Table<trace::LocationId, Occupancy>& occupancies, CallLists& waits,
                  CallLists& notices);

}  // namespace culprit::formats
