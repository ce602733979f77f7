#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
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
  /// Null unless `path` is a 64-bit ELF file. "[vdso]" is the kernel's own library.
  static std::shared_ptr<Binary> open(const std::string& path);

  /// A handle of its own for the caller, since libelf's are not thread-safe.
  [[nodiscard]] ElfHandle elf() const;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::string& build_id() const { return build_id_; }
  /// Differs after a rebuild.
  [[nodiscard]] const std::string& identity() const { return build_id_.empty() ? stamp_ : build_id_; }
  [[nodiscard]] bool is_static() const { return is_static_; }
  [[nodiscard]] std::uint64_t first_address() const;
  [[nodiscard]] std::uint64_t end_address() const;

  /// The address at which a page of code from `offset` in the file belongs.
  [[nodiscard]] std::optional<std::uint64_t> code_address(std::uint64_t offset) const;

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
  struct Segment {
    std::uint64_t address, offset, file_bytes, memory_bytes;
    bool is_code, is_writable;
  };

  std::string path_;
  std::string build_id_;
  std::string stamp_;
  Descriptor file_;
  std::vector<Segment> segments_;
  Segment unwind_index_{};
  Extent protected_;
  std::vector<Extent> stubs_;
  bool is_static_ = true;
};

/// In hexadecimal, or empty.
std::string build_id_of(Elf* elf);

}  // namespace culprit::symbols
