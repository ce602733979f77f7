#include "runtime/binding/module.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>

#include "runtime/x86_64.hpp"

// The linker defines this at the start of the runtime's image. Its code lies between that and its dynamic section.
[[gnu::visibility("hidden")]] extern const char runtime_begin[] asm("__ehdr_start");

namespace culprit::runtime {
namespace {

constexpr std::uint64_t page_bytes = 4096;
constexpr unsigned hidden_version = 0x8000;

std::uint64_t page_of(std::uint64_t address) { return address & ~(page_bytes - 1); }

std::uint32_t gnu_hash_of(const char* name) {
  std::uint32_t hash = 5381;
  for (; *name != '\0'; ++name) hash = hash * 33 + static_cast<unsigned char>(*name);
  return hash;
}

std::uint32_t elf_hash_of(const char* name) {
  std::uint32_t hash = 0;
  for (; *name != '\0'; ++name) {
    hash = (hash << 4U) + static_cast<unsigned char>(*name);
    hash ^= hash >> 24U & 0xF0U;
  }
  return hash & 0x0FFFFFFFU;
}

int protection_of(const Segment& segment) {
  return PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) | ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
}

}  // namespace

bool is_same_text(const char* one, const char* other) {
  for (; *one == *other; ++one, ++other) {
    if (*one == '\0') return true;
  }
  return false;
}

bool is_runtimes(const void* address) { return address >= runtime_begin && address < _DYNAMIC; }

Module::Module(const dl_phdr_info& loaded)
    : path_(loaded.dlpi_name), bias_(loaded.dlpi_addr), segments_(loaded.dlpi_phdr, loaded.dlpi_phnum) {
  for (const Segment& segment : segments_) {
    if (segment.p_type == PT_DYNAMIC) read_dynamic_section(reinterpret_cast<const ElfW(Dyn)*>(bias_ + segment.p_vaddr));
  }
}

void Module::read_dynamic_section(const ElfW(Dyn) * entry) {
  const Relocation* data = nullptr;
  const Relocation* calls = nullptr;
  std::size_t data_count = 0;
  std::size_t call_count = 0;
  std::size_t relative_count = 0;
  const ElfW(Dyn)* soname = nullptr;
  for (; entry->d_tag != DT_NULL; ++entry) {
    const std::uint64_t value = entry->d_un.d_val;
    // The loader has added the bias, unless this section is read-only, as the vDSO's is.
    void* const table = reinterpret_cast<void*>(value < bias_ ? value + bias_ : value);
    switch (entry->d_tag) {
      case DT_SYMTAB: symbols_ = static_cast<Symbol*>(table); break;
      case DT_STRTAB: strings_ = static_cast<const char*>(table); break;
      case DT_VERSYM: versions_ = static_cast<const ElfW(Half)*>(table); break;
      case DT_GNU_HASH: gnu_hash_ = static_cast<const std::uint32_t*>(table); break;
      case DT_HASH: elf_hash_ = static_cast<const std::uint32_t*>(table); break;
      case DT_RELA: data = static_cast<const Relocation*>(table); break;
      case DT_JMPREL: calls = static_cast<const Relocation*>(table); break;
      case DT_RELASZ: data_count = value / sizeof(Relocation); break;
      case DT_PLTRELSZ: call_count = value / sizeof(Relocation); break;
      case DT_RELACOUNT: relative_count = value; break;
      case DT_SONAME: soname = entry; break;
      default: break;
    }
  }
  if (symbols_ == nullptr || strings_ == nullptr) {
    gnu_hash_ = elf_hash_ = nullptr;
    return;
  }
  if (soname != nullptr) soname_ = strings_ + soname->d_un.d_val;
  // Those that name no symbol come first, and in a large library are most.
  if (data != nullptr) data_relocations_ = std::span(data, data_count).subspan(std::min(relative_count, data_count));
  if (calls != nullptr) call_relocations_ = {calls, call_count};
}

const Segment* Module::segment_of(const void* address) const {
  const std::uint64_t offset = reinterpret_cast<std::uint64_t>(address) - bias_;
  for (const Segment& segment : segments_) {
    if (segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz) return &segment;
  }
  return nullptr;
}

