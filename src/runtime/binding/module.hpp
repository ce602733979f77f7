#pragma once

// A loaded executable or library, read from its tables in memory. Nothing here calls another library, so it works
// before libc and the program's allocator are set up, and leaves errno and dlerror() alone.

#include <link.h>

#include <cstdint>
#include <span>

namespace culprit::runtime {

using Symbol = ElfW(Sym);
using Relocation = ElfW(Rela);
using Segment = ElfW(Phdr);

/// strcmp, which a sanitizer or a preloaded library might intercept too early.
bool is_same_text(const char* one, const char* other);

/// The definitions of one name in one module. There are several only if they have versions.
struct Definitions {
  static constexpr unsigned most = 4;
  Symbol* symbols[most];
  unsigned count;

  [[nodiscard]] Symbol* const* begin() const { return symbols; }
  [[nodiscard]] Symbol* const* end() const { return symbols + count; }
};

class Module {
 public:
  constexpr Module() = default;
  explicit Module(const dl_phdr_info& loaded);

  /// Empty for the executable.
  [[nodiscard]] const char* path() const { return path_; }
  [[nodiscard]] const char* soname() const { return soname_; }
  [[nodiscard]] std::uint64_t bias() const { return bias_; }
  [[nodiscard]] std::span<const Segment> segments() const { return segments_; }
  [[nodiscard]] const Segment* segment_of(const void* address) const;
  [[nodiscard]] bool holds(const void* address) const { return segment_of(address) != nullptr; }
  /// Whether the other describes a module of the same layout in the same place.
  [[nodiscard]] bool is_placed_like(const Module& other) const;

  [[nodiscard]] Definitions definitions(const char* name) const;
  /// The default version of a function or variable, or null.
  [[nodiscard]] Symbol* find(const char* name) const;
  [[nodiscard]] bool defines(const char* name) const { return find(name) != nullptr; }
  [[nodiscard]] bool is_old_version(const Symbol& symbol) const;
  [[nodiscard]] const char* name_of(const Symbol& symbol) const { return strings_ + symbol.st_name; }
  [[nodiscard]] void* address_of(const Symbol& symbol) const {
    return reinterpret_cast<void*>(bias_ + symbol.st_value);
  }

  /// Calls `visit(slot, symbol, is_call)` for each word in which the loader puts a symbol's address. The slot of a call
  /// that is bound lazily points into this module until then.
  template <class Visit>
  void for_each_reference(Visit visit) const {
    for (const std::span<const Relocation> table : {data_relocations_, call_relocations_}) {
      for (const Relocation& relocation : table) {
        const auto type = ELF64_R_TYPE(relocation.r_info);
        const bool is_word = type == R_X86_64_GLOB_DAT || type == R_X86_64_JUMP_SLOT ||
                             (type == R_X86_64_64 && relocation.r_addend == 0);
        if (!is_word || relocation.r_offset % sizeof(void*) != 0) continue;
        visit(*reinterpret_cast<void**>(bias_ + relocation.r_offset), symbols_[ELF64_R_SYM(relocation.r_info)],
              type == R_X86_64_JUMP_SLOT);
      }
    }
  }

 private:
  void read_dynamic_section(const ElfW(Dyn) * entry);
  void consider(std::uint32_t index, const char* name, Definitions& found) const;

  const char* path_ = "";
  const char* soname_ = "";
  std::uint64_t bias_ = 0;
  std::span<const Segment> segments_;
  Symbol* symbols_ = nullptr;
  const char* strings_ = nullptr;
  const ElfW(Half) * versions_ = nullptr;
  const std::uint32_t* gnu_hash_ = nullptr;
  const std::uint32_t* elf_hash_ = nullptr;
  std::span<const Relocation> data_relocations_;
  std::span<const Relocation> call_relocations_;
};

/// Writes words in a module's read-only tables, and protects them again when it goes out of scope.
class Editor {
 public:
  explicit Editor(const Module& module) : module_(module) {}
  ~Editor() { protect(); }
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;

  /// From now on the loader binds the symbol to `entry`. False if the system refuses.
  bool redefine(Symbol& symbol, void* entry);
  bool write(void* word, std::uint64_t value);

 private:
  void protect();

  const Module& module_;
  std::uint64_t begin_ = 0;  ///< Of the pages that are open for writing.
  std::uint64_t end_ = 0;
  int protection_ = 0;  ///< What they had before.
};

/// Calls `visit(module, place)` in the order of loading, for all but the first `skipped`. It takes the loader's lock.
template <class Visit>
void for_each_module(unsigned skipped, Visit visit) {
  struct Walk {
    Visit& visit;
    unsigned skipped;
    unsigned place;
  } walk{visit, skipped, 0};
  dl_iterate_phdr(
      [](dl_phdr_info* loaded, std::size_t /*size*/, void* context) {
        auto& state = *static_cast<Walk*>(context);
        if (state.place >= state.skipped) state.visit(Module(*loaded), state.place);
        ++state.place;
        return 0;
      },
      &walk);
}

/// Whether the address is in the runtime's own code.
bool is_runtimes(const void* address);

}  // namespace culprit::runtime
