#pragma once

// Where sequences come from. Each function adds one run to the ensemble.

#include "analysis/result.hpp"
#include "base/files.hpp"
#include "models/behaviour/ensemble.hpp"

namespace culprit::models {

/// From a table with the columns time, state and perhaps location. False, with nothing added, if it has no such header.
bool read_state_table(const Path& path, Ensemble& ensemble, std::vector<std::string>& warnings);

enum class StateKind : std::uint8_t { activities, functions, sites, marks };
inline constexpr std::array state_kind_names{"activities", "functions", "sites", "marks"};

/// Marks if the program names its states, and else activities if it has any calls.
StateKind usual_states(const trace::Trace& trace);

using WaitLists = Table<trace::LocationId, Column<trace::StatedWait>>;

/// One sequence for each location that works. Without wait lists, a call is one activity from its beginning to its end.
void add_timelines(const trace::Trace& trace, const WaitLists& waits, StateKind kind, const std::string& run,
                   Ensemble& ensemble, bool keeps_onlookers = false);

/// Of the activities.
bool is_waiting(const std::string& state);

}  // namespace culprit::models
