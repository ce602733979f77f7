#include "record/job.hpp"

#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>

#include "base/text.hpp"

namespace culprit::record {
namespace {

std::optional<int> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  int number = 0;
  if (text == nullptr || std::from_chars(text, text + std::strlen(text), number).ec != std::errc() || number < 0)
    return std::nullopt;
  return number;
}

}  // namespace

std::optional<int> own_rank() {
  // The innermost launcher comes first. A Slurm batch script has a rank too, but is no step.
  constexpr std::array<std::pair<const char*, const char*>, 3> launchers{
      {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
       {"PMI_RANK", "PMI_SIZE"},
       {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}};
  for (const auto& [rank, size] : launchers) {
    if (std::string_view(rank).starts_with("SLURM") && number_in("SLURM_PTY_PORT")) return std::nullopt;  // A shell.
    if (number_in(rank) && number_in(size)) return number_in(size) > 1 ? number_in(rank) : std::nullopt;
  }
  return number_in("PMIX_RANK");
}

bool is_job_launcher(std::string_view program) {
  return program == "srun" || program == "prun" || program == "prte" ||
         starts_with_any(program, {"mpirun", "mpiexec", "orterun", "orted", "prterun", "prted", "hydra_"});
}

}  // namespace culprit::record
