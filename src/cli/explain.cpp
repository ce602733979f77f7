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
  if (words.size() > 2 || !arguments.command.empty())
    throw Error("explain takes a run and a finding's number, as in 'culprit explain last 1'.");
  const JsonOutput json(arguments.json);
  const Target target = find_recording(words.empty() ? "last" : words[0]);
  diagnosis::Diagnosis diagnosis = solver::diagnose({.recording = target.recording});
  diagnosis.run.id = target.id;

  std::optional<std::size_t> finding;
  if (words.size() == 2) {
    std::size_t number = 0;
    const char* end = words[1].data() + words[1].size();
    if (std::from_chars(words[1].data(), end, number).ptr != end || number < 1 || number > diagnosis.findings.size()) {
      throw Error(fmt::format("run {} has no finding '{}': it has {}. Leave the number out to see the whole run.",
                              words[0], words[1], diagnosis.findings.size()));
    }
    finding = number;
  }
  const std::string text = report::evidence_report(diagnosis, finding, report::style_for(STDOUT_FILENO));
  if (finding) diagnosis.findings = {diagnosis.findings[*finding - 1]};
  json.print(text, report::to_json(diagnosis));
  return 0;
}

}  // namespace culprit::cli
