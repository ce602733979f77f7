#include "cli/common.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/private_files.hpp"
#include "base/progress.hpp"
#include "base/secrets.hpp"
#include "base/sort.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/overwrites.hpp"
#include "record/destination.hpp"
#include "record/job.hpp"
#include "wire/sealed.hpp"

namespace culprit::cli {
namespace {

constexpr std::uint64_t smallest_recording = 16U << 10U;
constexpr std::uint64_t smallest_memory = 16U << 20U;

wire::Sampler sampler_named(const std::string& name) {
  if (name == "auto") return wire::Sampler::automatic;
  if (name == "perf") return wire::Sampler::perf;
  if (name == "timer") return wire::Sampler::timer;
  throw Error(fmt::format("--sampler '{}' is not a sampler. Use auto, perf or timer.", name));
}

[[noreturn]] void cannot_write(const char* option, const std::string& path) {
  throw Error(fmt::format("{}: cannot write {}: {}. Choose another file.", option, path, system_cause()));
}

void check_writable(const char* option, const std::string& path) {
  if (path.empty() || path == "-") return;
  std::error_code problem;
  if (std::filesystem::is_directory(path, problem)) {
    errno = EISDIR;
    cannot_write(option, path);
  }
  const bool exists = access(path.c_str(), F_OK) == 0;
  if (access(exists ? path.c_str() : std::filesystem::absolute(path).parent_path().c_str(), W_OK) != 0)
    cannot_write(option, path);
}

void write_to(const char* option, const std::string& path, const std::string& text) {
  hide_progress();
  if (path.empty()) return;
  // Opened anew, a file that our own output is redirected to would lose what the program has written to it.
  const int stream = path == "-" ? STDOUT_FILENO : own_stream_at(path);
  // The program may have made the file meanwhile.
  if (stream < 0) check_replaceable(option, path);
  const Descriptor file(stream >= 0 ? dup(stream) : open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file || !write_all(file.get(), text)) cannot_write(option, path);
}

}  // namespace

wire::Plan plan_from(const Arguments& arguments) {
  wire::Plan plan;
  plan.sampler = sampler_named(arguments.sampler);
  if (!arguments.delay.empty()) plan.delay_ns = parse_duration(arguments.delay, "--delay");
  if (!arguments.duration.empty() && (plan.duration_ns = parse_duration(arguments.duration, "--for")) == 0) {
    throw Error(fmt::format("--for '{}' would record nothing. Give a longer time, such as 10s.", arguments.duration));
  }
  if (!arguments.max_size.empty() &&
      (plan.max_bytes = parse_size(arguments.max_size, "--max-size")) < smallest_recording) {
    throw Error(fmt::format("--max-size '{}' is too small for a recording. Give at least 16K.", arguments.max_size));
  }
  if (!arguments.max_overhead.empty() &&
      (plan.max_overhead = parse_share(arguments.max_overhead, "--max-overhead")) <= 0)
    throw Error("--max-overhead leaves no room to measure. Give more, such as 1%.");
  return plan;
}

Target prepare_recording(const Arguments& arguments) {
  const std::optional<int> rank = record::own_rank();
  const Path folder =
      rank ? Path(arguments.output) / fmt::format("{}{}", wire::part_prefix, *rank) : Path(arguments.output);
  if (!could_write_in(folder))
    throw Error(fmt::format("-o: cannot record into {}: {}. Choose another folder.", arguments.output, system_cause()));
  if (record::current_place_of(folder) != folder)
    throw Error(fmt::format("-o: another Culprit has a recording for {}. Choose another folder.", arguments.output));
  std::error_code problem;
  const bool is_taken = exists(std::filesystem::symlink_status(folder, problem));
  if ((is_taken && !std::filesystem::is_empty(folder, problem)) ||
      std::filesystem::exists(Path(arguments.output) / wire::manifest_file, problem)) {
    throw Error(fmt::format("-o: {} is not empty, and Culprit does not overwrite. Remove it, or choose another folder.",
                            arguments.output));
  }
  return {folder};
}

void refuse_inside_job(const Arguments& arguments) {
  throw Error(fmt::format(
      "this is one of many ranks. Start each as 'culprit record -o DIR -- {}', with a folder that all hosts share, and "
      "afterwards run 'culprit diagnose DIR'.",
      shell_join(masked(arguments.command))));
}

store::Store open_existing_store(const std::string& wanted) {
  const Path folder = store::Store::default_folder();
  if (!store::Store::exists(folder)) {
    throw Error(fmt::format(
        "there is no run '{}': {} holds no runs. Make one with 'culprit diagnose -- PROGRAM', or set CULPRIT_STORE.",
        wanted, folder.string()));
  }
  return store::Store(folder);
}

void apply_memory_limit(const Arguments& arguments, std::size_t sharers) {
  if (arguments.memory_limit.empty()) return limit_memory(std::max(default_memory_limit() / sharers, smallest_memory));
  const std::uint64_t limit = parse_size(arguments.memory_limit, "--memory-limit");
  if (limit < smallest_memory)
    throw Error(fmt::format("--memory-limit '{}' is less than Culprit itself needs. Give at least 16M.",
                            arguments.memory_limit));
  limit_memory(limit, true);
}

Target find_recording(const std::vector<std::string>& names) {
  if (names.size() > 1) {
    const auto is_missing = [](const std::string& name) { return access(name.c_str(), F_OK) != 0; };
    if (std::ranges::none_of(names, is_missing)) return {names.front(), "", {names.begin() + 1, names.end()}};
    throw Error(fmt::format(
        "'{}' is not one recording. Give a recording, or '--' and then a program, as in 'culprit diagnose -- ./app'.",
        shell_join(masked(names))));
  }
  const std::string& name = names.front();
  const Path path = record::current_place_of(name);
  std::error_code problem;
  const bool looks_like_id =
      name == "last" ||
      (!name.empty() && std::ranges::all_of(name, [](unsigned char c) { return std::isdigit(c) != 0; }));
  if (std::filesystem::is_directory(path, problem) &&
      (!looks_like_id || std::filesystem::exists(path / wire::manifest_file, problem)))
    return {path};
  if (looks_like_id) {
    const store::StoredRun run = open_existing_store(name).get(name);
    return {run.recording, run.id};
  }
  if (!std::filesystem::exists(path, problem)) {
    throw Error(fmt::format("there is no recording or run '{}'. To run a program, put '--' before it.", name));
  }
  const Path folder = std::filesystem::absolute(path).parent_path();
  const bool is_ours = path.filename() == wire::manifest_file || path.filename() == wire::events_file;
  return {is_ours && std::filesystem::exists(folder / wire::manifest_file, problem) ? folder : path};
}

solver::Request request_for(const Target& target) {
  return {.recording = target.recording, .more_traces = target.more, .run_id = target.id};
}

std::pair<std::string, std::vector<std::string>> read_parameter(const std::string& text) {
  const std::size_t equals = text.find('=');
  std::vector<std::string> values;
  for (const std::string_view value : split(std::string_view(text).substr(equals + 1), ',')) {
    if (equals == std::string::npos || equals == 0 || trim(value).empty())
      throw Error(fmt::format("--param '{}' needs a name and values, as in --param OMP_NUM_THREADS=1,2,4.", text));
    if (std::ranges::count(values, trim(value)) == 0) values.emplace_back(trim(value));
  }
  sort_by(values, [](const std::string& value) { return std::strtol(value.c_str(), nullptr, 10); });
  return {text.substr(0, equals), values};
}

void announce(const std::string& text) {
  hide_progress();
  write_all(STDERR_FILENO, printable(text) + "\n");
}

Outputs::Outputs(std::string path, std::string page_path) : path_(std::move(path)), page_path_(std::move(page_path)) {
  check_writable("--json", path_);
  check_writable("--html", page_path_);
  if (page_path_.empty()) return;
  if (page_path_ == path_)
    throw Error(fmt::format("--json and --html would both go to '{}'. Give each a file of its own.", path_));
  page_ = report::BlankPage::installed();
}

void Outputs::write(const std::string& json) const { write_to("--json", path_, json); }

void Outputs::write_page(const std::string& html) const {
  write_to("--html", page_path_, html);
  if (page_path_ != "-") announce(fmt::format("In a browser:      {}", shell_join({page_path_})));
}

void Outputs::print(const std::string& text, const std::string& json) const {
  hide_progress();
  if (!replaces_text() && !write_all(STDOUT_FILENO, text)) {
    throw Error(fmt::format("cannot write to standard output: {}. Send it elsewhere.", system_cause()));
  }
  write(json);
}

}  // namespace culprit::cli
