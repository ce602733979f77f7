#pragma once

// What a diagnosis says of GPUs.

#include <optional>
#include <string>
#include <vector>

namespace culprit::diagnosis {

struct NamedTime {
  std::string name;
  double seconds = 0;
};

struct Device {
  std::string name;
  double busy_s = 0;            ///< With a kernel, a copy or a fill on any of its streams.
  double span_s = 0;            ///< From the first of those to the last.
  std::vector<NamedTime> idle;  ///< The rest of the span, by cause. All of these lists have the largest first.
  std::vector<NamedTime> work;  ///< By operation, after the warm-up.
  /// If it is saturated: its operations on the critical path, and the gain if the first took half as long.
  std::vector<NamedTime> kernels;
  std::optional<double> halving_gain_s;
};

/// The steps of a loop that drives the devices.
struct Steps {
  int count = 0;  ///< After those of the warm-up.
  int warm_up = 0;
  double median_s = 0;
};

/// The usual step, as it is and after a fix.
struct StepGain {
  double now_s = 0;
  double fixed_s = 0;
};

/// Between two traces, for each step and device.
struct DeviceChange {
  bool is_gap = false;  ///< Then it is named by its cause. Otherwise it is an operation.
  std::string name;
  double before_s = 0;
  double after_s = 0;
};

}  // namespace culprit::diagnosis
