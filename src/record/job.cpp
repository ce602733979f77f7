#include "record/job.hpp"

#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>

#include "base/text.hpp"

namespace culprit::record {
namespace {

std::optional<int> own_number(const char* variable) {
  const char* text = std::getenv(variable);
  int number = 0;
  if (text == nullptr || std::from_chars(text, text + std::strlen(text), number).ec != std::errc() || number < 0)
    return std::nullopt;
  return number;
}

}  // namespace

PlaceInJob place_in_job(const std::function<std::optional<int>(const char*)>& number_in) {
  // The innermost launcher comes first. A Slurm batch script has a rank too, but is no step.
  constexpr std::array<std::pair<const char*, const char*>, 3> launchers{
      {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
       {"PMI_RANK", "PMI_SIZE"},
       {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}};
  for (const auto& [rank, size] : launchers) {
    if (std::string_view(rank).starts_with("SLURM") && number_in("SLURM_PTY_PORT")) return {};  // A shell.
    const PlaceInJob place{number_in(rank).value_or(-1), number_in(size).value_or(0)};
    if (place.rank >= 0 && place.ranks > 0) return place;
  }
  return {number_in("PMIX_RANK").value_or(-1)};
}

std::optional<int> own_rank() {
  const PlaceInJob place = place_in_job(own_number);
  return place.rank >= 0 && place.ranks != 1 ? std::optional(place.rank) : std::nullopt;
}

bool is_job_launcher(std::string_view program) {
  return program == "srun" || program == "prun" || program == "prte" ||
         starts_with_any(program, {"mpirun", "mpiexec", "orterun", "orted", "prterun", "prted", "hydra_"});
}

}  // namespace culprit::record
