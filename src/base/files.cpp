#include "base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "base/error.hpp"
#include "base/interrupt.hpp"

namespace culprit {

Descriptor::~Descriptor() {
  const int cause = errno;
  if (number_ >= 0) close(number_);
  errno = cause;
}

TemporaryFolder::TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  const Path parent = chosen != nullptr && chosen[0] != '\0' ? chosen : "/tmp";
  std::string name = parent / "culprit-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw Error("cannot make a folder in " + parent.string() + ": " + system_cause() + ". Set TMPDIR to another.");
  path_ = name;
  note_draft(path_);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code problem;
  std::filesystem::remove_all(path_, problem);
  forget_draft(path_);
}

Descriptor open_regular(const Path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  if (!S_ISREG(status.st_mode)) {
    errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    return {};
  }
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

std::optional<std::string> read_file(const Path& path, std::size_t limit) {
  const Descriptor file = open_regular(path);
  if (!file) return std::nullopt;
  std::string content;
  std::array<char, 16384> buffer;
  while (content.size() < limit) {
    const ssize_t got = read(file.get(), buffer.data(), std::min(buffer.size(), limit - content.size()));
    if (got == 0) break;
    if (got > 0) {
      content.append(buffer.data(), got);
    } else if (errno != EINTR) {
      return std::nullopt;
    }
  }
  return content;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t put = write(descriptor, bytes.data(), bytes.size());
    if (put < 0 && errno != EINTR) return false;
    if (put > 0) bytes.remove_prefix(put);
  }
  return true;
}

bool replace_file(const Path& path, std::string_view bytes) {
  const std::string draft = path.string() + ".new";
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (file && write_all(file.get(), bytes) && rename(draft.c_str(), path.c_str()) == 0) return true;
  const int cause = errno;
  unlink(draft.c_str());
  errno = cause;
  return false;
}

std::string system_cause() { return std::generic_category().message(errno); }

Path installation_prefix() { return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path(); }

}  // namespace culprit
