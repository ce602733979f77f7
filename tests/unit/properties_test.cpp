#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <random>

#include "analysis/accounting/segments.hpp"
#include "analysis/accounting/split.hpp"
#include "analysis/graph/graph.hpp"
#include "analysis/predict/predict.hpp"
#include "analysis/waits/waits.hpp"
#include "builder.hpp"
#include "formats/recording/reader.hpp"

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

/// Of some random intervals of each location, how many are not the sum of their segments, or have a negative one.
int count_wrong_sums(const trace::Trace& trace, unsigned seed) {
  std::mt19937_64 random(seed);
  int wrong = 0;
  run_partitions(1, [&](Exchange& exchange) {
    analysis::Partition partition(trace, settings, exchange);
    analysis::build_graph(partition);
    for (analysis::Lane& lane : partition.lanes) {
      analysis::list_waits(trace, settings, lane);
      if (lane.has_cpu_times) analysis::split_time(trace, settings, lane);
      std::uniform_int_distribution<Ns> moment(lane.location.begin, lane.location.end);
      for (int i = 0; i < 30; ++i) {
        const Ns from = i == 0 ? moment.min() : moment(random);
        const Ns to = i == 0 ? moment.max() : std::max(from, moment(random));
        Ns sum = 0;
        analysis::for_each_segment(lane, from, to, [&](const analysis::Segment& segment) {
          sum += segment.time;
          wrong += segment.time < 0 ? 1 : 0;
        });
        wrong += sum == to - from ? 0 : 1;
      }
    }
  });
  return wrong;
}

TEST(Property, SegmentsSumToTheirInterval) {
  EXPECT_TRUE(holds([](Builder& run, const analysis::Analysis& /*analysis*/) {
    trace::Trace trace = run.take_trace();
    RC_ASSERT(count_wrong_sums(trace, 1) == 0);
    trace.has_cpu_times = false;
    RC_ASSERT(count_wrong_sums(trace, 2) == 0);
  }));
}

TEST(Property, SegmentsSumToTheirIntervalInRealRecordings) {
  for (const char* name : {"examples/tiny_requests", "examples/hybrid_lock", "examples/fresh_buffers",
                           "examples/spinning_crowd", "examples/tiny_tasks", "misses/kernel_time"}) {
    const Path folder = Path(CULPRIT_FIXTURES) / "../golden" / name / "perf";
    EXPECT_EQ(count_wrong_sums(formats::read_recording(folder).trace, 1), 0) << name;
  }
}

TEST(Property, CoreTimeAddsUpToTheCoresTimesTheRun) {
  EXPECT_TRUE(holds([](Builder& run, const analysis::Analysis& analysis) {
    RC_ASSERT(std::abs(seconds_in(analysis.core_time) - 8 * to_seconds(run.trace().wall)) < 1e-9);
  }));
}

TEST(Property, WaitsAreTheSameAsObjectsAndAsDependencies) {
  const auto waits_of = [](Builder::Waits form, unsigned seed) {
    Builder run(8, form);
    write_random_run(run, seed);
    std::map<std::pair<std::string, std::string>, long> waits;
    for (const diagnosis::Wait& wait : run.analyse().waits)
      waits[{wait.kind, wait.site.function}] += std::lround(wait.seconds * 1e6);
    return waits;
  };
  EXPECT_TRUE(rc::check([&](unsigned seed) {
    RC_ASSERT(waits_of(Builder::Waits::as_objects, seed) == waits_of(Builder::Waits::as_dependencies, seed));
  }));
}

TEST(Property, AnEmptyFixGainsNothing) {
  EXPECT_TRUE(holds([](Builder& /*run*/, const analysis::Analysis& analysis) {
    RC_ASSERT(analysis::predict(*analysis.model, {}).gain == 0);
    RC_ASSERT(analysis::predict(*analysis.model, {analysis::Scale{.factor = 1}}).gain == 0);
  }));
}

analysis::Fix all_fixes(const analysis::Analysis& analysis) {
  analysis::Fix fix;
  for (const analysis::Candidate& one : analysis.candidates) fix.insert(fix.end(), one.fix.begin(), one.fix.end());
  return fix;
}

TEST(Property, TheOrderOfEditsIsIrrelevant) {
  EXPECT_TRUE(holds([](Builder& run, const analysis::Analysis& analysis) {
    analysis::Fix fix = all_fixes(analysis);
    for (const double factor : {0.5, 0.75})
      fix.emplace_back(analysis::Scale{{.locations = {trace::LocationId(0)}}, factor});
    const Ns gain = analysis::predict(*analysis.model, fix).gain;
    std::ranges::shuffle(fix, std::mt19937_64(run.trace().wall));
    RC_ASSERT(analysis::predict(*analysis.model, fix).gain == gain);
  }));
}

TEST(Property, FreeingOneLockNeverBeatsAnothersHoldTime) {
  EXPECT_TRUE(holds([](Builder& run, const analysis::Analysis& analysis) {
    const trace::Trace& trace = run.trace();
    std::map<trace::ObjectId, Ns> held;
    for (const trace::Timeline& timeline : trace.timelines) {
      for (std::size_t i = 0; i < timeline.calls.size(); ++i) {
        const trace::Call call = timeline.calls[i];
        if (call.action == trace::Action::release) held[call.object] += call.begin - timeline.calls[i - 1].end;
      }
    }
    for (const auto& [lock, time] : held) {
      // Everything that can be spread is, so that only the lock that remains holds the run up.
      analysis::Fix fix{analysis::Spread{trace.locations.ids(), 8}};
      for (const auto& [other, its_time] : held) {
        if (other != lock) fix.emplace_back(analysis::Unlock{other});
      }
      RC_ASSERT(trace.wall - analysis::predict(*analysis.model, fix).gain >= time);
    }
  }));
}

TEST(Property, NoPredictionIsBelowTheWorkOverTheCores) {
  EXPECT_TRUE(rc::check([](unsigned seed) {
    Builder run(2);
    write_random_run(run, seed);
    const analysis::Analysis analysis = run.analyse();
    Ns work = 0;
    for (const trace::Timeline& timeline : run.trace().timelines) work += std::ssize(timeline.samples) * millisecond;
    // A random run may claim more than two cores' work, and then there is nothing to gain.
    const Ns gain = analysis::predict(*analysis.model, all_fixes(analysis)).gain;
    RC_ASSERT(gain <= std::max<Ns>(run.trace().wall - work / 2, 0) + microsecond);
  }));
}

}  // namespace
}  // namespace culprit::test
