#pragma once

#include "analysis/summary.hpp"

namespace culprit::analysis {

/// Lists the devices and the steps, and gives the waste and the measures by the devices' time in place of the cores'.
void write_devices(const RunSummary& run, Analysis& analysis);

}  // namespace culprit::analysis
