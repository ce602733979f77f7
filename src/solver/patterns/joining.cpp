#include "solver/patterns/joining.hpp"

#include <fmt/format.h>

#include "base/units.hpp"

namespace culprit::solver {
namespace {

constexpr std::array about_work{"slow_stage", "load_imbalance", "serial_section"};

/// The roles that most of the locations have.
void add_roles(Workspace& work, std::size_t candidate, const char* side,
               const std::vector<trace::LocationId>& locations) {
  for (std::size_t depth = 0; depth < work.diagnosis.patterns.size(); ++depth) {
    for (const auto& [role, members] : work.diagnosis.patterns[depth].roles) {
      const std::set<int> all(members.begin(), members.end());
      const auto count = std::ranges::count_if(
          locations, [&](trace::LocationId id) { return all.contains(static_cast<int>(id.index)); });
      if (is_most_of(count, std::ssize(locations)))
        work.engine.add("has-role", {{{"candidate", static_cast<double>(candidate)},
                                      {"side", side},
                                      {"depth", static_cast<double>(depth)},
                                      {"role", role}}});
    }
  }
}

/// The finding's gain stays that of its own remedy, so the pattern's remedy may claim it only if it gains about as
/// much. Otherwise the advice has its own, smaller figure.
void adopt_remedy(const std::string& remedy, double gain_s, diagnosis::Finding& finding) {
  const bool gains_as_much = gain_s >= finding.gain_low_s;
  finding.remedy = gains_as_much ? remedy : "Removing that loss entirely";
  if (!gains_as_much && gain_s > 0)
    finding.advice += fmt::format(" That change alone wins about {} of the gain.", format_seconds(gain_s));
}

}  // namespace

void offer_explanations(Workspace& work) {
  std::vector<analysis::Candidate>& candidates = work.main().analysis.candidates;
  for (double id = 0; const Leaf& leaf : work.patterns.leaves) {
    const diagnosis::Explanation& one = work.diagnosis.patterns[leaf.pattern].explanations[leaf.explanation];
    work.engine.add("explanation", {{{"id", id},
                                     {"candidate", static_cast<double>(candidates.size())},
                                     {"depth", static_cast<double>(leaf.pattern)},
                                     {"kind", one.kind},
                                     {"share", one.share},
                                     {"lost", one.lost_s},
                                     {"blames", leaf.branch.text("blames")},
                                     {"finding", leaf.branch.text("finding")},
                                     {"text", one.text},
                                     {"remedy", leaf.remedy},
                                     {"advice", one.advice}}});
    for (const std::string& kind : leaf.branch.list("joins"))
      work.engine.add("may-join", {{{"explanation", id}, {"kind", kind}}});
    candidates.push_back(leaf.candidate);
    ++id;
  }
  for (std::size_t id = 0; id < candidates.size(); ++id) {
    add_roles(work, id, "cause", candidates[id].locations);
    add_roles(work, id, "symptom", candidates[id].waiters);
  }
}

void join_explanations(Workspace& work) {
  std::vector<diagnosis::Finding>& findings = work.diagnosis.findings;
  std::set<std::pair<std::size_t, std::size_t>> joins;
  for (const rules::Fact& fact : work.engine.facts("explains")) {
    const auto finding = std::ranges::find(findings, fact.number("candidate"), &diagnosis::Finding::candidate);
    const auto leaf = static_cast<std::size_t>(std::max(fact.number("explanation"), 0.0));
    if (finding != findings.end() && leaf < work.patterns.leaves.size())
      joins.emplace(leaf, finding - findings.begin());
  }
  for (const auto& [id, index] : joins) {
    const Leaf& leaf = work.patterns.leaves[id];
    diagnosis::Finding* finding = &findings[index];
    diagnosis::Explanation& one = work.diagnosis.patterns[leaf.pattern].explanations[leaf.explanation];
    if (one.finding < 0) one.finding = static_cast<int>(index);
    const bool is_first = finding->explained_by.empty();
    finding->explained_by.push_back(one.kind);
    if (finding->summary == one.text || one.finding != static_cast<int>(index)) continue;
    if (!is_first || leaf.branch.number("leads") == 0 || one.advice.empty()) {
      if (is_first) finding->in_pattern = one.text;
      continue;
    }
    // Advice about a call still holds. That about sharing out work is now the pattern's to give.
    const bool is_about_work = std::ranges::count(about_work, finding->kind) > 0;
    const std::string general = std::exchange(finding->summary, one.text);
    if (!is_about_work) finding->explanation = fmt::format("{} {}", general, finding->explanation);
    finding->advice = is_about_work ? one.advice : fmt::format("{} Or else {}", one.advice, finding->advice);
    if (is_about_work) adopt_remedy(leaf.remedy, one.gain_s.value_or(0), *finding);
  }
  // A pattern that has no bearing on what was found would only mislead.
  const SearchOptions& search = work.request.search;
  if (!findings.empty() && joins.empty() && search.patterns.empty() && search.methodology != "hercule")
    work.diagnosis.patterns.clear();
}

}  // namespace culprit::solver
