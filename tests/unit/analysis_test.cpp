#include <gtest/gtest.h>

#include "analysis/patterns/layout.hpp"
#include "analysis/predict/predict.hpp"
#include "base/statistics.hpp"
#include "builder.hpp"
#include "findings/formula.hpp"

namespace culprit::test {
namespace {

using Times = std::map<std::string, long>;

TEST(Blame, IsThePathDifferenceAndNotWhatRanDuringTheWait) {
  Builder run(2);
  run.thread().work("excess", 30).work("common", 50).meet("step", 80);
  run.thread().work("common", 50).meet("step", 80);
  const auto analysis = run.analyse();
  EXPECT_EQ(by_function(analysis.blame), (Times{{"excess", 30}}));
  EXPECT_EQ(by_function(analysis.critical_path), (Times{{"common", 50}, {"excess", 30}}));
  EXPECT_EQ(gain_of(analysis, "excess"), 15);
}

TEST(Blame, FollowsExcessThatMovesBetweenThreads) {
  Builder run(2);
  run.thread().work("front", 20).work("common", 30).meet("step", 50).work("common", 30).meet("step", 100);
  run.thread().work("common", 30).meet("step", 50).work("front", 20).work("common", 30).meet("step", 100);
  const auto analysis = run.analyse();
  EXPECT_EQ(by_function(analysis.blame), (Times{{"front", 40}}));
  EXPECT_EQ(gain_of(analysis, "excess"), 20);
}

// B waits 30 for A. C waits 40 for B, whose path is 10 + 30 of waiting + 20, so half of C's wait passes back to A.
TEST(Blame, PassesBackAlongAChain) {
  Builder run(3);
  run.thread("a").work("A1", 40).notify("ab");
  run.thread("b").work("B1", 10).await("ab", 40).work("B3", 20).notify("bc");
  run.thread("c").work("C1", 20).await("bc", 60).work("C3", 10);
  const auto analysis = run.analyse();
  EXPECT_EQ(by_function(analysis.blame), (Times{{"A1", 50}, {"B1", 7}, {"B3", 13}}));
  EXPECT_EQ(by_function(analysis.critical_path), (Times{{"A1", 40}, {"B3", 20}, {"C3", 10}}));
}

TEST(Blame, ForALockIsWhatItsHolderDidEvenIfItSlept) {
  Builder run(2);
  run.thread().work("outside", 10).lock("m").work("inside", 10).sleep("nap", 30).unlock("m").work("outside", 40);
  run.thread().work("outside", 10).lock("m", 50).work("inside", 40).unlock("m");
  EXPECT_EQ(by_function(run.analyse().blame), (Times{{"inside", 10}, {"nap", 30}}));
}

TEST(Blame, ForALockPassesToWhomItsHolderWaitedFor) {
  Builder run(3);
  run.thread("supplier").work("supply", 40).notify("ready");
  run.thread("holder").lock("m").await("ready", 40).work("inside", 10).unlock("m");
  run.thread("waiter").lock("m", 50).work("inside", 10).unlock("m");
  EXPECT_EQ(by_function(run.analyse().blame), (Times{{"inside", 10}, {"supply", 80}}));
}

// As a Python future does: a new semaphore of one token is taken, and then taken again to wait for the result.
TEST(Blame, FollowsASemaphoreThatIsMadeAnewAtOneAddress) {
  Builder run(2);
  Builder::Thread worker = run.thread("worker");
  Builder::Thread waiter = run.thread("waiter");
  for (int round = 1; round <= 6; ++round) {
    worker.work("task", 10).post("result");
    waiter.work("prepare", 1).take("result").take("result", 10 * round);
  }
  EXPECT_EQ(by_function(run.analyse().critical_path), (Times{{"task", 60}}));
  EXPECT_EQ(by_function(run.analyse().blame), (Times{{"task", 54}}));
}

long gain_from_balancing(int cores) {
  Builder run(cores);
  for (int load = 1; load <= 4; ++load) run.thread().work("loop", load * 100).meet("end", 400);
  return gain_of(run.analyse(), "excess");
}

TEST(Model, BalancesATriangularLoop) { EXPECT_EQ(gain_from_balancing(4), 150); }

TEST(Model, GainsNothingWhenTheCoresAreFull) { EXPECT_EQ(gain_from_balancing(1), 0); }

TEST(Model, StopsAtASecondBottleneck) {
  Builder run(3);
  run.thread().sleep("nap", 60).work("common", 40).meet("end", 100);
  run.thread().work("common", 80).meet("end", 100);
  EXPECT_EQ(gain_of(run.analyse(), "call"), 20);
}

TEST(Model, FreesALock) {
  Builder run(2);
  run.thread().lock("m").work("inside", 50).unlock("m");
  run.thread().lock("m", 50).work("inside", 50).unlock("m");
  EXPECT_EQ(gain_of(run.analyse(), "lock"), 50);
}

TEST(Model, GrantsALockInItsNewOrder) {
  Builder run(2);
  run.thread().work("early", 30).lock("m").work("inside", 40).unlock("m");
  run.thread("other").sleep("nap", 60).lock("m", 70).work("inside", 30).unlock("m");
  // In the recorded order the sleeper would still take the lock second, and nothing would be gained.
  EXPECT_EQ(gain_of(run.analyse(), "call"), 30);
}

TEST(Model, FreesOnlyTheLockThatItIsAskedTo) {
  Builder run(2);
  run.thread().lock("a").lock("b").work("inside", 40).unlock("b").work("outer", 10).unlock("a");
  run.thread().lock("a", 50).lock("b").work("inside", 40).unlock("b").work("outer", 10).unlock("a");
  EXPECT_EQ(gain_of(run.analyse(), "lock"), 10);
}

TEST(Model, CountsTheWorkOfAThreadThatTheEndCutsOff) {
  Builder run(2);
  run.thread("main").work("own", 10).lock("m", 90).work("own", 10).unlock("m");
  run.thread().lock("m").work("rows", 90).unlock("m").cut_off();
  EXPECT_LE(gain_of(run.analyse(), "lock"), 100 - (20 + 90) / 2);
}

TEST(Model, MultipliesTwoFixesOnOneThread) {
  Builder run(2);
  run.thread().work("all", 100);
  const analysis::Scale halve{.factor = 0.5};
  EXPECT_EQ(analysis::predict(*run.analyse().model, {halve, halve}).gain, 75 * millisecond);
}

TEST(Model, ReplaysALongRecordingInWindows) {
  Builder run(2);
  Builder::Thread light = run.thread();
  Builder::Thread heavy = run.thread();
  for (int step = 1; step <= 4000; ++step) {
    light.work("cells", 1).meet("step", 3 * step);
    heavy.work("cells", 1).work("edges", 2).meet("step", 3 * step);
  }
  analysis::Settings sparing = settings;
  sparing.most_replayed_timed = 2000;
  const analysis::Analysis windowed = run.analyse(1, sparing);
  EXPECT_LT(windowed.model->share(), 0.5);
  EXPECT_NEAR(gain_of(windowed, "excess"), 4000, 120);
  EXPECT_EQ(gain_of(run.analyse(), "excess"), 4000);
}

TEST(Blame, ForKernelTimeIsNotOnTheCodeAroundIt) {
  Builder run(2);
  Builder::Thread light = run.thread();
  Builder::Thread heavy = run.thread();
  for (int step = 1; step <= 10; ++step) {
    light.work("advance", 20).enter_kernel(0).meet("step", 50 * step);
    heavy.work("advance", 20).enter_kernel(30).meet("step", 50 * step);
  }
  const auto blame = by_function(run.analyse().blame);
  EXPECT_EQ(blame.at("(kernel)"), 300);
  EXPECT_EQ(value_at(blame, "advance"), 0);
}

TEST(Causes, InAStrippedLibraryAddUpUnderTheirCaller) {
  trace::Code code;
  const auto call = [&](trace::StackId caller, const std::string& name) {
    return code.push(caller,
                     code.intern(trace::Frame{code.intern(trace::Function{name, "lib", false, name[0] != '+'})}));
  };
  const trace::StackId copy = call({}, "copy");
  const trace::StackId finish = call(call({}, "finish"), "+1");
  const auto work = analysis::Activity::user;
  const auto joined =
      analysis::join_nameless(code, {{work, finish, 5}, {work, call(copy, "+2"), 4}, {work, call(copy, "+3"), 3}});
  ASSERT_EQ(joined.size(), 2);
  EXPECT_EQ(std::pair(joined[0].stack, joined[0].time), std::pair(call(copy, "+2"), Ns{7}));
  EXPECT_EQ(joined[1].stack, finish);
}

TEST(Patterns, OfALongRunAreReadFromAnExcerpt) {
  constexpr int messages = 200'000;
  Builder run(2);
  auto sender = run.rank();
  auto receiver = run.rank();
  for (int i = 1; i <= messages; ++i) {
    sender.work("make", 1).send("items");
    receiver.receive("items", i);
  }
  const auto analysis = run.analyse();
  const auto scope = analysis::outer_scope(run.trace(), *analysis.model);
  ASSERT_TRUE(scope);
  const analysis::Flow flow = analysis::flow_of(run.trace(), *analysis.model, scope.value_or(analysis::Scope()));
  EXPECT_NEAR(flow.handoffs.size(), 150'000, 10);
  EXPECT_NEAR(flow.actors[0].bursts.size(), 150'000, 10);
}

TEST(Patterns, LeaveOutAdviceThatDoesNotApply) {
  const auto advise = [](double best) {
    return findings::fill_in(
        "Sort{best < 1:if}, or cut to {best}{end}.", [&](const std::string&) { return best; }, {}, "");
  };
  EXPECT_EQ(advise(0.5), "Sort, or cut to 0.5.");
  EXPECT_EQ(advise(1), "Sort.");
}

}  // namespace
}  // namespace culprit::test
