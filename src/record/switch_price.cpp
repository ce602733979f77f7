#include "record/switch_price.hpp"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "base/files.hpp"
#include "base/statistics.hpp"

namespace culprit::record {
namespace {

/// Enabling and disabling an event of our own starts and cancels the same timer.
Ns time_to_toggle(Ns period) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = period;
  attributes.disabled = attributes.exclude_kernel = attributes.exclude_hv = 1;
  const Descriptor event(static_cast<int>(syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  constexpr std::size_t trials = 21;
  std::vector<Ns> times(event ? trials : 0);
  for (Ns& time : times) {
    const Ns before = monotonic_now();
    ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
    ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
    time = monotonic_now() - before;
  }
  return median(times);
}

Ns measure_reprogramming() {
  // The first expires before nearly any scheduler tick, and the second after all. A tick may just be due, though.
  constexpr Ns short_period = 200 * microsecond;
  constexpr int attempts = 3;
  const Ns without = time_to_toggle(second);
  Ns with = 0;
  for (int i = 0; i < attempts && with < 2 * without; ++i) {
    if (i > 0) usleep(2 * short_period / microsecond);
    with = std::max(with, time_to_toggle(short_period));
  }
  return std::max<Ns>(with - without, 0);
}

}  // namespace

Ns switch_price(std::uint32_t samples_per_s) {
  static const Ns reprogramming = measure_reprogramming();
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  // What is left of the period, and of the tick, may be any part of each.
  const double period_over_tick = ratio(second / std::max(samples_per_s, 1U), std::max<Ns>(tick.tv_nsec, 1));
  return scaled(reprogramming, period_over_tick <= 1 ? 1 - period_over_tick / 2 : 1 / (2 * period_over_tick));
}

}  // namespace culprit::record
