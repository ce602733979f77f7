#pragma once

// A first pass over a recording, which keeps nothing but how many rows fall in each stretch of time. From that it
// chooses windows with no more rows than can be analysed, so that time and memory do not grow with the run.

#include "formats/recording/coverage.hpp"
#include "record/manifest.hpp"

namespace culprit::formats {

class Survey {
 public:
  /// One launcher's rows. The first that is added sets the clock.
  void add(const Path& folder, const record::Manifest& manifest);

  /// All of the run if that fits, and then it is empty. Otherwise its quiet stretches whole, and the same share of each
  /// busy one. With `wants_all`, only memory is a limit, and not the time that a user will wait for an answer.
  [[nodiscard]] Coverage choose(bool wants_all) const;

  /// What to add to the survey's times to have those of this launcher.
  [[nodiscard]] Ns lead_of(const record::Manifest& manifest) const {
    return realtime_lead_ns_ - manifest.realtime_lead_ns;
  }
  [[nodiscard]] bool has_rests() const { return has_rests_; }

 private:
  void count(Ns from, Ns to, double rows);
  [[nodiscard]] double rows_between(Ns from, Ns to) const;

  bool has_begun_ = false;
  bool has_rests_ = false;
  Ns realtime_lead_ns_ = 0;
  Ns begin_ = 0;
  Ns end_ = 0;
  Ns longest_period_ = 0;          ///< Of the windows that the launchers kept.
  std::int64_t most_threads_ = 0;  ///< Alive at once.
  /// Rows by time. The slots get twice as long whenever the run outgrows them.
  std::vector<double> slots_ = std::vector<double>(4096);
  Ns slot_ns_ = 100 * microsecond;
};

}  // namespace culprit::formats
