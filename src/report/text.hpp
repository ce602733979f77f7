#pragma once

// From a diagnosis to what the user reads. The text reports start here, and are built on a Page (page.hpp). json.hpp
// writes the same data as JSON, and html.hpp puts it into the visual report. studies.hpp, live.hpp, search.hpp and
// pattern.hpp have the text for the other commands and methods.

#include <optional>

#include "report/page.hpp"

namespace culprit::report {

/// One screen: the verdict, the findings or the critical path, and what could not be seen.
std::string text_report(const diagnosis::Diagnosis& diagnosis, Style style);

/// The evidence for one finding, numbered from 1, or for the whole run.
std::string evidence_report(const diagnosis::Diagnosis& diagnosis, std::optional<std::size_t> finding, Style style);

// The parts that other reports share.

/// The headline of a hung run, with who waits for whom. It writes nothing for any other run.
void write_hang(Page& page, const diagnosis::Diagnosis& diagnosis);
/// Without those that `write_hang` gives.
/// The losses that are no finding: the notable ones, or `all`.
void write_dismissed(Page& page, const diagnosis::Diagnosis& diagnosis, bool all = false);
void write_warnings(Page& page, const diagnosis::Diagnosis& diagnosis);

/// The verdict, the pattern and the user's hypotheses.
void write_opening(Page& page, const diagnosis::Diagnosis& diagnosis);
/// What could not be seen, what measuring cost, and the gate.
void write_caveats(Page& page, const diagnosis::Diagnosis& diagnosis);
void write_profile(Page& page, const diagnosis::Diagnosis& diagnosis, std::size_t most);
/// What the fix would save, and whether that was verified.
void write_gain(Page& page, const diagnosis::Diagnosis& diagnosis, std::size_t index);
void write_finding(Page& page, const diagnosis::Diagnosis& diagnosis, std::size_t index, bool in_full);

}  // namespace culprit::report
