// Threads that throw, recurse, switch and make tail calls, and check every result, until their input ends.

#include <link.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <string_view>
#include <thread>
#include <vector>

#include "work.h"

SEPARATE unsigned mix(unsigned value) { return value * 2654435761U + 1; }

SEPARATE unsigned pass_on(unsigned value) { return mix(value ^ 5U); }

SEPARATE unsigned may_throw(unsigned value) {
  if (value % 97 == 0) throw std::runtime_error("chosen");
  return pass_on(value) + 1;
}

SEPARATE unsigned descend(unsigned value, int depth) {
  const std::vector<unsigned> kept(3, value);
  return depth == 0 ? may_throw(value) : descend(mix(value), depth - 1) ^ kept[1];
}

SEPARATE unsigned choose(unsigned value) {
  switch (value % 7) {
    case 0: return value + 1;
    case 1: value = mix(value); [[fallthrough]];
    case 2: return value >> 3U;
    case 3: return pass_on(value);
    case 4: return value * 5;
    case 5: return descend(value, 2) + 3;
    default: return 11;
  }
}

SEPARATE unsigned run_round() {
  unsigned sum = 0;
  for (unsigned i = 0; i < 3000; ++i) {
    try {
      sum = sum * 31 + choose(i) + descend(i, 3);
    } catch (const std::runtime_error&) {
      sum ^= i;
    }
  }
  return sum;
}

/// Of the code of the program and all its libraries.
std::size_t hash_code() {
  std::size_t hash = 0;
  const auto add = [](dl_phdr_info* module, std::size_t /*size*/, void* sum) {
    for (int i = 0; i < module->dlpi_phnum; ++i) {
      const auto& part = module->dlpi_phdr[i];
      const auto* code = reinterpret_cast<const char*>(module->dlpi_addr + part.p_vaddr);
      if (part.p_type == PT_LOAD && (part.p_flags & PF_X) != 0)
        *static_cast<std::size_t*>(sum) += std::hash<std::string_view>()(
            {code, (part.p_memsz + part.p_vaddr % 4096 + 4095) / 4096 * 4096 - part.p_vaddr % 4096});
    }
    return 0;
  };
  dl_iterate_phdr(add, &hash);
  return hash;
}

int main() {
  const unsigned expected = run_round();
  const std::size_t code = hash_code();
  std::atomic<long> wrong = 0;
  std::signal(SIGUSR1, [](int /*number*/) { COMPUTE(20); });
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) wrong += run_round() != expected ? 1 : 0;
    });
  }
  const std::jthread signaller([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); usleep(200)) pthread_kill(threads.front().native_handle(), SIGUSR1);
  });
  std::puts("ready");
  std::fflush(stdout);
  for (int c = 0; (c = std::getchar()) != EOF; std::fflush(stdout)) {
    if (c == '\n') std::printf("%ld wrong, code %s\n", wrong.load(), hash_code() == code ? "intact" : "changed");
  }
}
