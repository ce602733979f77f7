#pragma once

#include "live/measure.hpp"
#include "live/probes/probes.hpp"
#include "live/sampling/threads.hpp"

namespace culprit::live {

/// One process that is measured, and what has been seen of it at the latest look.
struct Subject {
  Subject(pid_t id, std::uint16_t serial, double budget, Ns rhythm)
      : process(id), probes(process, image, serial, budget, rhythm) {}

  Process process;
  Image image;
  Probes probes;
  Threads threads{process, image};
  diagnosis::Member member;
  int job_ranks = 0;  ///< How many its job has, and how many of those are on this host.
  int local_ranks = 0;
  bool is_wrapper = false;  ///< It only starts others, as a shell or mpirun does.
  Ns relocated = 0;         ///< When it was first seen ready.

  std::vector<Sighting> sightings;
  Ns interval = 0;  ///< That they stand for.
  Ns overhead = 0;  ///< What measuring has cost it so far.

  [[nodiscard]] bool is_in(const Focus& focus) const {
    return (focus.host.empty() || focus.host == member.host || member.host.starts_with(focus.host + ".")) &&
           (focus.process.empty() || focus.process == member.name || focus.process == std::to_string(member.process)) &&
           focus.rank.value_or(member.rank) == member.rank;
  }
  [[nodiscard]] std::string label() const {
    return member.rank >= 0 ? "rank " + std::to_string(member.rank) : "process " + std::to_string(member.process);
  }
};

}  // namespace culprit::live
