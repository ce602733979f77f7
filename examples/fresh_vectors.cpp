// Each block gets a new array that is too large for malloc to keep, so every page faults every time. The fix keeps one.

#include <memory>
#include <thread>

#include "work.h"

namespace {

constexpr std::size_t scratch_bytes = std::size_t{64} << 20U;
constexpr std::size_t used_bytes = std::size_t{8} << 20U;

SEPARATE void scatter(volatile char* scratch) {
  for (std::size_t at = 0; at < used_bytes; at += 4096) scratch[at] = 1;
}

SEPARATE void transform() { COMPUTE(4000); }

void work() {
  std::unique_ptr<char[]> scratch;
  for (int block = 0; block < 40; ++block) {
    if (!FIXED || block == 0) scratch.reset(new char[scratch_bytes]);  // planted: page_faults in work
    scatter(scratch.get());
    transform();
  }
}

}  // namespace

int main() {
  const std::jthread first(work);
  const std::jthread second(work);
}
