#pragma once

#include "report/page.hpp"

namespace culprit::report {

/// One sentence: which pattern the program has, and which its parts have.
void write_pattern_name(Page& page, const diagnosis::Diagnosis& diagnosis);

/// For each pattern: its cost formula with the run's values, the lost time by cause with advice, and the path through
/// its inference tree.
void write_patterns(Page& page, const diagnosis::Diagnosis& diagnosis);

}  // namespace culprit::report
