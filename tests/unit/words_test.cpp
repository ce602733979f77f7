#include "report/words.hpp"

#include <gtest/gtest.h>

namespace culprit::report {
namespace {

TEST(Words, NumbersHaveNoExponent) {
  EXPECT_EQ(format_number(37'812.4), "37,812");
  EXPECT_EQ(format_number(-1500), "-1,500");
  EXPECT_EQ(format_number(12.54), "12.5");
  EXPECT_EQ(format_number(99.99), "100");
  EXPECT_EQ(format_number(2), "2");
  EXPECT_EQ(format_number(0), "0");
  EXPECT_EQ(format_number(4.945e-6, 4), "0.000004945");
  EXPECT_EQ(format_number(1e300), "1e+300");
}

TEST(Words, AChangeOfLengthHasNoSign) {
  EXPECT_EQ(compare_lengths(0.14, 0.62), "4.4 times as long");
  EXPECT_EQ(compare_lengths(1, 1.03), "3% longer");
  EXPECT_EQ(compare_lengths(2, 1.5), "25% shorter");
}

TEST(Words, ALongCommandKeepsItsProgram) {
  EXPECT_EQ(abridge_command({"mpirun", "--oversubscribe", "./app"}, 40), "mpirun --oversubscribe ./app");
  EXPECT_EQ(abridge_command({"mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2", "./app"}, 40),
            "mpirun [...] -n 2 ./app");
  EXPECT_EQ(abridge_command({"./app", "first=1000000", "second=2000000", "third=3000000"}, 40),
            "./app first=1000000 second=2000000 [...]");
  EXPECT_EQ(abridge_command({"/a/folder/with/a/name/that/is/much/too/long/app", "4"}, 40), "app 4");
  EXPECT_EQ(abridge_command({"sh", "-c", std::string(100, 'x')}, 20), "sh -c xxxxxxxxxxxx...");
}

}  // namespace
}  // namespace culprit::report
