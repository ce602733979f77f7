#pragma once

#include "analysis/replay/fix.hpp"
#include "analysis/replay/steps.hpp"

namespace culprit::analysis {

struct Scenario {
  const Trace& trace;
  Ns from;
  const Steps& steps;  ///< With gates numbered from 1.
  const std::vector<std::uint32_t>& gate_needs;
  const Fix& fix;
  double cores;
  const Table<trace::HostId, double>& host_cores;
  bool has_locks;
};

struct Outcome {
  Table<LocationId, Ns> ends;
  Ns cpu = 0;
};

Outcome simulate(const Scenario& scenario);

}  // namespace culprit::analysis
