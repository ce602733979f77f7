#pragma once

#include <optional>

#include "analysis/result.hpp"

namespace culprit::findings {

/// The table "processes": which ranks or processes work, which wait, and which are waited for. It has a few rows
/// however many there are. There is none unless two are active, which a shell that only waits is not.
std::optional<diagnosis::Table> tabulate_processes(const trace::Trace& trace, const analysis::Analysis& analysis);

}  // namespace culprit::findings
