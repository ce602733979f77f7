// Stands in for libFuzzer: it runs each file, and some of that file's beginnings.

#include <cstdint>

#include "base/files.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

int main(int count, char** words) {
  for (int i = 1; i < count; ++i) {
    const std::optional<std::string> input = culprit::read_file(words[i]);
    if (!input) return 1;
    for (std::size_t cut = 0; cut <= input->size(); cut += 7)
      LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(input->data()), input->size() - cut);
  }
  return count > 1 ? 0 : 1;
}
