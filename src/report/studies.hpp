#pragma once

#include "diagnosis/behaviour.hpp"
#include "diagnosis/scaling.hpp"
#include "report/page.hpp"

namespace culprit::report {

std::string text_report(const diagnosis::Behaviour& behaviour, Style style);
std::string text_report(const diagnosis::Scaling& scaling, Style style);
std::string text_report(const diagnosis::Comparison& comparison, Style style);

// The sentences that the visual report shares.

void write_opening(Page& page, const diagnosis::Behaviour& behaviour);
void write_fit(Page& page, const diagnosis::Behaviour& behaviour);
void write_opening(Page& page, const diagnosis::Scaling& scaling);
void write_takeovers(Page& page, const diagnosis::Scaling& scaling);
void write_opening(Page& page, const diagnosis::Comparison& comparison);
void write_caveats(Page& page, const diagnosis::Comparison& comparison);

}  // namespace culprit::report
