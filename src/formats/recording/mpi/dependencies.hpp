#pragma once

// Which MPI call could not have ended before which other began.

#include "formats/recording/mpi/traffic.hpp"
#include "trace/trace.hpp"

namespace culprit::formats::mpi {

/// One side of a hand-off, at one call.
struct Dependency {
  Row call;
  trace::Action action;  ///< notify, await or meet.
  trace::WaitKind kind;
  GroupId group;
  std::uint32_t source;  ///< The process that notifies, or 0 if a whole group does.
  std::uint32_t generation;

  [[nodiscard]] auto order() const {
    return std::tuple(call, action != trace::Action::notify, action, kind, group, source, generation);
  }
  bool operator==(const Dependency&) const = default;
};

/// `begins` gives the time from which each row's call waited, which for a successful poll is that of its run.
/// The result is in order of call, with notifies first.
std::vector<Dependency> find_dependencies(const Job& job, const Traffic& traffic,
                                          const std::vector<wire::MessageRow>& rows, const std::vector<Ns>& begins);

}  // namespace culprit::formats::mpi
