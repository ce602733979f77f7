#include "record/machine.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <charconv>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "record/proc.hpp"

namespace culprit::record {
namespace {

/// Only a stopped machine is slower, and a recording with a higher price is taken to be damaged.
constexpr Ns dearest_reading = 100 * microsecond;

/// The number after `label`, or 0.
std::int64_t number_after(std::string_view text, std::string_view label = "") {
  const std::size_t at = text.find(label);
  std::int64_t number = 0;
  if (at != std::string_view::npos) std::from_chars(text.data() + at + label.size(), text.data() + text.size(), number);
  return number;
}

std::optional<Quota> quota_in(const Path& group) {
  const auto text = [&](const char* name) { return read_file(group / name).value_or(""); };
  const std::string unified = text("cpu.max");
  const std::int64_t quota = number_after(unified.empty() ? text("cpu.cfs_quota_us") : unified);
  if (quota <= 0) return std::nullopt;
  const std::int64_t period = unified.empty() ? number_after(text("cpu.cfs_period_us")) : number_after(unified, " ");
  if (period <= 0) return std::nullopt;
  const std::string statistics = text("cpu.stat");
  return Quota{ratio(quota, period),
               number_after(statistics, "throttled_time ") + number_after(statistics, "throttled_usec ") * microsecond};
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::vector<int> allowed_cores(pid_t thread) {
  std::array<cpu_set_t, 8> sets{};
  std::vector<int> cores;
  if (sched_getaffinity(thread, sizeof sets, sets.data()) != 0) return cores;
  const auto count = static_cast<std::size_t>(CPU_COUNT_S(sizeof sets, sets.data()));
  for (int core = 0; cores.size() < count; ++core) {
    if (CPU_ISSET_S(core, sizeof sets, sets.data())) cores.push_back(core);
  }
  return cores;
}

std::optional<Quota> find_quota(std::string_view membership, const Path& root) {
  std::optional<Quota> tightest;
  for (const std::string_view line : split(membership, '\n')) {
    const std::vector<std::string_view> parts = split(line, ':');
    if (parts.size() < 3 || (!parts[1].empty() && !contains(fmt::format(",{},", parts[1]), ",cpu,"))) continue;
    const Path mount = parts[1].empty() ? root : root / "cpu";
    // A container may see only the top of its own tree, so every ancestor is tried.
    for (Path group = Path(parts[2]).relative_path();; group = group.parent_path()) {
      const auto quota = quota_in(mount / group);
      if (quota && (!tightest || quota->cores < tightest->cores)) tightest = quota;
      if (group.empty()) break;
    }
  }
  return tightest;
}

std::optional<Quota> quota_of(pid_t process) {
  return find_quota(read_file(fmt::format("/proc/{}/cgroup", process)).value_or(""));
}

Ns measure_fault_cost() {
  constexpr std::size_t pages = 256;
  std::vector<Ns> times(5);
  for (Ns& time : times) {
    const Ns before = monotonic_now();
    void* memory = mmap(nullptr, pages * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return 0;
    for (std::size_t page = 0; page < pages; ++page) static_cast<volatile char*>(memory)[page * page_bytes] = 1;
    munmap(memory, pages * page_bytes);
    time = (monotonic_now() - before) / static_cast<Ns>(pages);
  }
  return median(times);
}

Prices measure_reading_prices() {
  const auto price_of = [](auto read) {
    constexpr Ns calls = 16;
    std::vector<Ns> times(5);
    for (Ns& time : times) {
      const Ns before = monotonic_now();
      for (Ns i = 0; i < calls; ++i) read();
      time = (monotonic_now() - before) / calls;
    }
    return std::min(median(times), dearest_reading);
  };
  return {price_of(monotonic_now), price_of([] {
            timespec cpu{};
            rusage usage{};
            clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
            getrusage(RUSAGE_THREAD, &usage);
          })};
}

std::optional<Ns> idle_time_of_cores() {
  const std::string statistics = read_file("/proc/stat").value_or("");
  Ns ticks = 0;
  for (const int core : allowed_cores(0)) {
    const std::size_t at = statistics.find(fmt::format("\ncpu{} ", core));
    if (at == std::string::npos) return std::nullopt;
    // After the name come user, nice, system, idle and iowait.
    const auto fields = split(std::string_view(statistics).substr(at + 1, statistics.find('\n', at + 1) - at), ' ');
    if (fields.size() < 6) return std::nullopt;
    ticks += number_after(fields[4]) + number_after(fields[5]);
  }
  return portion(ticks, second, sysconf(_SC_CLK_TCK));
}

double core_speed_spread() {
  std::vector<std::int64_t> speeds;
  for (const int core : allowed_cores(0))
    speeds.push_back(number_after(
        read_file(fmt::format("/sys/devices/system/cpu/cpu{}/cpufreq/cpuinfo_max_freq", core)).value_or("")));
  if (speeds.empty() || std::ranges::min(speeds) <= 0) return 0;
  return 1 - ratio(std::ranges::min(speeds), std::ranges::max(speeds));
}

void raise_file_limit() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

Path runtime_library() { return installation_prefix() / "lib" / "culprit" / "libculprit-runtime.so"; }

}  // namespace culprit::record
