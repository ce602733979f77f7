#pragma once

// From a diagnosis to what the user reads. The text reports start here, and are built on a Page (page.hpp). json.hpp
// writes the same data as JSON, and html.hpp puts it into the visual report. studies.hpp, live.hpp, search.hpp and
// pattern.hpp have the text for the other commands and methods.

#include <optional>

#include "report/page.hpp"

namespace culprit::report {

/// About one screen: the verdict, the findings or the critical path, who works and who waits, the cores' time, what
/// could not be seen, and the next commands. Models and the search are left to the evidence.
std::string text_report(const diagnosis::Diagnosis& diagnosis, Style style);

/// The evidence for one finding, numbered from 1, or for the whole run.
std::string evidence_report(const diagnosis::Diagnosis& diagnosis, std::optional<std::size_t> finding, Style style);

// The parts that other reports share.

/// The headline of a hung run, with who waits for whom. It writes nothing for any other run.
void write_hang(Page& page, const diagnosis::Diagnosis& diagnosis);
/// The losses that are no finding: the notable ones, or `all`.
void write_dismissed(Page& page, const diagnosis::Diagnosis& diagnosis, bool all = false);
/// Without those that `write_hang` gives.
void write_warnings(Page& page, const diagnosis::Diagnosis& diagnosis);

/// The verdict, the pattern and the user's hypotheses.
void write_opening(Page& page, const diagnosis::Diagnosis& diagnosis);
/// What could not be seen, what measuring cost, and the gate.
void write_caveats(Page& page, const diagnosis::Diagnosis& diagnosis);
void write_profile(Page& page, const diagnosis::Diagnosis& diagnosis, std::size_t most);
/// What the fix would save, and whether that was verified.
void write_gain(Page& page, const diagnosis::Diagnosis& diagnosis, std::size_t index);
/// With its cause, evidence and fix. `in_full` adds the functions that its time goes to.
void write_finding(Page& page, const diagnosis::Diagnosis& diagnosis, std::size_t index, bool in_full);

}  // namespace culprit::report
