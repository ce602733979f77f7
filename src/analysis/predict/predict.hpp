#pragma once

// Every gain comes from here: a finding's, a set's, and the headline's. A fix (fix.hpp) is resolved to tables
// (resolve.hpp), and the run's steps (steps.hpp) are simulated under it (simulation.hpp), whole or in windows
// (windows.hpp). What that saves against the simulation with no fix is scaled to the real run, and then bounded.

#include "analysis/predict/model.hpp"

namespace culprit::analysis {

struct Prediction {
  enum class Method : std::uint8_t { replay, schedule };

  Ns gain = 0;  ///< Wall time, in the whole run. Only a Delay makes it negative.
  Method method = Method::replay;
  Bound limited_by = Bound::none;
};

Prediction predict(const Model& model, const Fix& fix);

/// As predict, for a fix that can gain no more than `most`. If the replay says more, the fix is given an edit that
/// withholds the rest.
Prediction predict_within(const Model& model, Fix& fix, Bound bound, Ns most);

/// The most that a stretch of the run can gain, if its work is still to fit on the cores.
inline Ns room_on_cores(Ns span, Ns cpu, double cores) { return span - scaled(cpu, 1 / cores); }

}  // namespace culprit::analysis
