#pragma once

#include "report/page.hpp"

namespace culprit::report {

/// The commands that show the evidence, try the remedies and measure a fix, as far as each applies.
void write_next_steps(Page& page, const diagnosis::Diagnosis& diagnosis);

}  // namespace culprit::report
