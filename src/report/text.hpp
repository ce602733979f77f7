#pragma once

#include <optional>

#include "report/page.hpp"

namespace culprit::report {

/// One screen: the verdict, the findings or the critical path, and what could not be seen.
std::string text_report(const diagnosis::Diagnosis& diagnosis, Style style);

/// The evidence for one finding, numbered from 1, or for the whole run.
std::string evidence_report(const diagnosis::Diagnosis& diagnosis, std::optional<std::size_t> finding, Style style);

/// A finding in full, as both reports begin it.
void write_profile(Page& page, const diagnosis::Diagnosis& diagnosis, std::size_t most);
void write_finding(Page& page, const diagnosis::Diagnosis& diagnosis, std::size_t index, bool in_full);

}  // namespace culprit::report
