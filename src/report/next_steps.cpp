#include "report/next_steps.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "base/secrets.hpp"
#include "base/text.hpp"

namespace culprit::report {
namespace {

/// A longer one would fill the screen, and is in the user's history.
constexpr std::size_t longest_repeated_command = 120;

/// As one word for a shell. Double quotes are easier to read around single ones, where they are safe.
std::string as_one_word(const std::string& command) {
  const bool takes_double_quotes = contains(command, "'") && command.find_first_of("\"$`\\!") == std::string::npos;
  return takes_double_quotes ? fmt::format("\"{}\"", command) : shell_join({command});
}

}  // namespace

void write_next_steps(Page& page, const diagnosis::Diagnosis& diagnosis) {
  const diagnosis::Run& run = diagnosis.run;
  const bool has_losses = !diagnosis.findings.empty() && !diagnosis.hang;
  // Where nothing could be kept, the recording is gone by now.
  std::error_code problem;
  if (!run.id.empty() || (!run.paths.empty() && std::filesystem::exists(run.paths.front(), problem)))
    page.line(fmt::format("See the evidence:  culprit explain {}{}", run.id.empty() ? shell_join(run.paths) : run.id,
                          has_losses ? " 1" : ""));
  if (!has_losses || run.command.empty()) return;
  std::string command = shell_join(run.command);
  if (is_masked(run.command) || command.size() > longest_repeated_command) command = "<command>";
  const bool has_tried = std::ranges::count(diagnosis.tables, "tried", &diagnosis::Table::name) > 0;
  if (!has_tried && std::ranges::any_of(diagnosis.findings, &diagnosis::Finding::has_remedy))
    page.line(fmt::format("Let Culprit try:   culprit diagnose --try -- {}", command));
  page.line(
      fmt::format("After your fix:    culprit compare --before {} --after '<fixed command>'", as_one_word(command)));
}

}  // namespace culprit::report
