#pragma once

// What a run's MPI calls say about the rests between windows: how many messages there were in all, and by how much the
// program is slower while they are recorded singly.

#include <span>
#include <unordered_map>

#include "trace/trace.hpp"
#include "wire/sealed.hpp"

namespace culprit::formats {

class RestCounter {
 public:
  /// `cadences` are the launcher's so far.
  void add(const wire::MessageRow& row, std::span<const wire::CadenceRow> cadences);

  /// Compares each thread's rate of calls in the windows with that in the rests, for a run from `begin` to `end`.
  [[nodiscard]] trace::Rests compare(std::span<const wire::CadenceRow> cadences, Ns begin, Ns end) const;

  /// Nothing if requests were started, since a sum does not say whether those were sends.
  [[nodiscard]] std::optional<std::int64_t> sends() const { return has_starts_ ? std::nullopt : std::optional(sends_); }

 private:
  struct Calls {
    std::int64_t in_windows = 0;
    std::int64_t in_rests = 0;
  };

  std::unordered_map<std::uint32_t, Calls> threads_;
  std::int64_t sends_ = 0;
  bool has_starts_ = false;
};

}  // namespace culprit::formats
