#include "formats/open.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "formats/chrome/reader.hpp"
#include "formats/csv/reader.hpp"
#include "formats/events/assemble.hpp"
#include "formats/gpu/nsight.hpp"
#include "formats/otf2/reader.hpp"
#include "formats/paraver/reader.hpp"
#include "formats/recording/parts.hpp"
#include "formats/recording/reader.hpp"
#include "formats/text/input.hpp"
#include "formats/text/numbers.hpp"
#include "wire/sealed.hpp"

namespace culprit::formats {
namespace {

namespace fs = std::filesystem;
using Format = Source::Format;

/// Each has its own copy of the tables, and for a text format each passes over the whole file.
constexpr std::size_t most_readers = 32;
constexpr std::size_t most_paraver_readers = 4;

template <class Read>
auto naming(const Path& path, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error(fmt::format("cannot read {}: {}", path.string(), error.what()));
  }
}

/// Among other files, JSON counts only if it shows signs of being a trace.
std::optional<Format> format_of(const Path& path, bool is_among_others) {
  const text::Input input(path);
  std::string_view start = input.data();
  if (start.size() > 7 && start[0] == 3 && start.substr(2, 4) == "OTF2") return Format::otf2;
  // Among other files, a database counts only if it shows signs of being an export.
  if (start.starts_with("SQLite format 3"))
    return !is_among_others || path.extension() == ".sqlite" ? std::optional(Format::nsight) : std::nullopt;
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
  if (start.starts_with("#Paraver")) return Format::paraver;
  if (start.starts_with('[') || start.starts_with('{')) {
    const bool is_trace =
        !is_among_others || contains(start, "\"traceEvents\"") || (start[0] == '[' && contains(start, "\"ph\""));
    return is_trace ? std::optional(Format::chrome) : std::nullopt;
  }
  return csv::recognise(start) ? std::optional(Format::csv) : std::nullopt;
}

std::map<Format, std::vector<Path>> list_traces(const Path& folder) {
  std::map<Format, std::vector<Path>> found;
  std::error_code problem;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, problem)) {
    if (!entry.is_regular_file(problem) || entry.path().extension() == ".evt" ||
        entry.path().filename().string().starts_with('.'))
      continue;
    if (const auto format = naming(entry.path(), [&] { return format_of(entry.path(), true); }))
      found[*format].push_back(entry.path());
  }
  return found;
}

/// Nsight's own files are in a format that only it can read.
void refuse_nsight_report(const Path& path) {
  if (path.extension() != ".nsys-rep" && path.extension() != ".qdrep") return;
  const std::string exported = Path(path).replace_extension(".sqlite");
  throw Error(fmt::format("{} is a report that only Nsight Systems can read. Export it with: {}", path.string(),
                          shell_join({"nsys", "export", "--type", "sqlite", "--output", exported, path.string()})));
}

bool has_a_file_for_each_rank(Format format) { return format == Format::chrome || format == Format::nsight; }

Source recognise_folder(const Path& folder) {
  std::error_code problem;
  if (fs::exists(folder / wire::manifest_file, problem) || fs::exists(folder / wire::events_file, problem) ||
      !list_parts(folder).empty())
    return {Format::culprit, {folder}};
  // The folder of an archive's events has its anchor beside it.
  const Path anchor = fs::canonical(folder, problem).concat(".otf2");
  if (fs::is_regular_file(anchor, problem)) return {Format::otf2, {anchor}};
  std::map<Format, std::vector<Path>> found = list_traces(folder);
  if (found.empty()) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, problem)) refuse_nsight_report(entry.path());
    throw Error(
        fmt::format("{} is not a recording, and holds no OTF2, Chrome, Nsight, Paraver or CSV trace. Give the trace's "
                    "own file, or a "
                    "folder that 'culprit record' wrote.",
                    folder.string()));
  }
  auto& [format, paths] = *found.begin();
  std::ranges::sort(paths);
  if (!has_a_file_for_each_rank(format) && paths.size() > 1) {
    throw Error(fmt::format("{} holds several traces, such as {} and {}. Name the one to read.", folder.string(),
                            paths[0].filename().string(), paths[1].filename().string()));
  }
  return {format, paths};
}

