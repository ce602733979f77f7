// One line for each stack, outermost frame first, with its time in microseconds.

#include "formats/export/output.hpp"
#include "formats/export/writers.hpp"

namespace culprit::formats::exports {

Path write_folded(const Subject& subject, const Path& path) {
  const trace::Trace& trace = subject.trace;
  std::map<trace::StackId, Ns> times;
  for (const LocationId id : trace.locations.ids()) {
    if (!trace.is_instrumented && !trace.locations[id].is_profile_only) continue;
    for_each_stretch(trace, id, [&](Ns begin, Ns end, trace::StackId stack, const trace::Call* call) {
      const bool is_between_slices = stack == trace.outside && (call != nullptr || trace.locations[id].is_profile_only);
      if (!is_between_slices) times[stack] += end - begin;
    });
  }
  for (const trace::Total& total : subject.totals) {
    if (!trace.is_instrumented) times[total.stack] += total.time;
  }
  std::map<std::string, Ns> lines;
  for (const auto& [stack, time] : times) {
    std::string line;
    for (trace::StackId at = stack; at && (at != trace.outside || at == stack); at = trace.code.caller(at)) {
      std::string name = trace.code.name_of(at);
      std::ranges::replace(name, ';', ':');
      line.insert(0, line.empty() ? name : name + ";");
    }
    lines[line.empty() ? "(unknown)" : line] += time;
  }
  Output output(path);
  for (const auto& [line, time] : lines) {
    if (time * 2 >= microsecond) output.print("{} {}\n", line, (time + microsecond / 2) / microsecond);
  }
  output.finish();
  return path;
}

}  // namespace culprit::formats::exports
