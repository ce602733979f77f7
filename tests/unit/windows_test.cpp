#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <numeric>

#include "base/memory.hpp"
#include "folder.hpp"
#include "formats/recording/reader.hpp"
#include "formats/recording/sieve.hpp"
#include "record/event_writer.hpp"

namespace culprit::test {
namespace {

using formats::Clock;
using formats::Coverage;
using formats::make_window;
using wire::Op;

constexpr Ns period = 32 * millisecond;

Ns time_stood_for(const Coverage& windows) {
  return std::transform_reduce(windows.begin(), windows.end(), Ns{0}, std::plus(),
                               [](const formats::Window& window) { return window.stands_for; });
}

TEST(Windows, StandForTheWholeRunAndKeepTheOrderOfTime) {
  EXPECT_TRUE(rc::check([] {
    const Ns end = *rc::gen::inRange<Ns>(period, 100 * period);
    std::vector<wire::CadenceRow> cadences;
    for (Ns time = 0; (time += period * *rc::gen::inRange(1, 30)) < end;)
      cadences.push_back({time, 1, period, period >> *rc::gen::inRange(0U, 6U)});
    const Ns middle = *rc::gen::inRange<Ns>(1, end);
    const Coverage outer{make_window(0, *rc::gen::inRange<Ns>(1, middle + 1), middle), make_window(middle, end, end)};
    const Coverage windows = formats::thin_out(outer, cadences);
    RC_ASSERT(time_stood_for(windows) == end);
    const Clock clock(windows, 0, end);
    const Ns earlier = *rc::gen::inRange<Ns>(0, end);
    RC_ASSERT(clock(earlier) <= clock(*rc::gen::inRange<Ns>(earlier, end + 1)));
    RC_ASSERT(std::abs(scaled(clock(end), clock.stride()) - end) <= microsecond);
  }));
}

TEST(Windows, KeepTheirRealLengthsWhereTheyStandForMostOfTheRun) {
  const Ns end = 11 * period;
  const Clock clock(
      formats::thin_out({make_window(0, end, end)}, std::array{wire::CadenceRow{period, 1, period, period / 8}}), 0,
      end);
  EXPECT_DOUBLE_EQ(clock.stride(), 8);
  EXPECT_EQ(clock(period), period / 8);
  EXPECT_EQ(clock(2 * period + millisecond) - clock(2 * period), millisecond);
  EXPECT_EQ(clock(2 * period + period / 2), clock(3 * period));
  // A window of 4 ms takes the samples of its whole period.
  EXPECT_DOUBLE_EQ(clock.place_sample(2 * period + period / 2).value_or(Clock::Place{}).factor, 1.0 / 8);
}

TEST(Sieve, KeepsWhatEndsAWindowsCallsAndDropsThreadsThatLiveInAGap) {
  formats::Sieve sieve(
      Clock({make_window(0, second, 5 * second), make_window(5 * second, 6 * second, 6 * second)}, 0, 6 * second));
  wire::Rows rows;
  rows.lives = {{0, 1, 1, wire::Life::thread_start},
                {2 * second, 1, 2, wire::Life::thread_start},
                {3 * second, 1, 2, wire::Life::thread_end},
                {4 * second, 1, 3, wire::Life::thread_start}};
  const auto add = [&](Ns time, std::uint32_t thread, Op op) {
    rows.calls.push_back({.time_ns = time, .process = 1, .thread = thread, .op = op, .object = 8});
  };
  add(second / 2, 1, Op::lock);
  for (Ns i = 0; i < 100; ++i) {
    for (const Op op : {Op::unlock, Op::signal, Op::lock}) add(2 * second + i, 1, op);
    add(2 * second + i, 2, Op::signal);
  }
  std::vector<wire::MessageRow> messages;
  sieve.sift(rows, messages);
  sieve.finish(rows);
  std::vector<Op> ops;
  std::ranges::transform(rows.calls, std::back_inserter(ops), &wire::CallRow::op);
  EXPECT_EQ(ops, (std::vector{Op::lock, Op::unlock, Op::signal, Op::signal}));
  ASSERT_EQ(rows.lives.size(), 2U);
  EXPECT_EQ(rows.lives.back().thread, 3U);
}

/// One thread writes a thousand times in each of `tenths` of a second, but for one second in which a single write
/// stalls.
void write_busy_recording(const Path& folder, Ns tenths) {
  record::Manifest manifest{.command = {"busy"}, .process = 1, .begin_ns = second, .ending = record::Ending::exited};
  manifest.window_origin_ns = second;
  manifest.end_ns = second + tenths * second / 10;
  record::EventWriter writer(folder, second, second, manifest.plan.max_bytes);
  writer.write({.lives = {{second, 1, 1, wire::Life::thread_start}, {manifest.end_ns, 1, 1, wire::Life::process_end}}});
  for (Ns tenth = 0; tenth < tenths; tenth += tenth == 30 ? 10 : 1) {
    wire::Rows rows;
    for (Ns i = 0; i < (tenth == 30 ? 1 : 1000); ++i) {
      rows.calls.push_back({.time_ns = second + tenth * second / 10 + i * 100 * microsecond,
                            .process = 1,
                            .thread = 1,
                            .op = Op::write,
                            .duration_ns = tenth == 30 ? second : 10 * microsecond,
                            .count = 1});
    }
    writer.write(std::move(rows));
  }
  manifest.event_bytes = writer.bytes();
  record::write_manifest(folder, manifest);
}

TEST(Survey, ReadsNoMoreOfALongerRunAndKeepsItsTotalsAndItsStall) {
  const std::uint64_t limit = memory_limit();
  limit_memory(72U << 20U, true);
  for (const Ns tenths : {100, 400}) {
    const Folder folder;
    write_busy_recording(folder.path, tenths);
    const formats::Recording recording = formats::read_recording(folder.path);
    const trace::Trace& trace = recording.trace;
    EXPECT_LT(recording.call_records, 9000);
    EXPECT_EQ(recording.events, (tenths - 10) * 1000 + 1);
    Ns in_calls = 0;
    for (const trace::Call& call : trace.timelines.begin()->calls.all()) in_calls += call.duration();
    const double expected = 1 + to_seconds((tenths - 10) * 10 * millisecond);
    EXPECT_NEAR(to_seconds(portion(in_calls, trace.wall, trace.duration)), expected, to_seconds(trace.wall) / 50);
  }
  limit_memory(limit);
}

}  // namespace
}  // namespace culprit::test
