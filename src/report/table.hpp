#pragma once

// The tables of a diagnosis as text, with headings and a legend in the reader's words.

#include "report/page.hpp"

namespace culprit::report {

/// Who works and who waits, if the run has several ranks or processes.
void write_processes(Page& page, const diagnosis::Diagnosis& diagnosis);

/// The tables that options asked for: all but the search's own and that of `write_processes`.
void write_requested_tables(Page& page, const diagnosis::Diagnosis& diagnosis);

/// What the search confirmed. A pattern's inference tree is left to `write_patterns`.
void write_conclusions(Page& page, const diagnosis::Diagnosis& diagnosis);

}  // namespace culprit::report
