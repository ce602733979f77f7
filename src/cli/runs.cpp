#include <fmt/format.h>
#include <unistd.h>

#include <ctime>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/common.hpp"
#include "report/json.hpp"
#include "report/page.hpp"
#include "solver/keeping/pending_run.hpp"

namespace culprit::cli {
namespace {

using store::StoredRun;

std::string headline(const StoredRun& run) {
  if (!run.is_diagnosed) return "not diagnosed";
  if (run.verdict == "hung") return "hung";
  if (run.findings.empty()) {
    return run.verdict == "unexplained" ? "unexplained" : run.verdict == "too_short" ? "too short" : "no finding";
  }
  return fmt::format("{} {}", run.findings.front().kind,
                     format_share(run.findings.front().gain_s / run.wall_s.value_or(1)));
}

std::uint64_t bytes_of(const std::vector<StoredRun>& runs) {
  std::uint64_t bytes = 0;
  for (const StoredRun& run : runs) bytes += run.bytes.value_or(0);
  return bytes;
}

void write_list(report::Page& page, const std::vector<StoredRun>& runs) {
  if (runs.empty()) return page.line("No runs yet. Make one with 'culprit diagnose -- PROGRAM'.");
  constexpr std::string_view row = "{:>4}  {:<19}  {:>8}  {:>8}  {:<21}  {}";
  page.line(fmt::format(row, "RUN", "STARTED (UTC)", "TIME", "SIZE", "RESULT", "COMMAND"), report::Ink::strong);
  for (const StoredRun& run : runs) {
    page.line(fmt::format(row, run.id, run.started, run.wall_s ? format_seconds(*run.wall_s) : "-",
                          run.bytes ? format_size(*run.bytes) : "-", headline(run),
                          shorten(run.command, 60) + (run.note.empty() ? "" : "  # " + run.note)));
  }
  if (runs.size() > 1) page.line(fmt::format("Together they take {} in the store.", format_size(bytes_of(runs))));
}

void remove_runs(report::Page& page, store::Store& store, const std::vector<StoredRun>& runs, bool is_dry) {
  for (const StoredRun& run : runs) {
    if (!is_dry) store.remove(run.id);
    page.line(fmt::format("{} run {}{}", is_dry ? "Would remove" : "Removed", run.id,
                          run.bytes ? fmt::format(" ({}).", format_size(*run.bytes))
                                    : fmt::format(". {} is outside the store, and stays.", run.recording.string())));
  }
  if (!is_dry && !runs.empty()) store.compact();
}

std::vector<StoredRun> prune(report::Page& page, const Arguments& arguments) {
  const Path folder = store::Store::default_folder();
  std::optional<store::Store> store;
  if (store::Store::exists(folder)) store.emplace(folder);
  const std::vector<StoredRun> all = store ? store->list() : std::vector<StoredRun>();
  std::vector<StoredRun> chosen = runs_to_prune(all, arguments);
  if (!store || chosen.empty()) {
    page.paragraph("",
                   "Nothing to prune. A run with a note always stays, and by default so do the latest 10 and those of "
                   "the last 30 days. Choose with --keep, --older-than or --max-size.");
    return chosen;
  }
  remove_runs(page, *store, chosen, arguments.is_dry);
  page.line(fmt::format("That {} {}, and leaves {} of {} runs.", arguments.is_dry ? "would free" : "freed",
                        format_size(bytes_of(chosen)), all.size() - chosen.size(), all.size()));
  return chosen;
}

/// Each option belongs to one subcommand, and would silently mean nothing to another.
void check_options_fit(const std::string& action, const Arguments& arguments) {
  if (!(arguments.kind + arguments.matching + arguments.since).empty() && action != "list")
    throw Error("--kind, --matching and --since only filter the list. Name the runs instead.");
  if ((!(arguments.older_than + arguments.max_size).empty() || arguments.kept_runs >= 0) && action != "prune")
    throw Error("--keep, --older-than and --max-size are for 'runs prune'. Leave them out.");
  if (arguments.is_dry && action != "prune" && action != "remove")
    throw Error("--dry-run is for 'runs prune' and 'runs remove'. Leave it out.");
  if (!arguments.knowledge.empty() && action != "retry") throw Error("--knowledge is for 'runs retry'. Leave it out.");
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
  check_options_fit(action, arguments);
  if (action == "hypotheses" && words.size() == 1) return list_claims(arguments);
  if (action == "retry" && words.size() == 2) return retry_claim(arguments);
  const Outputs outputs(arguments.json);
  report::Page page(report::style_for(STDOUT_FILENO));
  std::vector<StoredRun> shown;
  std::vector<store::Note> notes;
  const bool is_filtered = !(arguments.kind + arguments.matching + arguments.since).empty();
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
    for (const auto& [command, folder] : solver::runs_pending_for(store::Store::default_folder()))
      page.line(fmt::format("Not stored yet, in {}:  {}", folder.string(), shorten(command, 60)));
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
    remove_runs(page, store, shown, arguments.is_dry);
  } else if (action == "prune" && words.size() == 1) {
    shown = prune(page, arguments);
  } else {
    throw Error(fmt::format(
        "'runs {}' is not understood. Use list, show RUN, note [RUN] TEXT, remove RUN, prune, hypotheses or retry "
        "NUMBER.",
        shell_join(words)));
  }
  outputs.print(page.text(), report::to_json(shown, notes));
  return 0;
}

}  // namespace culprit::cli
