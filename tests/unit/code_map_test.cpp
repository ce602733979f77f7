#include "symbols/code_map.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <sys/mman.h>
#include <unistd.h>

namespace culprit::symbols {
namespace {

CodeMap map_of(const std::string& bytes, CodeMap::Format format = CodeMap::Format::perf_map, bool complete = true) {
  Descriptor file(memfd_create("code-map", MFD_CLOEXEC));
  EXPECT_EQ(write(file.get(), bytes.data(), bytes.size()), std::ssize(bytes));
  CodeMap map(std::move(file), format);
  map.refresh(complete);
  return map;
}

GeneratedPlace place_at(const CodeMap& map, std::uint64_t address) {
  return map.find(address, second).value_or(GeneratedPlace());
}

TEST(CodeMap, ReadsAPerfMapHoweverItIsWritten) {
  for (const char* text : {"1000 20 hot loop\n", "0x1000 0x20 hot loop\r\n", "\xEF\xBB\xBF 1000\t20  hot loop \n\n",
                           "a title\n1000 20 hot loop", "1000 40 cold loop\n1000 20 hot loop\n"}) {
    EXPECT_EQ(place_at(map_of(text), 0x101F).function, "hot loop") << text;
    EXPECT_EQ(place_at(map_of(text), 0x1040).function, "") << text;
  }
}

TEST(CodeMap, WaitsForTheRestOfALine) {
  EXPECT_EQ(place_at(map_of("1000 20 hot lo", CodeMap::Format::perf_map, false), 0x1000).function, "");
}

TEST(CodeMap, TakesV8sNamesApart) {
  const GeneratedPlace place = place_at(map_of("1000 20 JS:*get size file:///my app/a.mjs:3:21\n"), 0x1000);
  EXPECT_EQ(std::tie(place.function, place.file, place.line), std::tuple("get size", "/my app/a.mjs", 3));
}

TEST(CodeMap, NamesNothingFromADamagedDump) {
  const std::string header = std::string("DTiJ\1\0\0\0\x28", 9) + std::string(31, '\0');
  EXPECT_TRUE(rc::check([&](const std::string& rest) {
    RC_ASSERT(place_at(map_of(header + rest, CodeMap::Format::jitdump), 0x1000).function.empty());
    RC_ASSERT(place_at(map_of(rest, CodeMap::Format::jitdump), 0x1000).function.empty());
  }));
}

}  // namespace
}  // namespace culprit::symbols
