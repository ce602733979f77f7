#pragma once

// Which MPI call could not have ended before which other began.

#include "formats/recording/mpi/traffic.hpp"
#include "trace/trace.hpp"

namespace culprit::formats::mpi {

/// One side of a hand-off, at one call.
struct HandoffEnd {
  Row call;
  trace::Action action;  ///< notify, await or meet.
  trace::WaitKind kind;
  GroupId group;
  std::uint32_t source;  ///< The process that notifies, or 0 if a whole group does.
  std::uint32_t generation;
  Row stalled = no_row;  ///< The non-blocking call, if the wait is only for its rank to enter MPI again.

  /// Of a call's waits that end together the last one counts, and an exchange with a late rank is a late sender.
  [[nodiscard]] auto order() const {
    const bool is_late_sender = kind == trace::WaitKind::late_sender;
    return std::tuple(call, action != trace::Action::notify, action, is_late_sender, kind, group, source, generation,
                      stalled);
  }
  bool operator==(const HandoffEnd&) const = default;
};

/// `begins` gives the time from which each row's call waited, which for a successful poll is that of its run.
/// The result is in order of call, with notifies first.
std::vector<HandoffEnd> find_dependencies(const Job& job, const Traffic& traffic,
                                          const std::vector<wire::MessageRow>& rows, const std::vector<Ns>& begins);

}  // namespace culprit::formats::mpi
