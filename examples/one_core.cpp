// Both threads bind themselves to the same core. The fix leaves them unbound.

#include <sched.h>

#include <thread>

#include "work.h"

namespace {

SEPARATE void multiply() {
  COMPUTE(250'000);  // planted: oversubscription in multiply
}

void work(int core) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(core, &only);
  if (!FIXED) sched_setaffinity(0, sizeof only, &only);
  multiply();
}

}  // namespace

int main() {
  const int core = sched_getcpu();
  const std::jthread first(work, core);
  const std::jthread second(work, core);
}
