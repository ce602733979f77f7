#pragma once

#include "report/page.hpp"

namespace culprit::report {

/// One sentence: which pattern the program has, and which its parts have.
void write_pattern_name(Page& page, const diagnosis::Diagnosis& diagnosis);

/// The cost formula with its values, and the lost time by cause.
void write_pattern_costs(Page& page, std::string_view indent, const diagnosis::Pattern& pattern);

/// For each pattern, those and the advice and the path through its inference tree.
void write_patterns(Page& page, const diagnosis::Diagnosis& diagnosis);

}  // namespace culprit::report
