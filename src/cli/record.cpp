#include <fmt/format.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/common.hpp"
#include "live/mailbox.hpp"
#include "record/job.hpp"
#include "record/recorder.hpp"
#include "report/json.hpp"
#include "report/page.hpp"

namespace culprit::cli {

int record(const Arguments& arguments) {
  if (arguments.command.empty() || !arguments.words.empty()) {
    throw Error("record needs '--' and then a program, as in 'culprit record -- ./app'.");
  }
  const wire::Plan plan = plan_from(arguments);
  const Outputs outputs(arguments.json);
  const Target target = prepare_recording(arguments);
  record::Manifest manifest;
  try {
    live::Mailbox mailbox;
    manifest = record::record(arguments.command, plan, target.recording,
                              {.started = [&](pid_t id) { mailbox.open(target.recording, id); }});
  } catch (const Error&) {
    discard_recording(target);
    throw;
  }

  // One rank speaks for a job. The others' warnings are in their parts.
  const std::optional<int> rank = record::own_rank();
  if (rank > 0) return manifest.exit_status;
  const bool has_ended = manifest.ending != record::Ending::window_over;
  report::Recorded result{target.id,
                          rank ? Path(arguments.output) : target.recording,
                          to_seconds(std::max<Ns>(manifest.end_ns - manifest.begin_ns, 0)),
                          manifest.ending == record::Ending::exited && manifest.detail_until_ns == 0,
                          has_ended ? std::optional(manifest.exit_status) : std::nullopt,
                          manifest.event_bytes,
                          manifest.warnings};
  try {
    if (!target.id.empty())
      store::Store(store::Store::default_folder()).set_outcome(target.id, result.wall_s, result.exit_status);
  } catch (const Error& error) {
    result.warnings.push_back(fmt::format("The outcome was not stored: {}", error.what()));
  }

  report::Page page(report::style_for(STDERR_FILENO));
  for (const std::string& warning : result.warnings) page.paragraph("", warning, report::Ink::warning);
  page.line(
      fmt::format("Recorded {} in {} ({}).{}", format_seconds(result.wall_s), result.recording,
                  format_size(result.bytes) + (rank ? " for this rank" : ""),
                  has_ended ? "" : fmt::format(" The program is still running, as process {}.", manifest.process)));
  page.line("Diagnose it:  culprit diagnose " + (target.id.empty() ? shell_join({result.recording}) : target.id));
  write_all(STDERR_FILENO, page.text());
  outputs.write(report::to_json(result));
  return manifest.exit_status;
}

}  // namespace culprit::cli
