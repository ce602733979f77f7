#include <fmt/format.h>
#include <unistd.h>

#include <ctime>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/common.hpp"
#include "report/json.hpp"
#include "report/page.hpp"

namespace culprit::cli {
namespace {

using store::StoredRun;

std::string headline(const StoredRun& run) {
  if (!run.is_diagnosed) return "not diagnosed";
  if (run.findings.empty()) return "no finding";
  return fmt::format("{} {}", run.findings.front().kind,
                     format_share(run.findings.front().gain_s / run.wall_s.value_or(1)));
}

void write_list(report::Page& page, const std::vector<StoredRun>& runs) {
  if (runs.empty()) return page.line("No runs yet. Make one with 'culprit diagnose -- PROGRAM'.");
  constexpr std::string_view row = "{:>4}  {:<19}  {:>8}  {:<21}  {}";
  page.line(fmt::format(row, "RUN", "STARTED (UTC)", "TIME", "FIRST FINDING", "COMMAND"), report::Ink::strong);
  for (const StoredRun& run : runs) {
    page.line(fmt::format(row, run.id, run.started, run.wall_s ? format_seconds(*run.wall_s) : "-", headline(run),
                          shorten(run.command, 60) + (run.note.empty() ? "" : "  # " + run.note)));
  }
}

void write_run(report::Page& page, const StoredRun& run) {
  write_list(page, {run});
  page.blank();
  page.line("Recording:   " + run.recording.string());
  if (run.exit_status) page.line(fmt::format("Exit status: {}", *run.exit_status));
  int number = 0;
  for (const store::StoredFinding& finding : run.findings) {
    page.paragraph(
        fmt::format("{}. ", ++number),
        fmt::format("{} A fix in {} would save about {}.", finding.summary,
                    report::label({finding.function, finding.file, finding.line}), format_seconds(finding.gain_s)));
  }
}

bool passes(const StoredRun& run, const Arguments& arguments) {
  const auto mentions = [&](const store::StoredFinding& finding) {
    return contains(finding.function, arguments.matching);
  };
  return (arguments.kind.empty() ||
          std::ranges::count(run.findings, arguments.kind, &store::StoredFinding::kind) > 0) &&
         run.started >= arguments.since &&
         (contains(run.command, arguments.matching) || contains(run.note, arguments.matching) ||
          std::ranges::any_of(run.findings, mentions));
}

bool is_run(const std::string& word) {
  return word == "last" || word.find_first_not_of("0123456789") == std::string::npos;
}

}  // namespace

int runs(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.words;
  const std::string action = words.empty() ? "list" : words[0];
  const std::string id = words.size() > 1 ? words[1] : "last";
  if (action == "hypotheses" && words.size() == 1) return list_claims(arguments);
  if (action == "retry" && words.size() == 2) return retry_claim(arguments);
  const Outputs outputs(arguments.json);
  report::Page page(report::style_for(STDOUT_FILENO));
  std::vector<StoredRun> shown;
  std::vector<store::Note> notes;
  const bool is_filtered = !(arguments.kind + arguments.matching + arguments.since).empty();
  if (is_filtered && action != "list")
    throw Error("--kind, --matching and --since only filter the list. Name the runs instead.");
  if (std::tm day{}; !arguments.since.empty() &&
                     (arguments.since.size() != 10 || strptime(arguments.since.c_str(), "%Y-%m-%d", &day) == nullptr))
    throw Error(fmt::format("--since '{}' is not a day. Write it as 2026-01-31.", arguments.since));
  if (action == "list" && words.size() <= 1) {
    if (store::Store::exists(store::Store::default_folder())) {
      store::Store store = open_existing_store(id);
      shown = store.list();
      notes = store.notes();
    }
    std::erase_if(shown, [&](const StoredRun& run) { return !passes(run, arguments); });
    if (is_filtered && shown.empty()) {
      page.line("No run passes those filters.");
    } else {
      write_list(page, shown);
    }
    for (const store::Note& note : notes) page.line(fmt::format("note  {}  {}", note.written, note.text));
  } else if (action == "note" && words.size() >= 2 && !is_run(id)) {
    store::Store store(store::Store::default_folder());
    store.add_note(fmt::format("{}", fmt::join(words.begin() + 1, words.end(), " ")));
    notes = store.notes();
    page.line("Noted.");
  } else if ((action == "show" && words.size() <= 2) || (action == "note" && words.size() >= 3)) {
    store::Store store = open_existing_store(id);
    if (action == "note") store.set_note(id, fmt::format("{}", fmt::join(words.begin() + 2, words.end(), " ")));
    write_run(page, shown.emplace_back(store.get(id)));
  } else if (action == "remove" && words.size() >= 2) {
    store::Store store = open_existing_store(id);
    // All are looked up first, so that a mistyped id removes nothing.
    for (auto word = words.begin() + 1; word != words.end(); ++word) {
      if (StoredRun run = store.get(*word); std::ranges::count(shown, run.id, &StoredRun::id) == 0)
        shown.push_back(std::move(run));
    }
    for (const StoredRun& run : shown) {
      store.remove(run.id);
      page.line(fmt::format("Removed run {}.", run.id));
    }
  } else {
    throw Error(fmt::format(
        "'runs {}' is not understood. Use list, show RUN, note [RUN] TEXT, remove RUN, hypotheses or retry NUMBER.",
        shell_join(words)));
  }
  outputs.print(page.text(), report::to_json(shown, notes));
  return 0;
}

}  // namespace culprit::cli
