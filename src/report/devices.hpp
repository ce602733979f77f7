#pragma once

#include "report/page.hpp"

namespace culprit::report {

// Each writes nothing where there are no devices.

/// What a finding's fix makes of a step.
void write_step_gain(Page& page, std::string_view lead, const diagnosis::Finding& finding);
void write_devices(Page& page, const diagnosis::Diagnosis& diagnosis);
void write_device_changes(Page& page, const diagnosis::Comparison& result);

}  // namespace culprit::report
