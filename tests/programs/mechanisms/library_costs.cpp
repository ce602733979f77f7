// Two threads that share nothing of their own, and still get in each other's way inside a library. The argument says
// how.

#include <atomic>
#include <fstream>
#include <map>
#include <memory>
#include <shared_mutex>
#include <sstream>
#include <thread>

#include "work.h"

namespace {

struct Bounds {
  long left, right, top, bottom;
};

SEPARATE void format_numbers(int /*thread*/) {
  for (int i = 0; i < 300'000; ++i) std::ostringstream() << i;
}

SEPARATE void read_bounds(int /*thread*/) {
  static std::atomic<Bounds> bounds;
  for (int i = 0; i < 2'000'000; ++i) static_cast<void>(bounds.load());
}

SEPARATE void read_table(int /*thread*/) {
  static std::shared_mutex guard;
  for (int i = 0; i < 5'000'000; ++i) const std::shared_lock hold(guard);
}

SEPARATE void write_lines(int thread) {
  std::ofstream file("lines" + std::to_string(thread));
  for (int i = 0; i < 150'000; ++i) file << i << '\n' << std::flush;
}

}  // namespace

int main(int /*count*/, char** words) {
  const std::map<std::string, void (*)(int)> ways{
      {"locale", format_numbers}, {"atomic", read_bounds}, {"readers", read_table}, {"flush", write_lines}};
  std::locale::global(std::locale("C.UTF-8"));
  const std::jthread one(ways.at(words[1]), 1);
  const std::jthread other(ways.at(words[1]), 2);
}
