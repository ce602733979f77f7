#pragma once

#include "diagnosis/behaviour.hpp"
#include "diagnosis/scaling.hpp"
#include "report/page.hpp"

namespace culprit::report {

std::string text_report(const diagnosis::Behaviour& behaviour, Style style);
std::string text_report(const diagnosis::Scaling& scaling, Style style);
std::string text_report(const diagnosis::Comparison& comparison, Style style);

}  // namespace culprit::report
