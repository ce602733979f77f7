#include "record/memory/calibration.hpp"

#include <sched.h>

#include <array>
#include <atomic>
#include <thread>

#include "base/statistics.hpp"
#include "record/machine.hpp"

namespace culprit::record {
namespace {

constexpr Ns trial_time = 300 * microsecond;
constexpr int trials = 5;
constexpr int rounds = 500;
constexpr std::uint8_t update = wire::reads | wire::writes;
/// On a busy machine most trials are spoilt, and calibrating must still end soon.
constexpr int attempts_per_trial = 4;
/// A partner that did less than one batch for this many of ours had lost its core.
constexpr std::int64_t most_batches_per_beat = 20;

struct alignas(256) Line {
  std::array<std::atomic<std::uint64_t>, 2> words;
};

/// With no flags they only work.
void run(std::atomic<std::uint64_t>& word, std::uint8_t flags, int work) {
  // Some processors keep a counter's updates out of memory altogether, but only in a loop as tight as this.
  if (flags == update && work == 0) {
    for (int round = 0; round < rounds; ++round)
      word.store(word.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    return;
  }
  std::uint64_t state = 1;
  for (int round = 0; round < rounds; ++round) {
    for (int step = 0; step < work; ++step) {
      state = state * 6364136223846793005U + 1;
      asm volatile("" : "+r"(state));
    }
    if ((flags & wire::is_atomic) != 0) {
      word.fetch_add(1);
    } else if (flags != 0) {
      const std::uint64_t value = word.load(std::memory_order_relaxed);
      if (flags == update) word.store(value + 1, std::memory_order_relaxed);
    }
  }
}

void bind_to(int core) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(core, &set);
  sched_setaffinity(0, sizeof set, &set);
}

class Bench {
 public:
  /// The other core does the same on the line or on one of its own, but against a reader it writes.
  void partner() {
    for (int order = 0; (order = order_.load()) >= 0; beats_.fetch_add(1, std::memory_order_relaxed))
      run(lines_[order % 2].words[1], order / 2 % 256 == wire::reads ? update : order / 2 % 256, order / 512);
  }
  void stop() { order_ = -1; }

  /// Picoseconds a round, or 0 if the partner never had its core.
  Ns time(std::uint8_t flags, int work, bool is_shared) {
    order_ = work * 512 + flags * 2 + (is_shared ? 0 : 1);
    std::vector<Ns> times;
    for (int attempt = 0; attempt < attempts_per_trial * trials && std::ssize(times) < trials; ++attempt) {
      const std::int64_t first_beat = beats_;
      const Ns begin = monotonic_now();
      std::int64_t batches = 0;
      for (; monotonic_now() - begin < trial_time; ++batches) run(lines_[0].words[0], flags, work);
      if ((beats_ - first_beat) * most_batches_per_beat > batches)
        times.push_back((monotonic_now() - begin) * 1000 / rounds / std::max<Ns>(batches, 1));
    }
    return median(times);
  }

 private:
  std::array<Line, 2> lines_{};
  alignas(256) std::atomic<int> order_{1};
  alignas(256) std::atomic<std::int64_t> beats_{0};
};

}  // namespace

std::vector<wire::CalibrationRow> calibrate_sharing(std::uint32_t process) {
  const std::vector<int> cores = allowed_cores(0);
  std::vector<wire::CalibrationRow> rows;
  if (cores.size() < 2) return rows;
  Bench bench;
  // Neighbours in number are seldom two threads of one core.
  const std::jthread partner([&] {
    bind_to(cores[1]);
    bench.partner();
  });
  std::jthread([&] {
    bind_to(cores[0]);
    for (const int work : {0, 8, 32, 128}) {
      const Ns working = bench.time(0, work, false);
      for (const std::uint8_t flags : {std::uint8_t{wire::reads}, update, std::uint8_t{update | wire::is_atomic}})
        rows.push_back(
            {process, flags, work == 0 ? 0 : working, bench.time(flags, work, false), bench.time(flags, work, true)});
    }
  }).join();
  bench.stop();
  std::erase_if(rows, [](const wire::CalibrationRow& row) { return row.alone_ps == 0 || row.shared_ps == 0; });
  return rows;
}

void price_memory(std::int64_t faults, Ns contended, Manifest& manifest, wire::Rows& rows) {
  constexpr std::int64_t faults_worth_pricing = 2000;
  constexpr Ns run_over_priced_sharing = 100;
  if (faults > faults_worth_pricing) manifest.fault_cost_ns = measure_fault_cost();
  if (contended * run_over_priced_sharing > manifest.end_ns - manifest.begin_ns)
    rows.calibrations = calibrate_sharing(manifest.process);
}

}  // namespace culprit::record
