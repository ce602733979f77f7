#include "formats/otf2/library.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>

#include "base/error.hpp"
#include "base/text.hpp"

namespace culprit::formats::otf2 {
namespace {

namespace fs = std::filesystem;

constexpr char end_of_file = 2;
constexpr std::array fatal_signals{SIGSEGV, SIGBUS, SIGABRT, SIGFPE};

thread_local OTF2_ErrorCode first_error = OTF2_SUCCESS;

std::mutex guard_mutex;
int guards = 0;
std::string last_words;
std::array<struct sigaction, fatal_signals.size()> old_actions;

void die(int /*signal*/) {
  write_all(STDERR_FILENO, last_words);
  _exit(2);
}

/// The anchor's own stem or, if it was renamed, that of the only definitions beside it.
Path find_stem(const Path& anchor) {
  std::error_code problem;
  const auto has_definitions = [&](const Path& stem) {
    return fs::is_regular_file(Path(stem).concat(".def"), problem);
  };
  for (const Path& stem : {Path(anchor).replace_extension(), fs::canonical(anchor, problem).replace_extension()}) {
    if (has_definitions(stem)) return stem;
  }
  std::vector<Path> stems;
  for (const fs::directory_entry& entry : fs::directory_iterator(anchor.parent_path(), problem)) {
    const Path stem = Path(entry.path()).replace_extension();
    if (entry.path().extension() == ".def" && has_definitions(stem) && fs::is_directory(stem, problem))
      stems.push_back(stem);
  }
  if (stems.size() == 1) return stems.front();
  throw Error(fmt::format(
      "there is no {0}.def beside it. An OTF2 archive is the anchor, that file and the folder {0}; copy all three.",
      anchor.stem().string()));
}

Archive::Reader open_anchor(const Path& anchor) {
  silence_library();
  Archive::Reader reader(OTF2_Reader_Open(anchor.c_str()), OTF2_Reader_Close);
  if (!reader || OTF2_Reader_SetSerialCollectiveCallbacks(reader.get()) != OTF2_SUCCESS) {
    throw Error(fmt::format("OTF2 {} cannot open it ({}). Check it with otf2-print, and copy the archive again.",
                            OTF2_VERSION, library_error()));
  }
  return reader;
}

}  // namespace

void silence_library() {
  static std::once_flag once;
  std::call_once(once, [] {
    OTF2_Error_RegisterCallback(
        [](void* /*data*/, const char* /*file*/, std::uint64_t /*line*/, const char* /*function*/, OTF2_ErrorCode code,
           const char* /*format*/, va_list /*arguments*/) {
          if (first_error == OTF2_SUCCESS && code > OTF2_SUCCESS) first_error = code;
          return code;
        },
        nullptr);
  });
}

std::string library_error() { return OTF2_Error_GetDescription(std::exchange(first_error, OTF2_SUCCESS)); }

CrashGuard::CrashGuard(const Path& anchor) {
  const std::lock_guard lock(guard_mutex);
  if (guards++ > 0) return;
  last_words = fmt::format(
      "culprit: cannot read {}: reading it crashed, as the OTF2 library does on a damaged archive. Check it with "
      "otf2-print, and copy it again.\n",
      printable(anchor.string()));
  struct sigaction action{};
  action.sa_handler = die;
  for (std::size_t i = 0; i < fatal_signals.size(); ++i) sigaction(fatal_signals[i], &action, &old_actions[i]);
}

CrashGuard::~CrashGuard() {
  const std::lock_guard lock(guard_mutex);
  if (--guards > 0) return;
  for (std::size_t i = 0; i < fatal_signals.size(); ++i) sigaction(fatal_signals[i], &old_actions[i], nullptr);
}

bool is_whole(const Path& path) {
  const Descriptor file = open_regular(path);
  std::array<char, 4> last{};
  const off_t size = file ? lseek(file.get(), 0, SEEK_END) : 0;
  if (size < 4 || pread(file.get(), last.data(), last.size(), size - 4) != 4) return false;
  std::string_view end(last.data(), last.size());
  // An editor or a version control system may have added a line ending.
  while (end.ends_with('\n') || end.ends_with('\r')) end.remove_suffix(1);
  return end.ends_with("\x02\x01");
}

Archive::Archive(const Path& anchor) : anchor_(fs::absolute(anchor)), stem_(find_stem(anchor_)) {}

Path Archive::file_of(OTF2_LocationRef location, const char* ending) const {
  return stem_ / fmt::format("{}.{}", location, ending);
}

/// Returns the stem of new links to the anchor and the definitions.
Path Archive::mirror(const char* name) {
  if (!temporary_) temporary_.emplace();
  const Path folder = temporary_->path() / name;
  fs::remove_all(folder);
  fs::create_directory(folder);
  fs::create_symlink(anchor_, folder / "traces.otf2");
  fs::create_symlink(definitions(), folder / "traces.def");
  return folder / "traces";
}

Archive::Reader Archive::open() {
  if (anchor_ == Path(stem_).concat(".otf2")) return open_anchor(anchor_);
  Path stem = mirror("renamed");
  fs::create_symlink(stem_, stem);
  return open_anchor(stem.concat(".otf2"));
}

Archive::Reader Archive::open_mended(OTF2_LocationRef location) {
  Path stem = mirror("mended");
  fs::create_directory(stem);
  fs::create_symlink(file_of(location, "def"), stem / file_of(location, "def").filename());
  // Past the end of a file, the library would decode whatever its buffer held before.
  const Path copy = stem / file_of(location, "evt").filename();
  fs::copy_file(file_of(location, "evt"), copy);
  fs::permissions(copy, fs::perms::owner_write, fs::perm_options::add);
  const Descriptor file(::open(copy.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!write_all(file.get(), std::string(1024, end_of_file)))
    throw Error(fmt::format("a cut file cannot be mended in {}: {}. Set TMPDIR to a larger disk.",
                            stem.parent_path().string(), system_cause()));
  return open_anchor(stem.concat(".otf2"));
}

}  // namespace culprit::formats::otf2
