#pragma once

// The verdict comes from the account of the cores' time. Each row of waste goes first to the findings, and then to the
// candidates that the rules have dismissed with a reason. The rules then judge what is left, in knowledge/account.clp.

#include "analysis/result.hpp"
#include "rules/engine.hpp"

namespace culprit::findings {

/// Once the diagnosis has its findings: adds a `loss` fact for each loss that is none of them.
void add_losses(rules::Engine& engine, const trace::Trace& trace, const analysis::Analysis& analysis,
                const diagnosis::Diagnosis& diagnosis);

/// Once the rules have run on those: fills in the dismissed losses, the warnings and the verdict.
void read_verdict(const rules::Engine& engine, const trace::Trace& trace, const analysis::Analysis& analysis,
                  diagnosis::Diagnosis& diagnosis);

/// The rules' `dismissed` facts, by candidate. The first for each counts.
std::map<std::size_t, rules::Fact> dismissals_of(const rules::Engine& engine, const analysis::Analysis& analysis);

}  // namespace culprit::findings
