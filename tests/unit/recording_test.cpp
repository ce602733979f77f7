#include <gtest/gtest.h>

#include <random>

#include "builder.hpp"
#include "folder.hpp"
#include "formats/open.hpp"
#include "formats/recording/reader.hpp"
#include "record/blocks.hpp"
#include "solver/solver.hpp"

namespace culprit::test {
namespace {

Path fixture() { return Path(CULPRIT_FIXTURES) / "two-faults-v2"; }

Path job_fixture() { return Path(CULPRIT_FIXTURES) / "job-v2"; }

std::string content_of(const char* name) { return read_file(fixture() / name).value_or(""); }

/// Whether the recording could be read. Anything but a result or an Error fails the test.
bool analyses(const Path& folder, bool must_warn) {
  try {
    const formats::Recording recording = formats::read_recording(folder);
    EXPECT_TRUE(!must_warn || (!recording.trace.complete && !recording.warnings.empty()));
    analysis::analyse(recording.trace, settings, 1);
    return true;
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find(folder.string()), std::string::npos);
    return false;
  }
}

TEST(Recording, OfTwoFaultsInVersion2OpensWhole) {
  const auto diagnosis =
      solver::diagnose({.recording = fixture(), .knowledge = findings::knowledge_files(CULPRIT_KNOWLEDGE)});
  EXPECT_TRUE(diagnosis.run.complete);
  ASSERT_EQ(diagnosis.findings.size(), 2U);
  EXPECT_EQ(diagnosis.findings[0].cause.function, "format_log");
  EXPECT_EQ(diagnosis.findings[0].object, "log_mutex");
  EXPECT_EQ(diagnosis.findings[1].cause.function, "sort_bucket");
}

TEST(Recording, OfVersion2OpensWhole) {
  const auto diagnosis = solver::diagnose({.recording = Path(CULPRIT_FIXTURES) / "recording-v2",
                                           .knowledge = findings::knowledge_files(CULPRIT_KNOWLEDGE)});
  EXPECT_TRUE(diagnosis.run.complete);
  ASSERT_EQ(diagnosis.findings.size(), 1U);
  EXPECT_EQ(diagnosis.findings[0].kind, "false_sharing");
  EXPECT_EQ(diagnosis.findings[0].cause.function, "count_packets");
}

TEST(Recording, OfAJobInVersion2OpensWhole) {
  const auto diagnosis =
      solver::diagnose({.recording = job_fixture(), .knowledge = findings::knowledge_files(CULPRIT_KNOWLEDGE)});
  EXPECT_TRUE(diagnosis.run.complete);
  EXPECT_EQ(diagnosis.run.ranks, 2);
  ASSERT_EQ(diagnosis.findings.size(), 1U);
  EXPECT_EQ(diagnosis.findings[0].cause.function, "apply_boundary");
}

TEST(Recording, TasksStayWithTheirRankWhenLocationsAreRenumbered) {
  const Folder copy;
  std::filesystem::copy(job_fixture(), copy.path, std::filesystem::copy_options::recursive);
  const Path part = copy.path / "rank-1";
  const record::Manifest manifest = record::read_manifest(part);
  wire::Rows rows;
  // A thread of the library's that is older than the ranks, and is left out.
  rows.lives.push_back({.process = manifest.process, .thread = manifest.process + 1000, .event = wire::Life::helper});
  Ns time = (manifest.begin_ns + manifest.end_ns) / 2;
  for (const wire::Op op : {wire::Op::task_create, wire::Op::task_start, wire::Op::task_end}) {
    rows.calls.push_back({.time_ns = time += microsecond,
                          .process = manifest.process,
                          .thread = manifest.process,
                          .op = op,
                          .value = 1});
  }
  replace_file(part / wire::events_file, read_file(part / wire::events_file).value_or("") + record::encode_block(rows));

  const trace::Trace trace = formats::read_recording(copy.path).trace;
  ASSERT_EQ(trace.tasks.size(), 1U);
  EXPECT_EQ(trace.locations[trace::LocationId(1)].name, "rank 1");
  EXPECT_EQ(trace.tasks.begin()->creator.index, 1U);
  EXPECT_EQ(trace.tasks.begin()->runner.index, 1U);
}

TEST(Recording, TrafficIsGatheredFromAllPartitions) {
  for (const std::size_t partitions : {1, 2}) {
    const trace::Trace trace =
        formats::read_trace(formats::recognise({Path(CULPRIT_FIXTURES) / "paraver" / "ranks.prv"}), partitions).trace;
    ASSERT_EQ(trace.traffic.size(), 1U);
    const auto& [sender, receiver, messages, bytes] = trace.traffic.front();
    EXPECT_EQ(std::tuple(sender.index, receiver.index, messages, bytes), std::tuple(0U, 1U, 1L, 64UL));
  }
}

TEST(Recording, CutAtAnyByteGivesAPartialResultOrAnError) {
  const Folder copy;
  int partial = 0;
  for (const char* cut : {wire::events_file, wire::manifest_file}) {
    std::filesystem::copy(fixture(), copy.path,
                          std::filesystem::copy_options::overwrite_existing | std::filesystem::copy_options::recursive);
    // The manifest's last byte is a newline.
    for (auto size = static_cast<std::int64_t>(content_of(cut).size()) - (cut == wire::manifest_file ? 2 : 1);
         size >= 0; --size) {
      std::filesystem::resize_file(copy.path / cut, size);
      partial += analyses(copy.path, true) ? 1 : 0;
    }
  }
  EXPECT_GT(partial, 0);
}

/// Spoils the events of `part`, which is the recording or one of its ranks.
void read_with_nonsense(const Path& recording, const Path& part) {
  wire::Rows sound;
  record::for_each_block(recording / part / wire::events_file, [&](auto /*windows*/, std::string_view block) {
    wire::Rows more;
    const bool is_sound = record::decode_block(block, more);
    record::append_rows(sound, more);
    return is_sound;
  });
  const Folder copy;
  std::filesystem::copy(recording, copy.path, std::filesystem::copy_options::recursive);
  std::mt19937_64 random(1);
  const auto spoil = [&]<class Field>(Field& field) {
    if constexpr (std::is_class_v<Field>) {
      if (!field.empty() && random() % 8 == 0) field[random() % field.size()] = static_cast<char>(random() % 32);
    } else {
      const std::array<std::uint64_t, 3> nonsense{random() % 30, random(),
                                                  static_cast<std::uint64_t>(field) + random() % 50'000'000};
      if (random() % 40 == 0) field = static_cast<Field>(nonsense[random() % 3]);
    }
  };
  const auto spoil_table = [&](auto& table) {
    for (auto& row : table) std::apply([&](auto&... field) { (spoil(field), ...); }, row.fields());
  };
  int readable = 0;
  for (int round = 0; round < 300; ++round) {
    wire::Rows rows = sound;
    std::apply([&](auto&... table) { (spoil_table(table), ...); }, rows.fields());
    const std::string block = record::encode_block(rows);
    replace_file(copy.path / part / wire::events_file, block + block.substr(0, round % 2 * block.size()));
    readable += analyses(copy.path, false) ? 1 : 0;
  }
  EXPECT_GT(readable, 250);
}

TEST(Recording, WithNonsenseInSoundBlocksDoesNotCrash) { read_with_nonsense(fixture(), "."); }
TEST(Recording, OfAJobWithNonsenseDoesNotCrash) { read_with_nonsense(job_fixture(), "rank-0"); }

TEST(Recording, OfALaterVersionIsRefused) {
  const Folder copy;
  copy.write(wire::manifest_file, R"({"format": "culprit-recording", "version": 999})");
  EXPECT_FALSE(analyses(copy.path, false));
}

}  // namespace
}  // namespace culprit::test
