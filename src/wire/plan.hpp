#pragma once

#include <array>
#include <cstdint>

namespace culprit::wire {

/// The families of calls that the runtime can record, as bits.
enum Family : std::uint32_t {
  locks = 1,
  handoffs = 2,  ///< Conditions, barriers, semaphores and futexes.
  sleeps = 4,
  io = 8,
  lifetimes = 16,  ///< Creating and joining threads and processes.
  system_families = 31,
  openmp = 32,
  mpi = 64,
  marks = 128,
  transactions = 256,
  allocations = 512,
  all_families = 1023,
};

enum class Sampler : std::uint32_t { automatic, perf, timer, none };

/// Addresses before relocation.
struct CodeRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

/// Slows some code down on purpose, to see whether the run slows down with it.
struct Delay {
  enum class Kind : std::uint32_t {
    none,
    in_code,   ///< Each timer sample that falls in the ranges spins.
    at_calls,  ///< Each wrapped call from the ranges spins first.
    by_sleep,  ///< The same, but it sleeps.
  };
  Kind kind = Kind::none;
  std::uint32_t stride = 1;  ///< Of a thread's calls, only one in this many is delayed.
  std::int64_t each_ns = 0;
  std::array<char, 256> module{};      ///< Its path.
  std::array<CodeRange, 64> ranges{};  ///< In order.
};

/// The sampling rate for a program that switches threads so often that the usual ones would cost too much.
inline constexpr std::uint32_t sparse_hz = 29;

/// What to measure. It goes from the launcher to the runtime, and is kept in the recording.
struct Plan {
  std::uint32_t families = all_families;
  /// If not 0, one more than the number of the only thread of each process whose calls are recorded.
  std::uint32_t only_thread = 0;
  /// Calls made from these sites of the main executable never fold. Unused entries are empty.
  std::array<CodeRange, 8> sites{};

  std::int64_t delay_ns = 0;
  std::int64_t duration_ns = 0;  ///< 0 records until the program ends.
  std::uint64_t max_bytes = std::uint64_t{10} << 30U;

  Sampler sampler = Sampler::automatic;
  /// Short runs need many samples and long runs need a low cost. Both rates are prime, to avoid a program's rhythm.
  std::uint32_t fast_hz = 997;
  std::uint32_t slow_hz = 251;
  std::int64_t fast_for_ns = 500'000'000;
  std::uint32_t faults_per_sample = 509;
  std::uint32_t stack_bytes = 16384;
  /// The registers that a sample holds, as bits by DWARF number.
  std::uint32_t registers = 0x1FFFF;

  /// A site may record `burst_calls` at once and `calls_per_s` from then on. Past that it folds.
  std::uint32_t burst_calls = 16384;
  std::uint32_t calls_per_s = 4096;
  std::int64_t fold_ns = 10'000'000;

  /// The share of the run that measuring may add. The launcher measures less than all of the above to stay within it.
  /// With 0 it never does.
  double max_overhead = 0.05;
};

}  // namespace culprit::wire
