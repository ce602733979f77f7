#pragma once

// From numbers to words. This folder hands the analysis to the rules in knowledge/ as facts, and reads their findings
// back (here), with the verdict (verdict.hpp) and any hang (hang.hpp). It decides nothing itself.

#include "analysis/result.hpp"
#include "formats/recording/reader.hpp"
#include "rules/engine.hpp"

namespace culprit::findings {

/// Gives the analysis to the rules as facts, and adds their findings, warnings and verdict to the diagnosis.
void classify(rules::Engine& engine, const formats::Recording& recording, const analysis::Analysis& analysis,
              diagnosis::Diagnosis& diagnosis);

}  // namespace culprit::findings
