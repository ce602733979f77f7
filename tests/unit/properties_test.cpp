#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <random>

#include "builder.hpp"

namespace culprit::test {
namespace {

/// Threads that work, sleep, take two locks, hand over and meet, in an order that a real run could have.
void write_random_run(Builder& run, unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](std::size_t limit) { return static_cast<int>(random() % limit); };
  std::vector<Builder::Thread> threads;
  for (int count = 2 + below(5); count > 0; --count) threads.push_back(run.thread("body" + std::to_string(below(2))));
  std::array<int, 2> free_from{};
  for (int step = 0; step < 60; ++step) {
    Builder::Thread& one = threads[below(threads.size())];
    Builder::Thread& other = threads[below(threads.size())];
    one.work("f" + std::to_string(below(4)), 1 + below(9));
    const int choice = below(8);
    if (choice < 2) {
      const std::string lock = "lock" + std::to_string(choice);
      free_from[choice] = one.lock(lock, free_from[choice]).work("held", 1 + below(9)).unlock(lock).time();
    } else if (choice < 5 && &one != &other) {
      const std::string name = "handoff" + std::to_string(step);
      other.await(name, one.notify(name).time());
    } else if (choice == 5) {
      one.sleep("nap", 1 + below(9));
    } else if (choice == 6) {
      int last = 0;
      for (Builder::Thread& thread : threads) last = std::max(last, thread.work("f0", 1).time());
      for (Builder::Thread& thread : threads) thread.meet("barrier", last);
    }
  }
}

template <class Rows>
double seconds_in(const Rows& rows) {
  double sum = 0;
  for (const auto& row : rows) sum += row.seconds;
  return sum;
}

auto digest(const analysis::Analysis& analysis) {
  std::vector<std::pair<std::string, double>> values(analysis.measures.begin(), analysis.measures.end());
  for (const auto* shares : {&analysis.blame, &analysis.critical_path}) {
    for (const diagnosis::Share& share : *shares) values.emplace_back(share.site.function, share.seconds);
  }
  for (const diagnosis::Wait& wait : analysis.waits) values.emplace_back(wait.kind, wait.seconds);
  for (const analysis::Candidate& candidate : analysis.candidates) {
    values.emplace_back(candidate.shape, candidate.prediction.gain);
    values.insert(values.end(), candidate.measures.begin(), candidate.measures.end());
  }
  return values;
}

template <class Property>
bool holds(Property property) {
  return rc::check([&](unsigned seed) {
    Builder run(8);
    write_random_run(run, seed);
    property(run, run.analyse());
  });
}

TEST(Property, BlameAddsUpToWaitingTime) {
  EXPECT_TRUE(holds([](Builder& /*run*/, const analysis::Analysis& analysis) {
    RC_ASSERT(std::abs(seconds_in(analysis.blame) - seconds_in(analysis.waits)) < 1e-12);
  }));
}

TEST(Property, CriticalPathIsAsLongAsTheRun) {
  EXPECT_TRUE(holds([](Builder& run, const analysis::Analysis& analysis) {
    RC_ASSERT(std::abs(seconds_in(analysis.critical_path) - to_seconds(run.trace().wall)) < 1e-6);
  }));
}

TEST(Property, PartitionsDoNotChangeTheResult) {
  EXPECT_TRUE(holds(
      [](Builder& run, const analysis::Analysis& analysis) { RC_ASSERT(digest(run.analyse(3)) == digest(analysis)); }));
}

}  // namespace
}  // namespace culprit::test
