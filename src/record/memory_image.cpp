#include "record/memory_image.hpp"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "record/proc.hpp"

namespace culprit::record {
namespace {

constexpr std::uint64_t largest_image = 512U << 20U;

template <class Value>
std::vector<Value> read_values(const Descriptor& memory, std::uint64_t address, std::size_t count) {
  const std::string bytes = read_memory(memory, address, count * sizeof(Value));
  std::vector<Value> values(bytes.size() / sizeof(Value));
  bytes.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(Value));
  return values;
}

/// Section headers are not loaded, but the readers of symbols go by them. These are made from the segments.
class SectionMaker {
 public:
  SectionMaker(const std::vector<Elf64_Phdr>& segments, std::uint64_t bias) : segments_(segments), bias_(bias) {}

  static constexpr Elf64_Half strings_number = 1;

  std::vector<Elf64_Shdr> make(const Descriptor& memory) {
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type != PT_DYNAMIC || segment.p_filesz > largest_image) continue;
      for (const Elf64_Dyn& entry :
           read_values<Elf64_Dyn>(memory, bias_ + segment.p_vaddr, segment.p_filesz / sizeof(Elf64_Dyn)))
        dynamic_[entry.d_tag] = entry.d_un.d_val;
    }
    std::vector<Elf64_Shdr> sections{{}, section_at(table(DT_STRTAB), dynamic_[DT_STRSZ], SHT_STRTAB)};
    Elf64_Shdr& symbols = sections.emplace_back(section_at(table(DT_SYMTAB), symbol_bytes(), SHT_DYNSYM));
    symbols.sh_link = strings_number;
    symbols.sh_entsize = sizeof(Elf64_Sym);
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type != PT_NOTE) continue;
      sections.emplace_back(section_at(segment.p_vaddr, segment.p_filesz, SHT_NOTE)).sh_addralign = segment.p_align;
    }
    return sections;
  }

 private:
  /// Its address before relocation. Some loaders add the bias to these entries, and some do not.
  std::uint64_t table(Elf64_Sxword tag) { return dynamic_[tag] - (dynamic_[tag] >= bias_ ? bias_ : 0); }

  /// No entry gives this, but the symbols end where the next table begins.
  std::uint64_t symbol_bytes() {
    std::uint64_t least = 0;
    for (const Elf64_Sxword tag : {DT_STRTAB, DT_HASH, DT_GNU_HASH, DT_VERSYM, DT_VERDEF, DT_VERNEED, DT_RELA}) {
      const std::uint64_t distance = table(tag) - table(DT_SYMTAB);
      if (table(tag) > table(DT_SYMTAB) && (least == 0 || distance < least)) least = distance;
    }
    return least / sizeof(Elf64_Sym) * sizeof(Elf64_Sym);
  }

  /// Empty unless all of it is in one segment.
  [[nodiscard]] Elf64_Shdr section_at(std::uint64_t address, std::uint64_t size, Elf64_Word type) const {
    for (const Elf64_Phdr& segment : segments_) {
      const std::uint64_t into = address - segment.p_vaddr;
      if (segment.p_type != PT_LOAD || into >= segment.p_filesz || size > segment.p_filesz - into) continue;
      return {.sh_type = type,
              .sh_flags = SHF_ALLOC,
              .sh_addr = address,
              .sh_offset = segment.p_offset + into,
              .sh_size = size};
    }
    return {.sh_type = type};
  }

  const std::vector<Elf64_Phdr>& segments_;
  std::uint64_t bias_;
  std::map<Elf64_Sxword, std::uint64_t> dynamic_;
};

}  // namespace

std::string read_memory(const Descriptor& memory, std::uint64_t address, std::size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(std::max<ssize_t>(pread(memory.get(), bytes.data(), count, static_cast<off_t>(address)), 0));
  return bytes;
}

std::shared_ptr<symbols::Binary> rebuild_binary(const Descriptor& memory, std::uint64_t header_address,
                                                const std::string& path) {
  const auto headers = read_values<Elf64_Ehdr>(memory, header_address, 1);
  if (headers.empty() || std::memcmp(headers.front().e_ident, ELFMAG, SELFMAG) != 0) return nullptr;
  Elf64_Ehdr header = headers.front();
  const auto segments = read_values<Elf64_Phdr>(memory, header_address + header.e_phoff, header.e_phnum);
  const auto first = std::ranges::find(segments, Elf64_Word{PT_LOAD}, &Elf64_Phdr::p_type);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || first == segments.end()) return nullptr;
  const std::uint64_t bias = header_address - (first->p_vaddr - first->p_offset);

  std::string image(sizeof header, '\0');
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_LOAD) continue;
    if (segment.p_offset > largest_image || segment.p_filesz > largest_image - segment.p_offset) return nullptr;
    image.resize(std::max<std::size_t>(image.size(), segment.p_offset + segment.p_filesz));
    const std::string bytes = read_memory(memory, bias + segment.p_vaddr, segment.p_filesz);
    image.replace(segment.p_offset, bytes.size(), bytes);
  }
  const std::vector<Elf64_Shdr> sections = SectionMaker(segments, bias).make(memory);
  image.resize((image.size() / page_bytes + 1) * page_bytes);
  header.e_shoff = image.size();
  header.e_shentsize = sizeof(Elf64_Shdr);
  header.e_shnum = static_cast<Elf64_Half>(sections.size());
  header.e_shstrndx = SectionMaker::strings_number;
  std::memcpy(image.data(), &header, sizeof header);
  image.append(reinterpret_cast<const char*>(sections.data()), sections.size() * sizeof(Elf64_Shdr));

  Descriptor file(memfd_create("image", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), image)) return nullptr;
  return symbols::Binary::of_memory_image(std::move(file), path);
}

}  // namespace culprit::record
