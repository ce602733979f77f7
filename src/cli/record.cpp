#include <fmt/format.h>
#include <unistd.h>

#include "base/command.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/common.hpp"
#include "live/mailbox.hpp"
#include "record/job.hpp"
#include "record/recorder.hpp"
#include "report/json.hpp"
#include "report/page.hpp"
#include "solver/keeping/pending_run.hpp"
#include "store/folder.hpp"

namespace culprit::cli {
namespace {

/// Keeping the run is all that `record` does, so the program should not start if that will fail.
void check_store_for_recording(const Path& store) {
  if (const std::string obstacle = store::Store::obstacle(store); !obstacle.empty())
    throw Error(obstacle + " Or record into a folder of your choice, with -o.");
  if (store::Store::exists(store)) std::ignore = store::Store(store);
}

/// The recording's folder, spelt as the user would.
Path name_for_user(const solver::PendingRun& run, const Path& output, const Path& store) {
  const Path name = output.empty() ? store / store::runs_folder / run.id() : output;
  return resolved(name) == resolved(run.folder()) ? name : run.folder();
}

}  // namespace

int record(const Arguments& arguments) {
  if (arguments.command.empty() || !arguments.words.empty()) {
    throw Error("record needs '--' and then a program, as in 'culprit record -- ./app'.");
  }
  const wire::Plan plan = plan_from(arguments);
  const Outputs outputs(arguments.json);
  const std::optional<int> rank = record::own_rank();
  if (rank && arguments.output.empty()) refuse_inside_job(arguments);
  const Path output = arguments.output.empty() ? Path() : prepare_recording(arguments).recording;
  const Path store = output.empty() ? store::Store::default_folder() : Path();
  if (!store.empty()) check_store_for_recording(store);
  solver::PendingRun run(arguments.command, output, store);
  record::Manifest manifest;
  try {
    live::Mailbox mailbox;
    manifest = record::record(arguments.command, plan, run.folder(),
                              {.started = [&](pid_t id) { mailbox.open(run.folder(), id); }});
  } catch (const Error&) {
    run.discard();
    throw;
  }
  bool is_delivered = true;
  try {
    run.deliver();
  } catch (const Error& error) {
    is_delivered = false;
    manifest.warnings.push_back({"misplaced", fmt::format("The recording is not in its place: {}", error.what())});
  }

  // One rank speaks for a job. The others' warnings are in their parts.
  if (rank > 0) return manifest.exit_status;
  const bool has_ended = manifest.ending != record::Ending::window_over;
  report::Recorded result{run.id(),
                          rank ? Path(arguments.output) : name_for_user(run, output, store),
                          to_seconds(std::max<Ns>(manifest.end_ns - manifest.begin_ns, 0)),
                          manifest.ending == record::Ending::exited && manifest.detail_until_ns == 0,
                          has_ended ? std::optional(manifest.exit_status) : std::nullopt,
                          manifest.event_bytes};
  for (const diagnosis::Warning& warning : manifest.warnings) result.warnings.push_back(warning.text);

  report::Page page(report::style_for(STDERR_FILENO));
  for (const std::string& warning : result.warnings) page.paragraph("", warning, report::Ink::warning);
  page.line(
      fmt::format("Recorded {} in {} ({}).{}", format_seconds(result.wall_s), result.recording,
                  format_size(result.bytes) + (rank ? " for this rank" : ""),
                  has_ended ? "" : fmt::format(" The program is still running, as process {}.", manifest.process)));
  if (is_delivered)
    page.line("Diagnose it:  culprit diagnose " + (run.id().empty() ? shell_join({result.recording}) : run.id()));
  write_all(STDERR_FILENO, page.text());
  outputs.write(report::to_json(result));
  return manifest.exit_status;
}

}  // namespace culprit::cli
