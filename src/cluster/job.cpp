#include "cluster/job.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cluster/module.h"
#include "cluster/site.hpp"

namespace culprit::cluster {
namespace {

/// In place of a parcel's size.
constexpr std::int64_t failure = -1;

/// By the variables that each one's launcher sets. Null outside a job.
const char* kind_of_mpi() {
  if (const char* chosen = std::getenv("CULPRIT_MPI")) return chosen;
  if (std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr) return "openmpi";
  if (std::getenv("PMI_RANK") != nullptr) return "mpich";
  return std::getenv("PMIX_RANK") != nullptr ? "openmpi" : nullptr;
}

/// Where the commands of the job's MPI are: beside the process that started us, or else first in PATH.
Path folder_of_commands() {
  std::error_code problem;
  std::vector folders{std::filesystem::read_symlink(fmt::format("/proc/{}/exe", getppid()), problem).parent_path()};
  // A shell may stand between, and its folder may hold the system's own MPI.
  const std::string parent = read_file(fmt::format("/proc/{}/comm", getppid())).value_or("");
  if (!starts_with_any(parent, {"mpi", "orte", "prte", "hydra"})) folders.clear();
  if (const char* path = std::getenv("PATH")) {
    for (const std::string_view folder : split(path, ':')) folders.emplace_back(folder);
  }
  const auto found = std::ranges::find_if(folders, [&](const Path& folder) {
    return std::filesystem::exists(folder / "mpicc", problem) || std::filesystem::exists(folder / "mpiexec", problem);
  });
  return found != folders.end() ? *found : Path();
}

/// The likeliest first: those built for the job's own MPI, the installed one, and those for others of its kind.
std::vector<Path> modules_for(std::string_view kind) {
  std::vector modules{library_folder() / fmt::format("libculprit-exchange-{}.so", kind)};
  const Path commands = folder_of_commands();
  for (const SiteBuild& build : site_builds()) {
    std::error_code problem;
    if (build.kind != kind || !std::filesystem::exists(build.folder / site_module, problem)) continue;
    const bool is_jobs = std::filesystem::equivalent(build.compiler.parent_path(), commands, problem);
    modules.insert(is_jobs ? modules.begin() : modules.end(), build.folder / site_module);
  }
  return modules;
}

const CulpritExchange& load(std::string_view kind) {
  std::string cause;
  for (const Path& path : modules_for(kind)) {
    if (const CulpritExchange* module = open_module(path)) return *module;
    if (const char* problem = dlerror(); cause.empty() && problem != nullptr) cause = problem;
  }
  throw Error(fmt::format(
      "--distributed cannot use {}: {}. Run 'culprit doctor --build-mpi mpicc' with the job's own mpicc, or "
      "set CULPRIT_MPI to openmpi or mpich.",
      kind, cause));
}

/// Under another MPI's launcher, each process would take itself for the whole job.
void check_size(int size) {
  const char* told = std::getenv("OMPI_COMM_WORLD_SIZE");
  if (told == nullptr) told = std::getenv("PMI_SIZE");
  if (size > 1 || told == nullptr || std::atoi(told) <= 1) return;
  throw Error(
      fmt::format("--distributed sees 1 of the job's {} ranks, so it has loaded another MPI than the launcher's. Run "
                  "'culprit doctor --build-mpi mpicc' with the job's own mpicc.",
                  told));
}

class JobExchange : public Exchange {
 public:
  JobExchange(const CulpritExchange& module, int rank, int size)
      : Exchange(rank, size), module_(module), out_(size), in_(size) {}

  std::vector<std::string> trade(std::vector<std::string> parcels) override {
    std::ranges::transform(parcels, out_.begin(), [](const std::string& parcel) { return std::ssize(parcel); });
    module_.swap_numbers(out_.data(), in_.data());
    if (std::ranges::count(in_, failure) > 0) throw Abandoned();
    std::vector<std::string> received(size());
    std::vector<CulpritParcel> from(size());
    std::vector<CulpritParcel> into(size());
    for (std::size_t peer = 0; peer < size(); ++peer) {
      if (peer == rank()) continue;
      received[peer].resize(in_[peer]);
      from[peer] = {parcels[peer].data(), parcels[peer].size()};
      into[peer] = {received[peer].data(), received[peer].size()};
    }
    module_.swap_parcels(from.data(), into.data());
    received[rank()] = std::move(parcels[rank()]);
    return received;
  }

  /// It meets the others' next trade. Returns whether this is the first rank to have failed.
  bool give_up() {
    std::ranges::fill(out_, failure);
    module_.swap_numbers(out_.data(), in_.data());
    return std::ranges::find(in_, failure) == in_.begin() + static_cast<std::ptrdiff_t>(rank());
  }

 private:
  const CulpritExchange& module_;
  std::vector<std::int64_t> out_, in_;
};

}  // namespace

const CulpritExchange* open_module(const Path& path) {
  // Open MPI's own plug-ins look for its symbols globally.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  return static_cast<const CulpritExchange*>(library == nullptr ? nullptr : dlsym(library, "culprit_exchange"));
}

void run_as_rank(const std::function<void(Exchange&)>& body) {
  const char* kind = kind_of_mpi();
  if (kind == nullptr) return run_partitions(1, body);
  const CulpritExchange& module = load(kind);
  int rank = 0;
  int size = 1;
  module.start(&rank, &size);
  JobExchange exchange(module, rank, size);
  std::exception_ptr problem;
  try {
    check_size(size);
    body(exchange);
    any(exchange, false);
  } catch (const Abandoned&) {
    problem = nullptr;
  } catch (...) {
    if (exchange.give_up()) problem = std::current_exception();
  }
  module.finish();
  if (problem) std::rethrow_exception(problem);
}

}  // namespace culprit::cluster
