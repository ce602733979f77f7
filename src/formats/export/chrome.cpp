#include <cmath>

#include "base/progress.hpp"
#include "base/text.hpp"
#include "formats/export/output.hpp"
#include "formats/export/writers.hpp"

namespace culprit::formats::exports {
namespace {

using Kind = Moment::Kind;

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : printable(text)) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + '"';
}

std::string microseconds(Ns time) { return fmt::format("{}.{:03}", time / microsecond, time % microsecond); }

class ChromeWriter {
 public:
  ChromeWriter(const Subject& subject, const Path& path)
      : subject_(subject), trace_(subject.trace), story_(trace_, subject.waits), output_(path) {}

  void write() {
    output_.print(R"({{"displayTimeUnit":"ms","traceEvents":[)"
                  "\n"
                  R"({{"ph":"M","name":"{}","pid":0,"tid":0,"args":{{}}}})",
                  trace_.has_dependencies ? own_marker : "culprit");
    for (const trace::ProcessId id : trace_.processes.ids()) {
      const trace::Process& process = trace_.processes[id];
      name("process_name", id.index + 1, 0, process.rank >= 0 ? fmt::format("rank {}", process.rank) : process.name);
      if (process.rank >= 0) name(own_rank, id.index + 1, 0, std::to_string(process.rank));
    }
    for (const LocationId id : trace_.locations.ids()) {
      show_progress("writing the export", ratio(id.index, std::ssize(trace_.locations)));
      write_location(id);
    }
    write_findings();
    output_.print("\n]}}\n");
    output_.finish();
  }

 private:
  void name(std::string_view what, std::size_t pid, std::size_t tid, std::string_view text) {
    if (!text.empty())
      output_.print(
          ",\n"
          R"({{"ph":"M","name":"{}","pid":{},"tid":{},"args":{{"name":{}}}}})",
          what, pid, tid, quote(text));
  }

  void write_location(LocationId id) {
    const trace::Location& location = trace_.locations[id];
    const std::size_t pid = location.process.index + 1;
    // By convention, a main thread has the number of its process.
    const std::size_t tid = location.is_main ? pid : trace_.processes.size() + 1 + id.index;
    const std::string_view own = location.name;
    name("thread_name", pid, tid, own.substr(0, location.is_named ? own.rfind(" of ") : own.find(" of ")));
    place_ = fmt::format(R"("pid":{},"tid":{})", pid, tid);
    story_.tell(id, [&](const Moment& moment) { write_moment(moment); });
  }

  const std::string& label_of(std::uint64_t index) {
    while (labels_.size() <= index) {
      const Region& region = story_.regions[labels_.size()];
      labels_.push_back(fmt::format(R"("name":{},"cat":"{}")", quote(region.name),
                                    category_names[static_cast<std::size_t>(region.category)]));
      if (region.line > 0)
        labels_.back() += fmt::format(R"(,"args":{{"file":{},"line":{}}})", quote(region.file), region.line);
    }
    return labels_[index];
  }

  void write_moment(const Moment& moment) {
    output_.print(
        ",\n"
        R"({{{},"ts":{}.{:03},)",
        place_, moment.time / microsecond, moment.time % microsecond);
    const auto flow = [&](bool starts, std::string_view category, std::string_view name, std::uint64_t id) {
      output_.print(R"("ph":{},"cat":"{}","name":"{}","id":{}}})", starts ? R"("s")" : R"("f","bp":"e")", category,
                    name, id);
    };
    const auto instant = [&](std::string_view name) {
      output_.print(R"("ph":"i","s":"t","cat":"{}","name":"{}","id":{}}})", own_category, name, moment.id);
    };
    switch (moment.kind) {
      case Kind::enter: return output_.print(R"("ph":"B",{}}})", label_of(moment.id));
      case Kind::leave: return output_.print(R"("ph":"E"}})");
      case Kind::send:
      case Kind::receive: return flow(moment.kind == Kind::send, "message", "message", moment.id + 1);
      case Kind::acquire: return instant("acquire");
      case Kind::release: return instant("release");
      default:
        if (moment.id == 0) return instant(trace::name_of(moment.wait));
        flow(moment.kind == Kind::releases, own_category, trace::name_of(moment.wait), moment.id);
    }
  }

  /// As asynchronous slices, which get tracks of their own.
  void write_findings() {
    const std::vector<diagnosis::Finding>& findings = subject_.diagnosis.findings;
    const std::size_t pid = trace_.processes.size() + trace_.locations.size() + 1;
    if (!findings.empty()) name("process_name", pid, 0, "Culprit's findings");
    for (std::size_t i = 0; i < findings.size(); ++i) {
      const diagnosis::Finding& finding = findings[i];
      const auto time_of = [&](double seconds) {
        return microseconds(std::min<Ns>(std::llround(seconds * second), trace_.duration));
      };
      const std::string common =
          fmt::format(R"("cat":"finding","name":{},"pid":{},"tid":{},"id":{})",
                      quote(fmt::format("{}. {}: {}", i + 1, finding.kind, finding.cause.function)), pid, pid, i + 1);
      output_.print(
          ",\n"
          R"({{"ph":"b",{},"ts":{},"args":{{"kind":{},"summary":{},"advice":{},"gain_s":{},"function":{},"file":{},"line":{}}}}})",
          common, time_of(finding.from_s), quote(finding.kind), quote(finding.summary), quote(finding.advice),
          finding.gain_s, quote(finding.cause.function), quote(finding.cause.file), finding.cause.line);
      output_.print(
          ",\n"
          R"({{"ph":"e",{},"ts":{}}})",
          common, time_of(finding.to_s));
    }
  }

  const Subject& subject_;
  const trace::Trace& trace_;
  ExportTimeline story_;
  Output output_;
  std::string place_;
  std::vector<std::string> labels_;
};

}  // namespace

Path write_chrome(const Subject& subject, const Path& path) {
  ChromeWriter(subject, path).write();
  return path;
}

}  // namespace culprit::formats::exports
