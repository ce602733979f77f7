#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/private_files.hpp"
#include "cli/build_mpi.hpp"
#include "cli/common.hpp"
#include "cluster/site.hpp"
#include "findings/knowledge.hpp"
#include "formats/recording/reader.hpp"
#include "record/machine.hpp"
#include "record/recorder.hpp"
#include "report/json.hpp"
#include "report/page.hpp"
#include "store/folder.hpp"

namespace culprit::cli {
namespace {

using report::Check;

/// Records a real program, which is the only proof that preloading works here.
Check check_runtime() {
  try {
    const TemporaryFolder folder;
    record::record({"/bin/sh", "-c", ":"}, {.sampler = wire::Sampler::timer}, folder.path());
    if (formats::read_recording(folder.path()).trace.processes.begin()->sees_calls)
      return {"runtime", "ok", fmt::format("{} loads into programs and records.", record::runtime_library().string())};
    return {"runtime", "failed",
            "The runtime did not start in /bin/sh. Build Culprit on this system, and check the limits in 'ulimit -a'."};
  } catch (const Error& error) {
    return {"runtime", "failed", error.what()};
  }
}

Check check_rules() {
  try {
    const std::vector<Path> files = findings::knowledge_files();
    findings::settings_from(rules::Engine(files));
    return {"rules", "ok", fmt::format("{} files load from {}.", files.size(), files.front().parent_path().string())};
  } catch (const Error& error) {
    return {"rules", "failed", error.what()};
  }
}

Check check_sampler() {
  const std::string refusal = record::check_perf_events();
  if (refusal.empty()) return {"sampler", "ok", "Perf events are allowed. No hardware counters are needed."};
  return {"sampler", "limited",
          fmt::format("Perf events are refused ({}), so a timer samples instead: 4 times less often in short runs, and "
                      "not at all in "
                      "static programs. An administrator can set kernel.perf_event_paranoid to 2, or allow "
                      "perf_event_open in the container.",
                      refusal)};
}

Check check_mpi() {
  std::vector<std::string> found;
  for (const auto& [kind, name] : {std::pair("openmpi", "Open MPI"), std::pair("mpich", "MPICH and its relatives")}) {
    const Path shim = cluster::library_folder() / fmt::format("libculprit-mpi-{}.so", kind);
    if (access(shim.c_str(), R_OK) == 0) found.emplace_back(name);
  }
  const std::vector<cluster::SiteBuild> builds = cluster::site_builds();
  const bool is_enough = found.size() == 2 || !builds.empty();
  for (const cluster::SiteBuild& build : builds)
    found.push_back(fmt::format("the {} of {}", build.name, build.compiler.string()));
  if (found.empty()) {
    return {"mpi", "limited",
            "There is no shim for any MPI, so MPI calls are only sampled. Run 'culprit doctor --build-mpi mpicc'."};
  }
  return {"mpi", is_enough ? "ok" : "limited",
          fmt::format("Calls are recorded under {}. For another MPI, run 'culprit doctor --build-mpi mpicc'.",
                      fmt::join(found, ", and under "))};
}

Check check_openmp() {
  if (CULPRIT_HAS_OMPT != 0) return {"openmp", "ok", "GCC's libgomp and LLVM's libomp are recorded."};
  return {"openmp", "limited",
          "GCC's libgomp is recorded. For LLVM's libomp, install its header omp-tools.h and build Culprit again."};
}

Check check_scheduler() {
  if (read_file("/proc/self/schedstat"))
    return {"scheduler", "ok", "The kernel says how long each thread waits for a core."};
  return {"scheduler", "limited",
          "There is no /proc/self/schedstat, so waiting for a core is told from blocking less exactly."};
}

Check check_cores() {
  const auto cores = std::ssize(record::allowed_cores(0));
  const std::string usable =
      fmt::format("{} of this machine's {} cores can be used", cores, sysconf(_SC_NPROCESSORS_ONLN));
  if (const auto quota = record::quota_of(getpid()); quota && quota->cores < static_cast<double>(cores)) {
    return {"cores", "limited",
            fmt::format("{}, but a cgroup quota allows the time of {:g}. Gains are predicted for that.", usable,
                        quota->cores)};
  }
  if (cores == 1) return {"cores", "limited", usable + ". Nothing runs in parallel, so few fixes will gain anything."};
  return {"cores", "ok", usable + "."};
}

Check check_store() {
  const Path folder = std::filesystem::absolute(store::Store::default_folder());
  try {
    const Path existing = nearest_existing(folder);
    if (!could_write_in(folder)) {
      return {"store", "limited",
              fmt::format("Cannot write to {}, so no run is kept. Set CULPRIT_STORE, or record with -o.",
                          existing.string())};
    }
    if (const std::string obstacle = store::Store::obstacle(folder); !obstacle.empty())
      return {"store", "limited", "No run is kept: " + obstacle};
    const std::size_t runs = store::Store::exists(folder) ? store::Store(folder).list().size() : 0;
    return {"store", "ok",
            fmt::format("{} holds {} runs, with {} free.", folder.string(), runs,
                        format_size(std::filesystem::space(existing).available))};
  } catch (const Error& error) {
    return {"store", "failed", error.what()};
  }
}

Check check_locks() {
  const Path folder = nearest_existing(store::Store::default_folder());
  if (!could_write_in(folder))
    return {"locks", "limited", fmt::format("They were not tried, since {} is read-only.", folder.string())};
  if (store::has_locks(folder))
    return {"locks", "ok", fmt::format("Files in {} can be locked, as the store needs.", folder.string())};
  return {"locks", "limited",
          fmt::format("The file system of {} has no locks, so no run is kept in a store there. Set CULPRIT_STORE to a "
                      "folder on another, or record with -o. Lustre has them if it is mounted with 'flock'.",
                      folder.string())};
}

}  // namespace

int doctor(const Arguments& arguments) {
  if (!arguments.words.empty() || !arguments.command.empty())
    throw Error("doctor takes no arguments. Run 'culprit doctor'.");
  const Outputs outputs(arguments.json);
  const std::vector checks =
      !arguments.mpi_compiler.empty()
          ? build_mpi(arguments.mpi_compiler)
          : std::vector{check_runtime(),   check_rules(), check_sampler(), check_mpi(),  check_openmp(),
                        check_scheduler(), check_cores(), check_store(),   check_locks()};
  report::Page page(report::style_for(STDOUT_FILENO));
  for (const Check& check : checks) {
    page.paragraph(fmt::format("{:<8} {:<10} ", check.status, check.name), check.detail,
                   check.status == "ok" ? report::Ink::plain : report::Ink::warning);
  }
  outputs.print(page.text(), report::to_json(checks));
  return std::ranges::count(checks, "failed", &Check::status) > 0 ? 1 : 0;
}

}  // namespace culprit::cli
