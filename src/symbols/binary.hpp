#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/files.hpp"

struct Elf;

namespace culprit::symbols {

struct ElfCloser {
  void operator()(Elf* elf) const;
};
using ElfHandle = std::unique_ptr<Elf, ElfCloser>;

struct Extent {
  std::uint64_t address = 0;  ///< Before relocation.
  std::uint64_t size = 0;

  [[nodiscard]] bool holds(std::uint64_t place) const { return place - address < size; }
};

/// An executable or library. It stays open, so replacing the file does not change what it says.
/// Addresses are as in the file, before relocation. Any thread may use it.
class Binary {
 public:
  struct Segment {
    std::uint64_t address, offset, file_bytes, memory_bytes;
    bool is_code, is_writable;
  };
  /// A file's device, inode and time of change in nanoseconds.
  using FileKey = std::tuple<std::uint64_t, std::uint64_t, std::int64_t>;

  /// Null unless `path` is a 64-bit ELF file. "[vdso]" is the kernel's own library.
  static std::shared_ptr<Binary> open(const std::string& path) { return open(path, path); }
  /// The same for a file that is reached in another way, such as through /proc. `path` is what to call it.
  static std::shared_ptr<Binary> open(const std::string& file, const std::string& path);
  /// The same for a stand-in that was made from a process's memory.
  static std::shared_ptr<Binary> of_memory_image(Descriptor file, const std::string& path);

  /// A handle of its own for the caller, since libelf's are not thread-safe.
  [[nodiscard]] ElfHandle elf() const;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::string& build_id() const { return build_id_; }
  /// Differs after a rebuild.
  [[nodiscard]] const std::string& identity() const { return build_id_.empty() ? stamp_ : build_id_; }
  [[nodiscard]] const FileKey& file_key() const { return file_key_; }
  /// When the open file was last written, in nanoseconds since 1970. 0 for the vdso.
  [[nodiscard]] std::int64_t modified_ns() const { return std::get<2>(file_key_); }
  [[nodiscard]] bool is_memory_image() const { return is_memory_image_; }
  [[nodiscard]] bool is_static() const { return is_static_; }
  [[nodiscard]] std::uint64_t first_address() const;
  [[nodiscard]] std::uint64_t end_address() const;

  /// Those that are loaded.
  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }
  /// The ELF header, the table of segments and the notes: what tells builds apart, and no loader changes.
  [[nodiscard]] const std::vector<Segment>& headers() const { return headers_; }

  /// Up to `count` bytes at `offset` in the file.
  [[nodiscard]] std::string bytes_in_file(std::uint64_t offset, std::size_t count) const;
  /// Up to `count` bytes at `address`.
  [[nodiscard]] std::string bytes_at(std::uint64_t address, std::size_t count) const;

  /// The start of every function that has unwind data, in order. A stripped file still has these.
  [[nodiscard]] std::vector<std::uint64_t> function_starts() const;

  [[nodiscard]] std::vector<Extent> code() const;
  /// What the loader makes read-only once it has relocated the file. It may be empty.
  [[nodiscard]] Extent protected_data() const { return protected_; }
  /// Whether the program itself could write there.
  [[nodiscard]] bool is_writable(std::uint64_t address) const;
  /// Whether it is in one of the linker's jumps to another file's function.
  [[nodiscard]] bool is_stub(std::uint64_t address) const;
  /// Empty if there is none.
  [[nodiscard]] Extent section(std::string_view name) const;

 private:
  static std::shared_ptr<Binary> read(Descriptor file, const std::string& path);

  std::string path_;
  std::string build_id_;
  std::string stamp_;
  Descriptor file_;
  FileKey file_key_;
  std::vector<Segment> segments_;
  std::vector<Segment> headers_;
  Segment unwind_index_{};
  Extent protected_;
  std::vector<Extent> stubs_;
  bool is_static_ = true;
  bool is_memory_image_ = false;
};

/// In hexadecimal, or empty.
std::string build_id_of(Elf* elf);

}  // namespace culprit::symbols
