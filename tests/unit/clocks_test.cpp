#include <gtest/gtest.h>

#include <random>

#include "formats/clock_fit.hpp"
#include "formats/recording/mpi/causality.hpp"

namespace culprit::formats {
namespace {

TEST(Clocks, OffsetAndDriftAreRecoveredAlongAChainOfHosts) {
  const std::vector<ClockCorrection> errors{{0, 0, 0}, {0, 7 * second, 80e-6}, {0, -3 * millisecond, -200e-6}};
  std::mt19937_64 random(1);
  std::vector<Precedence> evidence;
  for (Ns time = 100 * second; time < 160 * second; time += 10 * millisecond) {
    const std::size_t low = random() % 2;
    const std::size_t from = low + random() % 2;
    const std::size_t to = 2 * low + 1 - from;
    evidence.push_back({from, errors[from](time), to, errors[to](time + 2000 + static_cast<Ns>(random() % 50'000))});
  }
  const std::vector<ClockCorrection> corrections = fit_clocks({0, 0, 0}, evidence);
  for (std::size_t host = 0; host < errors.size(); ++host) {
    for (const Ns time : {100 * second, 160 * second})
      EXPECT_LT(std::abs(corrections[host](errors[host](time)) - time), 2 * microsecond) << host;
  }
  for (const Precedence& one : evidence)
    EXPECT_LE(corrections[one.earlier_host](one.earlier), corrections[one.later_host](one.later));
}

TEST(Clocks, LooseEvidenceLeavesAPlausibleClockAlone) {
  const std::vector<Precedence> evidence{{0, 0, 1, 300 * millisecond}, {1, 0, 0, 100 * millisecond}};
  EXPECT_EQ(fit_clocks({0, millisecond}, evidence)[1](second), second);
  EXPECT_EQ(fit_clocks({0, 50 * millisecond}, evidence)[1](second), second + 50 * millisecond);
}

TEST(Clocks, NoReceivePrecedesItsSendOnceCausalityIsRestored) {
  // The second thread's receive is too early, and moving it makes the third thread's too early as well.
  std::vector<wire::MessageRow> rows{
      {500, 10, 1, 1}, {100, 100, 2, 2}, {210, 10, 2, 2}, {900, 10, 2, 2}, {0, 300, 3, 3}};
  const mpi::Traffic traffic{{{{}, {2, 2}, {4, 4}}, {{}, {0, 0}, {1, 1}}}};
  EXPECT_EQ(mpi::restore_causality(traffic, rows), 300);
  EXPECT_EQ(rows[1].end_ns(), 500);
  EXPECT_EQ(rows[2].time_ns, 500);
  EXPECT_EQ(rows[3].time_ns, 900);
  EXPECT_EQ(rows[4].end_ns(), 500);
}

}  // namespace
}  // namespace culprit::formats
