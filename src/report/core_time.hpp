#pragma once

// The account of the cores' time, which adds up to their number times the run's length.

#include "report/page.hpp"

namespace culprit::report {

/// One sentence, whose whole percentages add up to 100.
void write_core_shares(Page& page, const diagnosis::Diagnosis& diagnosis);

/// Every use, with its time and what it means.
void write_core_time(Page& page, const diagnosis::Diagnosis& diagnosis);

}  // namespace culprit::report