Source recognise_one(const Path& path) {
  std::error_code problem;
  if (fs::is_directory(path, problem)) return recognise_folder(path);
  if (fs::exists(path, problem)) refuse_nsight_report(path);
  if (const auto format = naming(path, [&] { return format_of(path, false); })) return {*format, {path}};
  if (fs::file_size(path, problem) == 0)
    throw Error(fmt::format("{} is empty. Check that the tracer finished writing it.", path.string()));
  const std::string ending = path.extension();
  const char* hint = ending == ".pcf" || ending == ".row" ? "Give the .prv file beside it."
                     : ending == ".def" || ending == ".evt"
                         ? "Give the archive's .otf2 file."
                         : "Give one of those, or put '--' before a program to run it.";
  throw Error(
      fmt::format("{} is not a recording, nor an OTF2, Chrome JSON, Nsight SQLite, Paraver or Pipit CSV trace. {}",
                  path.string(), hint));
}

Recording import_trace(const Source& source, Exchange& exchange, bool lists_messages) {
  const Path& path = source.paths.front();
  return naming(source.paths.size() > 1 ? Path("the traces") : path, [&] {
    events::Shard shard = source.format == Format::otf2      ? otf2::read(path, exchange)
                          : source.format == Format::chrome  ? chrome::read(source.paths, exchange)
                          : source.format == Format::nsight  ? gpu::read_nsight(source.paths, exchange)
                          : source.format == Format::paraver ? paraver::read(path, exchange)
                                                             : csv::read(path, exchange);
    return events::assemble(std::move(shard), exchange, lists_messages);
  });
}

std::size_t useful_readers(const Source& source) {
  const std::size_t most = source.format == Format::otf2      ? most_readers
                           : source.format == Format::paraver ? most_paraver_readers
                                                              : source.paths.size();
  return std::min({most, most_readers, usable_cores()});
}

}  // namespace

Source recognise(const std::vector<Path>& paths) {
  Source all = recognise_one(paths.front());
  for (std::size_t i = 1; i < paths.size(); ++i) {
    const Source next = recognise_one(paths[i]);
    if (!has_a_file_for_each_rank(all.format) || next.format != all.format) {
      throw Error(
          fmt::format("{} and {} are not one trace: only Chrome JSON and Nsight exports come as a file for each rank. "
                      "Give one of them.",
                      paths.front().string(), paths[i].string()));
    }
    all.paths.insert(all.paths.end(), next.paths.begin(), next.paths.end());
  }
  // A shell sorts rank 10 before rank 2.
  std::ranges::sort(all.paths, [](const Path& a, const Path& b) { return text::sorts_before(a.string(), b.string()); });
  all.paths.erase(std::unique(all.paths.begin(), all.paths.end()), all.paths.end());
  return all;
}

Recording read_trace(const Source& source, std::size_t partitions, bool lists_messages) {
  if (source.format == Format::culprit) return read_recording(source.paths.front(), lists_messages);
  std::vector<Recording> parts(partitions > 0 ? partitions : useful_readers(source));
  run_partitions(parts.size(),
                 [&](Exchange& exchange) { parts[exchange.rank()] = import_trace(source, exchange, lists_messages); });
  trace::Trace& trace = parts.front().trace;
  for (const trace::LocationId id : trace.locations.ids()) {
    if (trace.holders[id] != 0) trace.timelines[id] = std::move(parts[trace.holders[id]].trace.timelines[id]);
  }
  for (std::size_t i = 1; i < parts.size(); ++i) {
    std::ranges::copy(parts[i].trace.message_list, std::back_inserter(trace.message_list));
    std::ranges::copy(parts[i].trace.traffic, std::back_inserter(trace.traffic));
  }
  trace.holders = {};
  return std::move(parts.front());
}

Recording read_trace(const Source& source, Exchange& exchange) {
  if (source.format != Format::culprit) return import_trace(source, exchange, false);
  // A recording's files are not by location, so each process reads all of it before it lets go of the others' share.
  Recording recording = read_recording(source.paths.front());
  for (const trace::LocationId id : recording.trace.locations.ids()) {
    if (exchange.rank() != 0 && id.index % exchange.size() != exchange.rank()) recording.trace.timelines[id] = {};
  }
  if (exchange.rank() != 0) recording.trace.traffic.clear();
  return recording;
}

}  // namespace culprit::formats
