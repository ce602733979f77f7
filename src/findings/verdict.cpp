#include "findings/verdict.hpp"

#include "base/statistics.hpp"
#include "findings/wording.hpp"

namespace culprit::findings {
namespace {

using diagnosis::Diagnosis;
using rules::Fact;

/// The waste that nothing has claimed yet, in seconds.
class Claims {
 public:
  Claims(const rules::Engine& engine, const analysis::Analysis& analysis) : reach_(engine.global("claim-reach")) {
    for (const analysis::Waste& row : analysis.waste) left[row.state] = to_seconds(row.time);
    for (const Fact& fact : engine.facts("claims")) states_[fact.text("shape")] = fact.list("states");
  }

  /// From the states that a fix of this shape is about. Returns how much it got.
  double claim_own(const std::string& shape, double gain) { return claim(value_at(states_, shape), gain * reach_); }
  /// From any that a fix can change.
  double claim_any(double seconds) { return claim(value_at(states_, "any"), seconds); }

  std::map<std::string, double> left;

 private:
  double claim(const std::vector<std::string>& states, double most) {
    double claimed = 0;
    for (const std::string& state : states) {
      const double part = std::clamp(most - claimed, 0.0, left[state]);
      left[state] -= part;
      claimed += part;
    }
    return claimed;
  }

  double reach_;
  std::map<std::string, std::vector<std::string>> states_;
};

void claim_for_findings(const analysis::Analysis& analysis, const Diagnosis& diagnosis, Claims& claims) {
  double claimed = 0;
  for (const diagnosis::Finding& finding : diagnosis.findings)
    claimed += claims.claim_own(analysis.candidates[finding.candidate].shape, finding.gain_s);
  // What the fixes save together has to come from somewhere.
  claims.claim_any(diagnosis.combined_gain_s.value_or(0) - claimed);
}

bool is_finding(const Diagnosis& diagnosis, std::size_t candidate) {
  return std::ranges::count(diagnosis.findings, static_cast<int>(candidate), &diagnosis::Finding::candidate) > 0;
}

trace::StackId place_of(const analysis::Analysis& analysis, const Fact& loss) {
  const auto candidate = static_cast<std::size_t>(std::max(loss.number("candidate"), 0.0));
  if (loss.number("candidate") >= 0 && candidate < analysis.candidates.size())
    return analysis.candidates[candidate].cause;
  const auto row = std::ranges::find(analysis.waste, loss.text("state"), &analysis::Waste::state);
  return row == analysis.waste.end() ? trace::StackId() : row->stack;
}

const char* verdict_of(const Diagnosis& diagnosis, bool is_too_short) {
  if (diagnosis.hang) return "hung";
  if (is_too_short) return "too_short";
  const auto is_unexplained = [](const diagnosis::Dismissal& one) { return one.is_notable && !one.is_explained; };
  if (std::ranges::any_of(diagnosis.dismissed, is_unexplained)) return "unexplained";
  if (!diagnosis.findings.empty()) return "losses";
  return diagnosis.conclusive ? "clear" : "unexplained";
}

}  // namespace

std::map<std::size_t, Fact> dismissals_of(const rules::Engine& engine, const analysis::Analysis& analysis) {
  std::map<std::size_t, Fact> dismissals;
  for (const Fact& fact : engine.facts("dismissed")) {
    const double id = fact.number("candidate");
    if (id >= 0 && id < static_cast<double>(analysis.candidates.size()))
      dismissals.try_emplace(static_cast<std::size_t>(id), fact);
  }
  return dismissals;
}

void add_losses(rules::Engine& engine, const trace::Trace& trace, const analysis::Analysis& analysis,
                const Diagnosis& diagnosis) {
  Claims claims(engine, analysis);
  claim_for_findings(analysis, diagnosis, claims);
  const std::map<std::size_t, Fact> dismissals = dismissals_of(engine, analysis);
  std::map<std::size_t, double> gains;
  for (const auto& [id, fact] : dismissals) {
    if (!is_finding(diagnosis, id)) gains[id] = to_seconds(analysis.candidates[id].prediction.gain);
  }
  for (const auto& [id, gain] : ranked(gains)) {
    const Fact& dismissal = dismissals.at(id);
    const double claimed = dismissal.number("claims") != 0 ? claims.claim_own(analysis.candidates[id].shape, gain) : 0;
    if (const double seconds = std::max(claimed, dismissal.number("seconds")); seconds > 0)
      engine.add("loss", {{{"candidate", static_cast<double>(id)}, {"seconds", seconds}}});
  }
  for (const analysis::Waste& row : analysis.waste) {
    engine.add("loss", {{{"state", row.state},
                         {"seconds", claims.left[row.state]},
                         {"whole", to_seconds(row.time)},
                         {"who", name_locations(trace, row.locations)},
                         {"how-many", static_cast<double>(row.locations.size())},
                         {"place", name_place(trace.code.describe(row.stack))},
                         {"call", name_call(trace.code, row.stack)}}});
  }
  engine.add("account", {{{"combined-gain", diagnosis.combined_gain_s.value_or(0)}}});
}

void read_verdict(const rules::Engine& engine, const trace::Trace& trace, const analysis::Analysis& analysis,
                  Diagnosis& diagnosis) {
  diagnosis.core_time = analysis.core_time;
  for (const Fact& fact : engine.facts("judged-loss")) {
    diagnosis.dismissed.push_back({.what = fact.text("what"),
                                   .reason = fact.text("reason"),
                                   .site = trace.code.describe(place_of(analysis, fact)),
                                   .seconds = fact.number("seconds"),
                                   .is_explained = fact.number("explained") != 0,
                                   .is_notable = fact.number("notable") != 0});
  }
  std::ranges::sort(diagnosis.dismissed, {},
                    [](const diagnosis::Dismissal& one) { return std::pair(-one.seconds, one.what); });
  std::vector<Fact> notes = engine.facts("note");
  std::ranges::sort(notes, {}, [](const Fact& note) { return std::pair(note.number("order"), note.text("text")); });
  for (const Fact& note : notes) {
    if (!note.text("text").empty()) diagnosis.warnings.push_back(note.text("text"));
    if (note.number("blinds") != 0) diagnosis.conclusive = false;
  }
  for (const Fact& verdict : engine.facts("verdict")) {
    diagnosis.conclusion = verdict.text("text");
    diagnosis.outlook = verdict.text("outlook");
  }
  diagnosis.verdict =
      verdict_of(diagnosis, !trace.is_imported && to_seconds(trace.wall) < engine.global("shortest-run"));
}

}  // namespace culprit::findings
