#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <numeric>

#include "base/column.hpp"
#include "base/files.hpp"
#include "base/sort.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "folder.hpp"
#include "models/difference.hpp"
#include "record/machine.hpp"
#include "record/while_loops.hpp"
#include "rules/engine.hpp"
#include "symbols/demangle.hpp"

namespace culprit::test {
namespace {

TEST(Units, AreReadAsPeopleWriteThem) {
  EXPECT_EQ(parse_duration("1.5 s", ""), 1500 * millisecond);
  EXPECT_EQ(parse_duration("2M", ""), 120 * second);
  EXPECT_EQ(parse_size("2GiB", ""), std::uint64_t{2} << 30U);
  EXPECT_EQ(parse_size("512k", ""), 512U << 10U);
  EXPECT_DOUBLE_EQ(parse_share("10%", ""), 0.1);
  for (const char* wrong : {"", "-1s", "nan", "1e99", "5 fortnights", "1,5s"})
    EXPECT_THROW(parse_duration(wrong, ""), Error);
}

TEST(PairedShare, IsSureOfAFixToATimeThatVariesByFactors) {
  const std::vector<double> before{2, 20, 4, 9, 3};
  const std::vector<double> after{1, 1, 1, 1, 1};
  EXPECT_LT(models::paired_difference(before, after, 0.05).low, 0);
  EXPECT_GT(models::paired_share(before, after, 0.05).low, 0.3);
  EXPECT_NEAR(models::paired_share({2, 4, 8}, {1, 2, 4}, 0.05).gain, 0.5, 1e-9);
  EXPECT_LT(models::paired_share({1, 1.2, 0.9}, {1.1, 1, 0.95}, 0.05).low, 0);
}

TEST(SortBy, KeepsEqualsInTheirOrder) {
  using Item = std::pair<bool, std::string>;
  EXPECT_TRUE(rc::check([](std::vector<Item> items) {
    std::vector<Item> expected = items;
    const auto key_of = [](const Item& item) { return item.second.size(); };
    std::ranges::stable_sort(expected, {}, key_of);
    sort_by(items, key_of);
    RC_ASSERT(items == expected);
    std::ranges::stable_sort(expected, std::greater(), &Item::first);
    rank_by(items, &Item::first);
    RC_ASSERT(items == expected);
  }));
}

TEST(Text, KeepsCharactersAndDropsControls) {
  EXPECT_EQ(printable("naïve \x1b[0m \xff\xc2\x9b"), "naïve ?[0m ???");
  EXPECT_EQ(shell_join({"echo", "it's", ""}), R"(echo 'it'\''s' '')");
}

TEST(Demangle, GivesEveryCopyOfAFunctionOneName) {
  EXPECT_EQ(symbols::demangle("_ZN9LAMMPS_NS9PairLJCut7computeEii"), "LAMMPS_NS::PairLJCut::compute");
  EXPECT_EQ(symbols::demangle("_ZN12_GLOBAL__N_14sortIiEEvPT_.constprop.0"), "sort");
  EXPECT_EQ(symbols::demangle("_ZN4GridIdElsEi"), "Grid::operator<<");
  EXPECT_EQ(symbols::demangle("_ZZ4mainENKUliE0_clEi"), "main::{lambda#2}");
  EXPECT_EQ(symbols::demangle("_ZN10rayon_core8registry9main_loop17h0123456789abcdefE"),
            "rayon_core::registry::main_loop");
  EXPECT_EQ(symbols::demangle("relax.cold"), "relax");
}

TEST(Quota, IsTheTightestAmongAGroupAndItsAncestors) {
  const Folder root;
  root.write("job/step/cpu.max", "max 100000\n");
  root.write("job/cpu.max", "150000 100000\n");
  root.write("job/cpu.stat", "nr_throttled 3\nthrottled_usec 2500\n");
  root.write("cpu/old/cpu.cfs_quota_us", "50000\n");
  root.write("cpu/old/cpu.cfs_period_us", "100000\n");
  root.write("cpu/old/cpu.stat", "throttled_time 7\n");
  const auto quota = [&](const char* membership) {
    const record::Quota found = record::find_quota(membership, root.path).value_or(record::Quota{});
    return std::pair(found.cores, found.throttled_ns);
  };
  EXPECT_EQ(quota("0::/job/step\n"), std::pair(1.5, 2500 * microsecond));
  EXPECT_EQ(quota("3:cpuset:/job\n2:cpu,cpuacct:/old\n"), std::pair(0.5, Ns{7}));
  EXPECT_EQ(quota("0::/\n"), std::pair(0.0, Ns{0}));
}

TEST(Column, KeepsItsRowsWhenItSpills) {
  limit_memory(1U << 20U);
  Column<std::int64_t> column;
  for (std::int64_t i = 1; i <= 1'000'000; ++i) column.push_back(i);
  limit_memory(default_memory_limit());
  EXPECT_EQ(std::accumulate(column.begin(), column.end(), std::int64_t{0}), 500'000'500'000);
  EXPECT_TRUE(contains(read_file("/proc/self/maps").value_or(""), "culprit-spill"));
}

TEST(Column, IsSearchedFromAnyHint) {
  const std::vector<int> rows{1, 3, 3, 3, 5, 8, 9, 9, 12};
  for (std::size_t start = 0; start <= rows.size() + 1; ++start) {
    for (int wanted = 0; wanted < 14; ++wanted) {
      std::size_t hint = start;
      EXPECT_EQ(search_from(rows, hint, [&](int row) { return row < wanted; }),
                std::ranges::lower_bound(rows, wanted) - rows.begin());
    }
  }
}

bool sleep_is_whole_loop(std::string_view source) {
  const std::vector<std::string_view> lines = lines_of(source);
  const auto sleep = std::ranges::find_if(lines, [](std::string_view line) { return contains(line, "sleep"); });
  return record::is_whole_while_loop(lines, sleep - lines.begin());
}

TEST(WhileLoops, ThatOnlySleepAreKnownInEveryStyle) {
  for (const char* source :
       {"  while (!done) sleep(1);\n  go();", "while(!done) { sleep(1); }",
        "\twhile (!done)\r\n\t\tsleep(1);\r\n\tgo();", "  while (!done)\n  {\n    // Not yet.\n    sleep(1);\n\n  }",
        "while jobs.empty():\n    sleep(1)\ngo()"})
    EXPECT_TRUE(sleep_is_whole_loop(source)) << source;
}

TEST(WhileLoops, ThatWorkTooOrNeverEndAreNoPolling) {
  for (const char* source : {"while (on) {\n  sleep(1);\n  beat();\n}", "while (on) {\n  beat();\n  sleep(1);\n}",
                             "while (on) { beat(); sleep(1); }", "while (true) sleep(1);", "while True:\n    sleep(1)",
                             "if (!done)\n  sleep(1);", "while (spin());\n  sleep(1);", "sleep(1);"})
    EXPECT_FALSE(sleep_is_whole_loop(source)) << source;
}

TEST(Rules, TreatTextAsText) {
  const Folder folder;
  folder.write("echo.clp",
               "(deftemplate in (slot text)) (deftemplate out (slot text))"
               "(defrule echo (in (text ?t)) => (assert (out (text (str-cat ?t (percent 0.5))))))");
  rules::Engine engine({folder.path / "echo.clp"});
  const std::string hostile = R"x(")) (exit) %s \ ?x)x";
  engine.add("in", {{{"text", hostile}}});
  engine.run();
  EXPECT_EQ(engine.facts("out").at(0).text("text"), hostile + "50%");
}

TEST(Rules, ThatDoNotLoadAreAnError) {
  const Folder folder;
  folder.write("broken.clp", "(defrule broken (in =>");
  EXPECT_THROW(rules::Engine({folder.path / "broken.clp"}), Error);
}

}  // namespace
}  // namespace culprit::test
