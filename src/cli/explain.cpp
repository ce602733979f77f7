#include <fmt/format.h>
#include <unistd.h>

#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"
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

/// What the store says of a run.
struct Memory {
  std::optional<store::StoredSearch> search;
  std::vector<store::StoredFinding> findings;
  std::vector<std::string> notes;
};

/// An experiment of a search stands for that search's main run.
Memory remember(Target& target) {
  Memory memory;
  if (target.id.empty()) return memory;
  store::Store store = open_existing_store(target.id);
  memory.search = store.search_of(target.id);
  const store::StoredRun run = store.get(memory.search && !memory.search->run.empty() ? memory.search->run : target.id);
  target = {run.recording, run.id};
  memory.findings = run.findings;
  for (const store::Note& note : store.notes()) memory.notes.push_back(note.text);
  if (!run.note.empty()) memory.notes.push_back(run.note);
  return memory;
}

/// The evidence is worked out again from the recording, and the search that led to it comes from the store.
diagnosis::Diagnosis recall(const Target& target, const Memory& memory, const Arguments& arguments) {
  // A store can come with a folder from anyone, so the rules that it names are never loaded.
  const solver::Request plain{
      .recording = target.recording,
      .more_traces = target.more,
      .search = {.knowledge = {arguments.knowledge.begin(), arguments.knowledge.end()}, .runs_scripts = false}};
  solver::Request request = plain;
  if (memory.search) {
    const diagnosis::Search& search = memory.search->search;
    // The others need more than one recording.
    if (search.methodology != "ptopp" && search.methodology != "chaosmon")
      request.search.methodology = search.methodology;
    request.search.patterns = given_patterns(search);
    request.search.requirements = search.requirements;
  }
  diagnosis::Diagnosis diagnosis;
  try {
    diagnosis = solver::diagnose(request);
  } catch (const Error&) {
    // The methodology, a pattern or a requirement may be one that the missing rules define.
    if (!memory.search || memory.search->knowledge.empty()) throw;
    diagnosis = solver::diagnose(plain);
  }
  diagnosis.run.id = target.id;
  if (memory.search) diagnosis.search = memory.search->search;
  diagnosis.search.notes = memory.notes;
  return diagnosis;
}

/// The command that has the rules with which the run was diagnosed. Empty if there were none, or some were given.
std::string command_with_rules(const Target& target, const Memory& memory, const Arguments& arguments) {
  if (!memory.search || memory.search->knowledge.empty() || !arguments.knowledge.empty()) return "";
  std::vector<std::string> words{"culprit", "explain"};
  for (const std::string& file : memory.search->knowledge) words.insert(words.end(), {"--knowledge", file});
  words.push_back(target.id);
  return printable(shell_join(words));
}

/// Counted from 1, or 0 if the diagnosis has no such finding.
std::size_t number_in(const diagnosis::Diagnosis& diagnosis, const store::StoredFinding& stored) {
  const auto found = std::ranges::find_if(diagnosis.findings, [&](const diagnosis::Finding& finding) {
    return finding.kind == stored.kind && finding.cause.function == stored.function &&
           finding.cause.line == stored.line;
  });
  return found == diagnosis.findings.end() ? 0 : found - diagnosis.findings.begin() + 1;
}

void warn_of_rules(const Memory& memory, const std::string& command, diagnosis::Diagnosis& diagnosis) {
  std::string missing;
  for (std::size_t i = 0; i < memory.findings.size(); ++i) {
    const store::StoredFinding& finding = memory.findings[i];
    if (number_in(diagnosis, finding) == 0)
      missing += fmt::format(" Its finding {} ({}) is missing here: {}", i + 1, finding.kind, finding.summary);
  }
  diagnosis.warnings.push_back(fmt::format(
      "This run was diagnosed with added rules, and those run only when you name them.{} If you trust them, run: {}",
      printable(missing), command));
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
  const Memory memory = remember(target);
  diagnosis::Diagnosis diagnosis = recall(target, memory, arguments);
  const std::string with_rules = command_with_rules(target, memory, arguments);
  if (!with_rules.empty()) warn_of_rules(memory, with_rules, diagnosis);

  std::optional<std::size_t> finding;
  if (has_number) {
    std::size_t number = 0;
    const char* end = words.back().data() + words.back().size();
    // The number is that of the first report, which had the findings of the added rules too.
    const std::size_t count = with_rules.empty() ? diagnosis.findings.size() : memory.findings.size();
    if (std::from_chars(words.back().data(), end, number).ptr != end || number < 1 || number > count) {
      throw Error(fmt::format("run {} has no finding '{}': it has {}. Leave the number out to see the whole run.",
                              words[0], words.back(), count));
    }
    const std::size_t here = with_rules.empty() ? number : number_in(diagnosis, memory.findings[number - 1]);
    if (here > 0) finding = here;
  }
  const std::string text = report::evidence_report(diagnosis, finding, report::style_for(STDOUT_FILENO));
  if (finding) diagnosis.findings = {diagnosis.findings[*finding - 1]};
  outputs.print(text, report::to_json(diagnosis));
  return 0;
}

}  // namespace culprit::cli
