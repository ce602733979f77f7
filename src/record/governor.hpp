#pragma once

// Holds a recording within its budget, after Paradyn's cost model: each way of measuring has a price, the launcher
// counts how often each is paid, and it turns down the one that is over its share.
//
//   calls that are recorded singly   fold sooner, and threads read their CPU time less often
//   perf samples                     come more seldom, since each context switch pays for the rate
//   MPI calls                        are recorded in aligned windows, and summed in between
//   process starts                   brief programs go without the runtime

#include <unordered_map>

#include "record/manifest.hpp"
#include "record/perf_sampler.hpp"
#include "wire/arena.hpp"

namespace culprit::record {

class Governor {
 public:
  /// The arena or the sampler may be null. All three must outlive it.
  Governor(const Manifest& manifest, wire::ArenaHeader* arena, PerfSampler* perf);

  /// Takes note of the rows that have been added since the last time, and acts. It may add a cadence.
  void steer(Ns now, wire::Rows& rows);
  /// Adds a row if the cadence has changed. The runtime can change it too.
  void note_cadence(wire::Rows& rows);

  /// The rows have been sealed, and start again from none.
  void forget_rows() { seen_ = {}; }

  /// Adds what the run has shown of the prices.
  void report(Prices& prices) const;

 private:
  /// A part of the budget, as core time that may still be spent.
  class Purse {
   public:
    explicit Purse(double share) : share_(share) {}
    /// `budget` is what all purses together get for this `time`.
    void settle(Ns time, Ns budget, Ns cost);
    /// Whether that much has lately been more than comes in.
    [[nodiscard]] bool exceeds_income(Ns cost) const { return cost > income_; }
    [[nodiscard]] bool is_empty() const { return savings_ <= 0; }
    [[nodiscard]] bool is_half_full() const { return is_most_of(savings_, most_); }
    [[nodiscard]] Ns income() const { return income_; }

   private:
    double share_;
    Ns income_ = 0;
    Ns savings_ = 0;
    Ns most_ = 0;
  };

  /// What has happened in some stretch of time.
  struct Counts {
    Ns time = 0;
    Ns cpu = 0;
    std::int64_t calls = 0;
    std::int64_t usages = 0;
    std::int64_t switches = 0;
    std::int64_t messages = 0;  ///< MPI calls, summed ones too.
    std::int64_t recorded_messages = 0;
    Ns messages_cost = 0;
  };

  Counts count(const wire::Rows& rows);
  void steer_folding(Ns now, const Counts& counts, Ns budget);
  void steer_sampling(Ns now, const Counts& counts, Ns budget);
  void steer_windows(Ns now, const Counts& counts, Ns budget, wire::Rows& rows);
  void steer_starts(Ns now);

  const Manifest& manifest_;
  wire::ArenaHeader* arena_;
  PerfSampler* perf_;
  struct {
    std::size_t calls, usages, totals, bursts, lives;
  } seen_{};
  std::unordered_map<std::uint32_t, wire::UsageRow> last_usages_;  ///< By thread.
  Ns steered_ns_;
  double busy_cores_ = 1;

  Purse calls_, samples_, messages_;
  Ns thrift_changed_ns_ = 0;
  Ns switch_cost_ = 0;
  std::int64_t switches_ = 0;
  /// Since the cadence was last decided.
  Counts since_decision_;
  Ns income_since_ = 0;
  Ns decided_ns_ = 0;
  std::uint32_t noted_period_ = 0;
};

}  // namespace culprit::record
