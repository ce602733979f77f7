#include <gtest/gtest.h>

#include "folder.hpp"
#include "formats/recording/reader.hpp"
#include "record/recorder.hpp"

namespace culprit::test {
namespace {

struct Seen {
  std::int64_t alone = 0;
  std::int64_t folded = 0;
  std::map<trace::LocationId, std::vector<std::uint32_t>> unfolded_generations;
  wire::Plan plan;
};

Seen record_barriers(const wire::Plan& plan) {
  const Folder folder;
  record::record({CULPRIT_BARRIERS, "3000"}, plan, folder.path);
  const formats::Recording recording = formats::read_recording(folder.path);
  Seen seen{.plan = recording.manifest.plan};
  for (const trace::LocationId id : recording.trace.locations.ids()) {
    for (const trace::Call& call : recording.trace.timelines[id].calls.all()) {
      if (call.action != trace::Action::meet) continue;
      (call.folded ? seen.folded : seen.alone) += call.count;
      if (!call.folded && call.generation >= 512) seen.unfolded_generations[id].push_back(call.generation);
    }
  }
  return seen;
}

TEST(Plan, ABarrierPastItsBudgetFoldsAlikeOnAllMembers) {
  const Seen seen = record_barriers({.burst_calls = 600, .calls_per_s = 1});
  EXPECT_GT(seen.folded, 0);
  EXPECT_EQ(seen.alone + seen.folded, 6000);
  ASSERT_EQ(seen.unfolded_generations.size(), 2U);
  EXPECT_EQ(seen.unfolded_generations.begin()->second, seen.unfolded_generations.rbegin()->second);
  EXPECT_EQ(seen.plan.burst_calls, 600U);
}

TEST(Plan, ANamedSiteNeverFolds) {
  const Seen seen = record_barriers({.sites = {{{0, 1U << 20U}}}, .burst_calls = 600, .calls_per_s = 1});
  EXPECT_EQ(seen.alone, 6000);
}

TEST(Plan, AFamilyThatIsLeftOutIsNotRecorded) {
  const Seen seen = record_barriers({.families = wire::lifetimes});
  EXPECT_EQ(seen.alone + seen.folded, 0);
}

TEST(Program, IsNotAFolderOfItsNameEarlierInThePath) {
  const Folder folder;
  folder.write("sh/notes", "");
  const std::string before = std::getenv("PATH");
  setenv("PATH", (folder.path.string() + ":/bin").c_str(), 1);
  EXPECT_EQ(record::find_program("sh"), "/bin/sh");
  setenv("PATH", before.c_str(), 1);
}

}  // namespace
}  // namespace culprit::test
