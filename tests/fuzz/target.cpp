// Reads its input as a trace of the format CULPRIT_FORMAT, and analyses it. For Paraver, what follows a zero byte is
// the .pcf file.

#include <unistd.h>

#include <fstream>

#include "analysis/analyse.hpp"
#include "base/error.hpp"
#include "findings/knowledge.hpp"
#include "formats/open.hpp"

namespace {

using namespace culprit;

struct Folder {
  Path path = std::filesystem::temp_directory_path() / ("culprit-fuzz-" + std::to_string(getpid()));
  Folder() { std::filesystem::create_directory(path); }
  ~Folder() { std::filesystem::remove_all(path); }
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const Folder folder;
  static const analysis::Settings settings =
      findings::settings_from(rules::Engine(findings::knowledge_files(CULPRIT_KNOWLEDGE)));
  const formats::Source source{formats::Source::Format::CULPRIT_FORMAT, {folder.path / "input.prv"}};
  std::string_view input(reinterpret_cast<const char*>(data), size);
  if (source.format == formats::Source::Format::paraver) {
    const std::size_t end = std::min(input.find('\0'), size);
    std::ofstream(folder.path / "input.pcf") << input.substr(std::min(end + 1, size));
    input = input.substr(0, end);
  }
  std::ofstream(source.paths.front()) << input;
  try {
    const formats::Recording recording = formats::read_trace(source, 1, true);
    analysis::analyse(recording.trace, settings, 1, true);
    formats::recognise(source.paths);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
