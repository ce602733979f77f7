#pragma once

#include "analysis/predict/model.hpp"

namespace culprit::analysis {

/// Housekeeping threads wait for time-outs and signals, whose other ends are in no trace. At their recorded lengths,
/// such waits would keep every replay as long as the run. So each is made to end after the step that preceded its end
/// on another location, and keeps only the time since then in which nobody worked.
void tie_idle_waits(const Teams& teams, Model& model);

}  // namespace culprit::analysis
