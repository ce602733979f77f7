#pragma once

#include "diagnosis/diagnosis.hpp"

namespace culprit::studies {

/// The operations and the gaps whose time has changed notably: for each step if both traces have steps, and as the mean
/// of the devices.
std::vector<diagnosis::DeviceChange> compare_devices(const diagnosis::Diagnosis& before,
                                                     const diagnosis::Diagnosis& after, double least_share);

}  // namespace culprit::studies
