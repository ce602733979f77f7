#include <fmt/format.h>
#include <unistd.h>

#include <charconv>

#include "base/error.hpp"
#include "cli/common.hpp"
#include "report/json.hpp"
#include "report/text.hpp"
#include "solver/solver.hpp"

namespace culprit::cli {

namespace {

/// Each pattern's first level is a goal whose subject is its name, after a '>' for each pattern around it.
std::vector<std::string> given_patterns(const diagnosis::Search& search) {
  std::vector<std::string> names;
  if (std::ranges::count(search.steps, "take-given-pattern", &diagnosis::Step::method) == 0) return names;
  for (const diagnosis::Step& step : search.steps) {
    if (step.goal == "infer" && step.subject.ends_with("/1"))
      names.push_back(step.subject.substr(names.size(), step.subject.size() - names.size() - 2));
  }
  names.emplace_back("none");
  return names;
}

/// The evidence is worked out again from the recording, and the search that led to it comes from the store.
diagnosis::Diagnosis recall(Target& target) {
  std::optional<store::StoredSearch> stored;
  std::vector<std::string> notes;
  if (!target.id.empty()) {
    store::Store store = open_existing_store(target.id);
    stored = store.search_of(target.id);
    if (stored && !stored->run.empty()) target = {store.get(stored->run).recording, stored->run};
    for (const store::Note& note : store.notes()) notes.push_back(note.text);
    if (const std::string note = store.get(target.id).note; !note.empty()) notes.push_back(note);
  }
  solver::Request request{.recording = target.recording, .more_traces = target.more, .wishes = {.runs_scripts = false}};
  const auto is_there = [](const std::string& file) { return access(file.c_str(), R_OK) == 0; };
  const bool has_rules = !stored || std::ranges::all_of(stored->knowledge, is_there);
  if (stored && has_rules) {
    const std::string& methodology = stored->search.methodology;
    // The others need more than one recording.
    if (methodology != "ptopp" && methodology != "chaosmon") request.wishes.methodology = methodology;
    request.wishes.patterns = given_patterns(stored->search);
    request.wishes.requirements = stored->search.requirements;
    request.wishes.knowledge.assign(stored->knowledge.begin(), stored->knowledge.end());
  }
  diagnosis::Diagnosis diagnosis = solver::diagnose(request);
  diagnosis.run.id = target.id;
  if (stored) diagnosis.search = stored->search;
  diagnosis.search.notes = notes;
  if (!has_rules)
    diagnosis.warnings.emplace_back(
        "A file that was given with --knowledge is gone, so its findings are missing here.");
  return diagnosis;
}

}  // namespace

int explain(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.words;
  const auto is_file = [](const std::string& word) {
    return std::filesystem::is_regular_file(std::filesystem::status(word));
  };
  const bool has_number = words.size() > 1 && !is_file(words.back());
  const std::vector<std::string> names(words.begin(), words.end() - (has_number ? 1 : 0));
  if ((names.size() > 1 && !std::ranges::all_of(names, is_file)) || !arguments.command.empty())
    throw Error("explain takes a run and a finding's number, as in 'culprit explain last 1'.");
  const Outputs outputs(arguments.json);
  Target target = find_recording(words.empty() ? std::vector<std::string>{"last"} : names);
  apply_memory_limit(arguments);
  diagnosis::Diagnosis diagnosis = recall(target);

  std::optional<std::size_t> finding;
  if (has_number) {
    std::size_t number = 0;
    const char* end = words.back().data() + words.back().size();
    if (std::from_chars(words.back().data(), end, number).ptr != end || number < 1 ||
        number > diagnosis.findings.size()) {
      throw Error(fmt::format("run {} has no finding '{}': it has {}. Leave the number out to see the whole run.",
                              words[0], words.back(), diagnosis.findings.size()));
    }
    finding = number;
  }
  const std::string text = report::evidence_report(diagnosis, finding, report::style_for(STDOUT_FILENO));
  if (finding) diagnosis.findings = {diagnosis.findings[*finding - 1]};
  outputs.print(text, report::to_json(diagnosis));
  return 0;
}

}  // namespace culprit::cli
