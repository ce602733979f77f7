// Each page is fetched on another thread, but waited for before the last one is drawn. The fix draws meanwhile.

#include <future>

#include "work.h"

namespace {

SEPARATE void fetch_page() { COMPUTE(10000); }

SEPARATE void draw_page() { COMPUTE(10000); }

SEPARATE void show_pages() {
  for (int page = 0; page < 20; ++page) {
    std::future<void> next = std::async(std::launch::async, fetch_page);
    if (!FIXED) next.get();
    draw_page();
  }
}

}  // namespace

int main() { show_pages(); }
