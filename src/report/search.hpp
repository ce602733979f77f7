#pragma once

#include "report/page.hpp"

namespace culprit::report {

/// Its experiments, its goal tree and its hypotheses, each with a legend.
void write_search(Page& page, const diagnosis::Search& search);

/// For --plan.
std::string plan_report(const diagnosis::Search& search, Style style);

}  // namespace culprit::report
