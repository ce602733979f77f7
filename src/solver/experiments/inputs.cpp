#include "solver/experiments/inputs.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/secrets.hpp"
#include "base/text.hpp"
#include "record/machine.hpp"

namespace culprit::solver {
namespace {

constexpr const char* standard_input = "/dev/stdin";

}  // namespace

bool fill_parameter(std::vector<std::string>& command, const std::string& name, const std::string& value) {
  const std::string mark = "{" + name + "}";
  bool is_there = false;
  for (std::string& word : command) {
    for (std::size_t at = 0; (at = word.find(mark, at)) != std::string::npos; at += value.size(), is_there = true)
      word.replace(at, mark.size(), value);
  }
  return is_there;
}

std::string fingerprint_of(const Experiment& experiment) {
  std::vector<std::string> words = experiment.command;
  for (const auto& [name, value] : experiment.variables) words.push_back(fmt::format("{}={}", name, value));
  // Guesses could be tested against a hash of the secret, and without it two different runs would look alike.
  if (masked(words) != words) return "";
  std::vector<std::string_view> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    // These differ from one shell to the next.
    if (!starts_with_any(*entry, {"_=", "SHLVL=", "PWD=", "OLDPWD=", "SSH_", "TERM", "TMUX", "WINDOWID=", "XDG_SESSION",
                                  "COLUMNS=", "LINES="}))
      variables.emplace_back(*entry);
  }
  std::ranges::sort(variables);
  const wire::Plan& plan = experiment.plan;
  std::string all =
      fmt::format("{}\n{}\n{}\n{} {}\n{} {} {} {} {} {} {} {} {} {} {}", shell_join(experiment.command),
                  std::filesystem::current_path().string(), fmt::join(variables, "\n"), record::host_name(),
                  record::allowed_cores(0).size(), plan.families, plan.delay_ns, plan.duration_ns, plan.max_bytes,
                  static_cast<int>(plan.sampler), plan.fast_hz, plan.slow_hz, plan.burst_calls, plan.calls_per_s,
                  plan.fold_ns, stamp_of(standard_input));
  for (const auto& [name, value] : experiment.variables) all += fmt::format(" {}={}", name, value);
  if (plan.max_overhead != wire::Plan().max_overhead) all += fmt::format(" within {}", plan.max_overhead);
  if (plan.only_thread != 0) all += fmt::format(" only {}", plan.only_thread);
  for (const wire::CodeRange& site : plan.sites) all += fmt::format(" {}", site.begin);
  return fmt::format("{:016x}", std::hash<std::string>()(all));
}

std::string stamp_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  return fmt::format("{} {} {}.{:09}", status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

void stamp_arguments(const Experiment& experiment, std::map<std::string, std::string>& stamps) {
  for (const std::string& word : experiment.command) {
    for (const Path& path : {Path(word), Path(word.substr(word.find('=') + 1)), record::find_program(word)}) {
      if (std::string stamp = stamp_of(path); !stamp.empty())
        stamps[std::filesystem::absolute(path)] = std::move(stamp);
    }
  }
}

store::Provenance provenance_of(const Experiment& experiment, std::map<std::string, std::string> stamps,
                                std::filesystem::file_time_type started) {
  std::erase_if(stamps, [](const auto& entry) { return stamp_of(entry.first) != entry.second; });
  std::vector<std::string> used = experiment.recording.modules;
  for (const trace::Object& object : experiment.recording.trace.objects) {
    if (object.kind == trace::ObjectKind::file && object.is_named) used.push_back(object.name);
  }
  for (const std::string& path : used) {
    std::error_code problem;
    if (!starts_with_any(path, {"/proc/", "/sys/", "/dev/"}) && !stamp_of(path).empty() &&
        std::filesystem::last_write_time(path, problem) < started)
      stamps[path] = stamp_of(path);
  }
  const record::Manifest& manifest = experiment.recording.manifest;
  const Path executable = record::find_program(experiment.command.front());
  return {.program = masked(experiment.command).front(),
          .folder = std::filesystem::current_path(),
          .executable = executable,
          .identity = stamp_of(executable),
          .host = manifest.host,
          .cores = manifest.machine_cores,
          .capabilities = record::check_perf_events().empty() ? "calls timer perf" : "calls timer",
          .inputs = std::move(stamps)};
}

}  // namespace culprit::solver
