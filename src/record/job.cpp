#include "record/job.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <filesystem>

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

/// Whether the step is the shell of `srun --pty`. The steps that are started from that shell inherit SLURM_PTY_PORT,
/// but their tasks read a pipe, while the shell reads the terminal.
bool is_slurm_shell(const std::function<std::optional<int>(const char*)>& number_in) {
  const std::optional<int> task = number_in("SLURM_TASK_PID");
  if (!number_in("SLURM_PTY_PORT") || number_in("SLURM_PROCID") != 0 || task == getpid()) return false;
  std::error_code problem;
  std::string input = std::filesystem::read_symlink(fmt::format("/proc/{}/fd/0", task.value_or(0)), problem);
  // A container may hide the task.
  if (problem) input = std::filesystem::read_symlink("/proc/self/fd/0", problem);
  return input.starts_with("/dev/pts/");
}

}  // namespace

PlaceInJob place_in_job(const std::function<std::optional<int>(const char*)>& number_in) {
  // The innermost launcher comes first. A Slurm batch script has a rank too, but is no step.
  constexpr std::array<std::pair<const char*, const char*>, 3> launchers{
      {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
       {"PMI_RANK", "PMI_SIZE"},
       {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}};
  for (const auto& [rank, size] : launchers) {
    if (std::string_view(rank).starts_with("SLURM") && is_slurm_shell(number_in)) return {};
    const PlaceInJob place{number_in(rank).value_or(-1), number_in(size).value_or(0)};
    if (place.rank >= 0 && place.ranks > 0) return place;
  }
  return {number_in("PMIX_RANK").value_or(-1)};
}

std::optional<int> own_rank() {
  const PlaceInJob place = place_in_job(own_number);
  return place.rank >= 0 && place.ranks != 1 ? std::optional(place.rank) : std::nullopt;
}

int ranks_on_host() {
  // Slurm's is a list such as "128(x4),64", whose first number will do.
  for (const char* variable : {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE"}) {
    if (const std::optional<int> ranks = own_number(variable); ranks > 0) return ranks.value_or(1);
  }
  return std::max(place_in_job(own_number).ranks, 1);
}

bool is_job_launcher(std::string_view program) {
  return program == "srun" || program == "prun" || program == "prte" ||
         starts_with_any(program, {"mpirun", "mpiexec", "orterun", "orted", "prterun", "prted", "hydra_"});
}

}  // namespace culprit::record
