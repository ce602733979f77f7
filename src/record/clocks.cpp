#include "record/clocks.hpp"

#include <sys/stat.h>

#include <limits>
#include <sstream>
#include <thread>

#include "base/files.hpp"
#include "wire/arena.hpp"

namespace culprit::record {

Ns read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * second + time.tv_nsec;
}

void pause_for(Ns time) { std::this_thread::sleep_for(std::chrono::nanoseconds(time)); }

std::uint64_t boot_identity() {
  const auto text = read_file(wire::boot_file);
  return text ? wire::hash_text(text->data(), text->size()) : 0;
}

std::uint64_t time_namespace() {
  struct stat status{};
  return stat(wire::time_namespace_file, &status) == 0 ? status.st_ino : 0;
}

Ns namespace_lead() {
  // The file is about our children's namespace, which is not ours if a parent made it just before its exec.
  struct stat for_children{};
  if (stat("/proc/self/ns/time_for_children", &for_children) != 0 || for_children.st_ino != time_namespace()) return 0;
  std::istringstream text(read_file("/proc/self/timens_offsets").value_or(""));
  std::string monotonic;
  Ns seconds = 0;
  Ns rest = 0;
  text >> monotonic >> seconds >> rest;
  return seconds * second + rest;
}

Ns realtime_lead() {
  Ns shortest = std::numeric_limits<Ns>::max();
  Ns lead = 0;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const Ns before = monotonic_now();
    const Ns real = read_clock(CLOCK_REALTIME);
    const Ns took = monotonic_now() - before;
    if (took < shortest) lead = real - (before + took / 2);
    shortest = std::min(shortest, took);
  }
  return lead;
}

bool has_steady_ticks() {
  return read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource") == "tsc\n";
}

}  // namespace culprit::record
