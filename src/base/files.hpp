#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace culprit {

using Path = std::filesystem::path;

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

/// A new folder in $TMPDIR, which is removed with all that is in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] const Path& path() const { return path_; }

 private:
  Path path_;
};

/// Opens a regular file for reading. Anything else is refused, since a FIFO or a device could block for ever.
Descriptor open_regular(const Path& path);

/// The first `limit` bytes of a regular file, or nothing if it cannot be read.
std::optional<std::string> read_file(const Path& path, std::size_t limit = std::size_t{64} << 20);

// These return false and leave the cause in errno.
bool write_all(int descriptor, std::string_view bytes);
/// Readers see the old content or the new, never a part.
bool replace_file(const Path& path, std::string_view bytes);

/// The text for the current errno.
std::string system_cause();

/// The folder that holds Culprit's bin/, lib/ and share/.
Path installation_prefix();

}  // namespace culprit
