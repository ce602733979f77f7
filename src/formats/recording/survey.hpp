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
    return first_.realtime_lead_ns - manifest.realtime_lead_ns;
  }
  [[nodiscard]] bool has_rests() const { return !cadences_.empty(); }

 private:
  void count(Ns from, Ns to, double rows);
  [[nodiscard]] double rows_between(Ns from, Ns to) const;

  std::uint32_t launchers_ = 0;
  record::Manifest first_;  ///< With the longest stride of all.
  std::vector<wire::CadenceRow> cadences_;
  Ns begin_ = 0;
  Ns end_ = 0;
  std::int64_t most_threads_ = 0;  ///< Alive at once.
  /// Rows by time. The slots get twice as long whenever the run outgrows them.
  std::vector<double> slots_ = std::vector<double>(4096);
  Ns slot_ns_ = 100 * microsecond;
};

}  // namespace culprit::formats
