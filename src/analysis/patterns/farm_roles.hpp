#pragma once

// Who is a farm's master, who are its workers, and which tasks did each get? A worker may be a group of locations.

#include "analysis/patterns/layout.hpp"

namespace culprit::analysis {

struct FarmTask {
  Ns asked = 0;   ///< When its worker began to wait.
  Ns handed = 0;  ///< When the master let it go.
  Ns begin = 0;
  Ns end = 0;
  Ns active = 0;
  std::uint32_t count = 1;
  StackId stack;  ///< Of the wait for it.
  Ns setup = 0;
};

struct Worker {
  std::vector<std::uint32_t> members;  ///< The first deals with the master.
  std::vector<FarmTask> tasks;
  Ns work = 0;
};

struct FarmRoles {
  const Actor* master = nullptr;
  std::vector<Worker> workers;
  Measures measures;
};

FarmRoles find_farm_roles(const PatternInput& input);

}  // namespace culprit::analysis
