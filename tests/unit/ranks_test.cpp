#include <gtest/gtest.h>

#include "builder.hpp"
#include "findings/classify.hpp"
#include "findings/knowledge.hpp"
#include "report/text.hpp"

namespace culprit::test {
namespace {

TEST(Ranks, DelayIsBlamedOnItsSourceThroughAChain) {
  for (const std::size_t partitions : {1, 3}) {
    Builder builder(4);
    builder.rank().work("extra", 40).work("common", 10).send("a");
    builder.rank().work("common", 10).receive("a", 51).send("b");
    builder.rank().work("common", 10).receive("b", 52).send("c");
    builder.rank().work("common", 10).receive("c", 53);
    const analysis::Analysis analysis = builder.analyse(partitions);
    EXPECT_EQ(by_function(analysis.blame)["extra"], 120);
    EXPECT_EQ(analysis.waits.front().kind, "late_sender");
  }
}

TEST(Ranks, AMessageThatWasNotWaitedForHidesNoEarlierExcess) {
  Builder builder(2);
  builder.rank().work("extra", 20).work("common", 30).receive("back", 0).send("forth");
  builder.rank().work("common", 30).send("back").receive("forth", 50);
  EXPECT_EQ(by_function(builder.analyse().blame), (std::map<std::string, long>{{"extra", 20}}));
}

TEST(Ranks, ACallWithSeveralMessagesWaitsForTheLatest) {
  Builder builder(3);
  builder.rank().work("slowest", 50).send("a");
  builder.rank().work("slow", 20).send("b");
  builder.rank().also("a").receive("b", 50);
  EXPECT_EQ(by_function(builder.analyse().blame), (std::map<std::string, long>{{"slowest", 50}}));
}

TEST(Ranks, SerialisationAndTransferComeFromTheReplay) {
  Builder builder(2);
  builder.rank().work("solve", 40).send("a").receive("b", 80);
  builder.rank().receive("a", 50).work("solve", 20).send("b");
  const diagnosis::Efficiency efficiency = builder.analyse().efficiency;
  EXPECT_DOUBLE_EQ(efficiency.load_balance.value_or(0), 30.0 / 40);
  EXPECT_DOUBLE_EQ(efficiency.serialisation.value_or(0), 40.0 / 60);
  EXPECT_DOUBLE_EQ(efficiency.transfer.value_or(0), 60.0 / 80);
}

TEST(Ranks, TheReportForAThousandIsOneScreen) {
  Builder builder(1000);
  for (int number = 0; number < 1000; ++number) {
    Builder::Thread rank = builder.rank();
    for (int step = 1; step <= 4; ++step) rank.work("solve", number % 4 == 0 ? 30 : 10).reduce(step * 30);
  }
  builder.analyse();
  const formats::Recording recording{{.ending = record::Ending::exited}, builder.take_trace()};
  rules::Engine engine(findings::knowledge_files(CULPRIT_KNOWLEDGE));
  diagnosis::Diagnosis diagnosis{.run = {.wall_s = 0.12}};
  findings::classify(engine, recording, analysis::analyse(recording.trace, findings::settings_from(engine), 1),
                     diagnosis);
  ASSERT_EQ(diagnosis.findings.size(), 1U);
  EXPECT_EQ(diagnosis.findings[0].summary,
            "Ranks 0, 4, ..., 996 have more work than 750 ranks (1 to 3, 5 to 7, 9 to 11, ...).");
  EXPECT_NEAR(diagnosis.findings[0].gain_s, 0.06, 1e-6);
  EXPECT_LE(std::ranges::count(report::text_report(diagnosis, {}), '\n'), 24);
}

}  // namespace
}  // namespace culprit::test
