// Each step moves the particles in a oneTBB loop, and then orders them on the main thread. No call marks the end of the
// loop. The fix orders them in a loop too. flags: -ltbb

#include <tbb/parallel_for.h>

#include "work.h"

namespace {

constexpr int parts = 8;

SEPARATE void move_particles() { COMPUTE(1000); }

SEPARATE void order_by_cell() { COMPUTE(3000); /* planted: serial_section in order_by_cell */ }

}  // namespace

int main() {
  for (int step = 0; step < 25; ++step) {
    tbb::parallel_for(0, parts, [](int /*part*/) { move_particles(); });
    if (FIXED) tbb::parallel_for(0, parts, [](int /*part*/) { order_by_cell(); });
    for (int part = 0; part < parts && !FIXED; ++part) order_by_cell();
  }
}
