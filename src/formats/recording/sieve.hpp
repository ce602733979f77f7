#pragma once

// Keeps the rows that matter to some windows, as blocks of them go by.

#include <map>
#include <set>
#include <unordered_map>

#include "formats/recording/coverage.hpp"

namespace culprit::formats {

/// A row that has time in a window is kept. So are each thread's first few after a window, and the releases of the
/// locks that it held there: they take no time in the trace, but end what was under way. A thread whose whole life is
/// in one gap is left out.
class Sieve {
 public:
  explicit Sieve(Clock clock) : clock_(std::move(clock)) {}

  /// Each thread's rows must come in about the order of time, and after its start.
  void sift(wire::Rows& rows, std::vector<wire::MessageRow>& messages);
  /// Adds the rows that were held back.
  void finish(wire::Rows& rows);

 private:
  /// What one thread has had kept in the gap that it was last seen in.
  struct Thread {
    Ns begin = 0;
    std::size_t gap = ~std::size_t{0};
    unsigned calls = 0, messages = 0, usages = 0, polls = 0;
    bool keeps_message = false;  ///< Whether its last MPI call was kept.
    std::set<std::uint64_t> locks;
    std::vector<wire::MarkRow> marks;  ///< From gaps, less the phases and states that began and ended in one.
  };

  /// Null if the thread was not there before this gap.
  Thread* thread_in_gap(std::uint32_t id, Ns time);
  void sift_life(const wire::LifeRow& life, std::vector<wire::LifeRow>& kept);
  bool keeps(const wire::CallRow& call);
  bool keeps(const wire::MessageRow& message);
  bool keeps(const wire::MarkRow& mark);

  Clock clock_;
  std::unordered_map<std::uint32_t, Thread> threads_;
  /// The rows of the threads that began in a gap and have not ended, by process and thread.
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<wire::LifeRow>> newborn_;
};

}  // namespace culprit::formats
