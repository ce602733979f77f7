// The thread that feeds two workers pauses before each request. The fix drops the pause.

#include <chrono>
#include <thread>

#include "channel.hpp"
#include "work.h"

namespace {

SEPARATE void back_off() {
  if (!FIXED) std::this_thread::sleep_for(std::chrono::milliseconds(4));  // planted: blocking_call in back_off
}

SEPARATE void render_page() { COMPUTE(4000); }

}  // namespace

int main() {
  Channel pages(16);
  const auto work = [&] {
    while (pages.pop() >= 0) render_page();
  };
  const std::jthread first(work);
  const std::jthread second(work);
  for (int page = 0; page < 120; ++page) {
    back_off();
    pages.push(page);
  }
  pages.push(-1);
  pages.push(-1);
}
