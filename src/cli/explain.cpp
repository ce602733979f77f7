#include <fmt/format.h>
#include <unistd.h>

#include <charconv>

#include "base/error.hpp"
#include "cli/common.hpp"
#include "report/json.hpp"
#include "report/text.hpp"
#include "solver/solver.hpp"

namespace culprit::cli {

int explain(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.words;
  const auto is_file = [](const std::string& word) {
    return std::filesystem::is_regular_file(std::filesystem::status(word));
  };
  const bool has_number = words.size() > 1 && !is_file(words.back());
  const std::vector<std::string> names(words.begin(), words.end() - (has_number ? 1 : 0));
  if ((names.size() > 1 && !std::ranges::all_of(names, is_file)) || !arguments.command.empty())
    throw Error("explain takes a run and a finding's number, as in 'culprit explain last 1'.");
  const JsonOutput json(arguments.json);
  const Target target = find_recording(words.empty() ? std::vector<std::string>{"last"} : names);
  apply_memory_limit(arguments);
  diagnosis::Diagnosis diagnosis = solver::diagnose({.recording = target.recording, .more_traces = target.more});
  diagnosis.run.id = target.id;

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
  json.print(text, report::to_json(diagnosis));
  return 0;
}

}  // namespace culprit::cli
