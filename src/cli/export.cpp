#include <fmt/format.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/common.hpp"
#include "report/json.hpp"
#include "solver/solver.hpp"

namespace culprit::cli {
namespace {

struct Format {
  std::string_view name;
  Path (*write)(const formats::exports::Subject&, const Path&);
  std::string_view reader;
};

constexpr std::array all_formats{Format{"chrome", formats::exports::write_chrome, "Perfetto"},
                                 Format{"otf2", formats::exports::write_otf2, "Vampir"},
                                 Format{"folded", formats::exports::write_folded, "flamegraph.pl or speedscope"}};

}  // namespace

int export_trace(const Arguments& arguments) {
  const auto* format = std::ranges::find(all_formats, arguments.format, &Format::name);
  if (format == all_formats.end() && !arguments.format.empty())
    throw Error(fmt::format("--format '{}' is not a format. Use chrome, otf2 or folded.", arguments.format));
  if (format == all_formats.end() || arguments.output.empty() || arguments.words.empty() || !arguments.command.empty())
    throw Error(
        "export takes a format, an output and a trace, as in 'culprit export --format chrome -o run.json last'.");
  const Outputs outputs(arguments.json);
  if (arguments.output == "-" && outputs.replaces_text())
    throw Error("-o and --json cannot both be standard output. Give one of them a file.");
  apply_memory_limit(arguments);
  const Target target = find_recording(arguments.words);

  report::Exported exported{arguments.format};
  solver::Request request{.recording = target.recording, .more_traces = target.more};
  request.export_to = [&](const formats::exports::Subject& subject) {
    exported.path = format->write(subject, arguments.output);
    const diagnosis::Run& run = subject.diagnosis.run;
    if (subject.trace.is_imported || !subject.trace.complete) exported.warnings = subject.diagnosis.warnings;
    if (run.coverage < 1 && format->name != "folded")
      exported.warnings.push_back(
          fmt::format("The recording has {} of the run in detail, and so has the export.", format_share(run.coverage)));
  };
  solver::diagnose(request);
  for (const std::string& warning : exported.warnings) write_all(STDERR_FILENO, warning + "\n");
  outputs.print(arguments.output == "-"
                    ? ""
                    : fmt::format("Wrote {}. Open it with {}.\n", printable(exported.path), format->reader),
                report::to_json(exported));
  return 0;
}

}  // namespace culprit::cli
