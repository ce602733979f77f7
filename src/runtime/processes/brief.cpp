#include "runtime/processes/brief.hpp"

#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cstring>
#include <limits>

#include "runtime/process.hpp"
#include "runtime/timer.hpp"
#include "runtime/x86_64.hpp"

namespace culprit::runtime {
namespace {

using Program = wire::Starts::Program;

constexpr std::int64_t longest_brief_ns = 20'000'000;
/// Starting and ending block this often by themselves.
constexpr long most_brief_blocks = 3;
constexpr std::int32_t runs_to_trust = 24;
/// One start in this many is still recorded, so that a program which changes its ways is noticed.
constexpr std::int32_t starts_per_recorded = 31;
constexpr std::int32_t distrusted = std::numeric_limits<std::int32_t>::min();

/// A program is known by the last part of its path, which is all that execvp may be given. Null if the table is full.
Program* entry_for(const char* path) {
  if (path == nullptr) return nullptr;
  const char* slash = std::strrchr(path, '/');
  const char* name = slash != nullptr ? slash + 1 : path;
  const auto hash = static_cast<std::uint32_t>(wire::hash_text(name, std::strlen(name)) >> 16U) | 1U;
  auto& programs = runtime.arena->starts.programs;
  for (std::size_t i = 0; i < programs.size(); ++i) {
    Program& program = programs[(hash / 2 + i) % programs.size()];
    std::uint32_t found = 0;
    if (program.name.compare_exchange_strong(found, hash) || found == hash) return &program;
  }
  return nullptr;
}

Program* own_entry() { return entry_for(reinterpret_cast<const char*>(getauxval(AT_EXECFN))); }

}  // namespace

void judge_brevity() {
  Program* program = own_entry();
  if (program == nullptr) return;
  rusage usage{};
  raw_syscall(SYS_getrusage, RUSAGE_SELF, &usage);
  if (runtime.process->uses_channel || runtime.process->tickets > 0) {
    program->brief_runs = distrusted;
  } else if (read_clock(CLOCK_PROCESS_CPUTIME_ID) <= longest_brief_ns && usage.ru_nvcsw <= most_brief_blocks) {
    ++program->brief_runs;
  } else if (program->brief_runs > 0) {
    program->brief_runs = 0;
  }
}

void note_company() {
  if (Program* program = following() ? own_entry() : nullptr) program->brief_runs = distrusted;
}

bool is_spared(const char* program) {
  // A process that the timer samples is out of the reach of perf events, and so are its children.
  if (!following() || !runtime.arena->pace.spares_brief_programs || samples_by_timer()) return false;
  Program* entry = entry_for(program);
  return entry != nullptr && entry->brief_runs >= runs_to_trust && ++entry->brief_runs % starts_per_recorded != 0;
}

}  // namespace culprit::runtime