bool Module::is_placed_like(const Module& other) const {
  return bias_ == other.bias_ && symbols_ == other.symbols_ && strings_ == other.strings_;
}

void Module::consider(std::uint32_t index, const char* name, Definitions& found) const {
  Symbol& symbol = symbols_[index];
  if (symbol.st_shndx != SHN_UNDEF && found.count < Definitions::most && is_same_text(name_of(symbol), name))
    found.symbols[found.count++] = &symbol;
}

Definitions Module::definitions(const char* name) const {
  Definitions found{};
  if (gnu_hash_ != nullptr && gnu_hash_[0] != 0) {
    // Four words (buckets, the first hashed symbol, the filter's size and shift), the filter, the buckets, the chains.
    const std::uint32_t hash = gnu_hash_of(name);
    const std::uint32_t first_hashed = gnu_hash_[1];
    const std::uint32_t* buckets = gnu_hash_ + 4 + gnu_hash_[2] * 2;
    const std::uint32_t* chains = buckets + gnu_hash_[0];
    for (std::uint32_t index = buckets[hash % gnu_hash_[0]]; index != 0; ++index) {
      const std::uint32_t link = chains[index - first_hashed];
      if ((link | 1U) == (hash | 1U)) consider(index, name, found);
      if ((link & 1U) != 0) break;
    }
  } else if (elf_hash_ != nullptr && elf_hash_[0] != 0) {
    // Two words (buckets and symbols), the buckets, the chains.
    const std::uint32_t* buckets = elf_hash_ + 2;
    const std::uint32_t* chains = buckets + elf_hash_[0];
    for (std::uint32_t index = buckets[elf_hash_of(name) % elf_hash_[0]]; index != 0; index = chains[index])
      consider(index, name, found);
  }
  return found;
}

Symbol* Module::find(const char* name) const {
  for (Symbol* symbol : definitions(name)) {
    if (!is_old_version(*symbol)) return symbol;
  }
  return nullptr;
}

bool Module::is_old_version(const Symbol& symbol) const {
  return versions_ != nullptr && (versions_[&symbol - symbols_] & hidden_version) != 0;
}

bool Editor::redefine(Symbol& symbol, void* entry) {
  return write(&symbol.st_value, reinterpret_cast<std::uint64_t>(entry) - module_.bias());
}

bool Editor::write(void* word, std::uint64_t value) {
  const auto address = reinterpret_cast<std::uint64_t>(word);
  if (address - begin_ >= end_ - begin_) {
    const Segment* segment = module_.segment_of(word);
    if (segment == nullptr) return false;
    int protection = protection_of(*segment);
    std::uint64_t begin = page_of(module_.bias() + segment->p_vaddr);
    std::uint64_t end = page_of(module_.bias() + segment->p_vaddr + segment->p_memsz + page_bytes - 1);
    for (const Segment& relro : module_.segments()) {
      // The loader has made the whole pages of this part read-only.
      const std::uint64_t relro_begin = page_of(module_.bias() + relro.p_vaddr);
      const std::uint64_t relro_end = page_of(module_.bias() + relro.p_vaddr + relro.p_memsz);
      if (relro.p_type != PT_GNU_RELRO || address < relro_begin || address >= relro_end) continue;
      protection = PROT_READ;
      begin = relro_begin;
      end = relro_end;
    }
    if ((protection & PROT_WRITE) == 0) {
      protect();
      // Older linkers put code in the same segment, and another thread may be running it.
      if (raw_syscall(SYS_mprotect, begin, end - begin, protection | PROT_WRITE) != 0) return false;
      protection_ = protection;
      begin_ = begin;
      end_ = end;
    }
  }
  __atomic_store_n(static_cast<std::uint64_t*>(word), value, __ATOMIC_RELEASE);
  return true;
}

void Editor::protect() {
  if (end_ != begin_) raw_syscall(SYS_mprotect, begin_, end_ - begin_, protection_);
  begin_ = end_ = 0;
}

}  // namespace culprit::runtime
