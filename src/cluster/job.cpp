#include "cluster/job.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "cluster/module.hpp"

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

const Module& load(std::string_view kind) {
  const Path path = installation_prefix() / "lib/culprit" / fmt::format("libculprit-exchange-{}.so", kind);
  // Open MPI's own plug-ins look for its symbols globally.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  const void* module = library == nullptr ? nullptr : dlsym(library, module_symbol);
  if (module == nullptr) {
    throw Error(
        fmt::format("--distributed cannot use {}: {}. Build Culprit where that MPI is installed, or set CULPRIT_MPI to "
                    "openmpi or mpich.",
                    kind, dlerror()));
  }
  return *static_cast<const Module*>(module);
}

class JobExchange : public Exchange {
 public:
  JobExchange(const Module& module, int rank, int size)
      : Exchange(rank, size), module_(module), out_(size), in_(size) {}

  std::vector<std::string> trade(std::vector<std::string> parcels) override {
    std::ranges::transform(parcels, out_.begin(), [](const std::string& parcel) { return std::ssize(parcel); });
    module_.swap_numbers(out_.data(), in_.data());
    if (std::ranges::count(in_, failure) > 0) throw Abandoned();
    std::vector<std::string> received(size());
    for (std::size_t peer = 0; peer < size(); ++peer) received[peer].resize(peer == rank() ? 0 : in_[peer]);
    module_.swap_parcels(parcels.data(), received.data());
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
  const Module& module_;
  std::vector<std::int64_t> out_, in_;
};

}  // namespace

void run_as_rank(const std::function<void(Exchange&)>& body) {
  const char* kind = kind_of_mpi();
  if (kind == nullptr) return run_partitions(1, body);
  const Module& module = load(kind);
  int rank = 0;
  int size = 1;
  module.start(&rank, &size);
  JobExchange exchange(module, rank, size);
  std::exception_ptr problem;
  try {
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
