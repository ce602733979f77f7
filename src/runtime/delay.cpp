#include "runtime/delay.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>

#include "runtime/x86_64.hpp"

namespace culprit::runtime {
namespace {

constinit std::uint64_t module_bias = 0;
constinit thread_local std::uint32_t calls_seen = 0;

/// By the thread's own CPU time, so that losing the core does not shorten it.
std::int64_t spin(std::int64_t time_ns) {
  const std::int64_t begin_ns = read_clock(CLOCK_THREAD_CPUTIME_ID);
  std::int64_t spent_ns = 0;
  while (spent_ns < time_ns) spent_ns = read_clock(CLOCK_THREAD_CPUTIME_ID) - begin_ns;
  return spent_ns;
}

std::int64_t sleep(std::int64_t time_ns) {
  const std::int64_t begin_ns = now();
  const timespec time{time_ns / 1'000'000'000, time_ns % 1'000'000'000};
  raw_syscall(SYS_nanosleep, &time, 0);
  return now() - begin_ns;
}

const char* base_of(const char* path) {
  const char* slash = std::strrchr(path, '/');
  return slash != nullptr ? slash + 1 : path;
}

/// The loader mostly knows a library by a link, such as libz.so.1 for libz.so.1.2.13.
bool is_same_module(const char* loaded, const char* wanted) {
  struct stat one{};
  struct stat other{};
  return std::strcmp(base_of(loaded), base_of(wanted)) == 0 ||
         (raw_syscall(SYS_newfstatat, AT_FDCWD, loaded, &one, 0) == 0 &&
          raw_syscall(SYS_newfstatat, AT_FDCWD, wanted, &other, 0) == 0 && one.st_dev == other.st_dev &&
          one.st_ino == other.st_ino);
}

}  // namespace

void note_module_for_delay(const char* path, std::uint64_t bias) {
  const wire::Delay& delay = runtime.arena->delay;
  if (delay.kind == wire::Delay::Kind::none || !is_same_module(path, delay.module.data())) return;
  module_bias = bias;
  runtime.delays = true;
}

bool delay_at(std::uint64_t address, bool is_call) {
  wire::ArenaHeader& arena = *runtime.arena;
  const wire::Delay& delay = arena.delay;
  const std::uint64_t offset = address - module_bias;
  if (is_call == (delay.kind == wire::Delay::Kind::in_code) || phase() != wire::Phase::recording) return false;
  const auto* const range =
      std::ranges::find_if(delay.ranges, [&](const wire::CodeRange& one) { return one.end == 0 || offset < one.end; });
  if (range == delay.ranges.end() || range->end == 0 || offset < range->begin) return false;
  if (is_call && ++calls_seen % delay.stride != 0) return false;
  arena.delayed_ns.fetch_add(delay.kind == wire::Delay::Kind::by_sleep ? sleep(delay.each_ns) : spin(delay.each_ns),
                             std::memory_order_relaxed);
  arena.delays.fetch_add(1, std::memory_order_relaxed);
  return true;
}

}  // namespace culprit::runtime
