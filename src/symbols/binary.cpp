#include "symbols/binary.hpp"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fmt/format.h>
#include <gelf.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/units.hpp"

namespace culprit::symbols {
namespace {

/// Every 64-bit process on a machine has the same one, so ours stands for the program's.
Descriptor open_vdso() {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  Descriptor copy(memfd_create("vdso", MFD_CLOEXEC));
  if (header == nullptr || !copy) return {};
  const std::size_t bytes = header->e_shoff + std::size_t{header->e_shnum} * header->e_shentsize;
  return write_all(copy.get(), {reinterpret_cast<const char*>(header), bytes}) ? std::move(copy) : Descriptor();
}

}  // namespace

void ElfCloser::operator()(Elf* elf) const { elf_end(elf); }

std::string build_id_of(Elf* elf) {
  const void* bytes = nullptr;
  const ssize_t count = dwelf_elf_gnu_build_id(elf, &bytes);
  std::string text;
  for (ssize_t i = 0; i < count; ++i) text += fmt::format("{:02x}", static_cast<const unsigned char*>(bytes)[i]);
  return text;
}

std::shared_ptr<Binary> Binary::open(const std::string& file, const std::string& path) {
  return read(file == "[vdso]" ? open_vdso() : open_regular(file), path);
}

std::shared_ptr<Binary> Binary::of_memory_image(Descriptor file, const std::string& path) {
  std::shared_ptr<Binary> binary = read(std::move(file), path);
  if (binary) binary->is_memory_image_ = true;
  return binary;
}

std::shared_ptr<Binary> Binary::read(Descriptor file, const std::string& path) {
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  auto binary = std::make_shared<Binary>();
  binary->path_ = path;
  binary->file_ = std::move(file);
  const ElfHandle elf = binary->file_ ? binary->elf() : nullptr;
  std::size_t count = 0;
  if (!elf || gelf_getclass(elf.get()) != ELFCLASS64 || elf_getphdrnum(elf.get(), &count) != 0) return nullptr;

  binary->headers_.push_back({.file_bytes = sizeof(Elf64_Ehdr)});
  if (const Elf64_Ehdr* header = elf64_getehdr(elf.get()))
    binary->headers_.push_back({.offset = header->e_phoff, .file_bytes = count * sizeof(Elf64_Phdr)});
  for (std::size_t i = 0; i < count; ++i) {
    GElf_Phdr header;
    if (gelf_getphdr(elf.get(), static_cast<int>(i), &header) == nullptr) continue;
    const Segment segment{header.p_vaddr,
                          header.p_offset,
                          header.p_filesz,
                          header.p_memsz,
                          (header.p_flags & PF_X) != 0,
                          (header.p_flags & PF_W) != 0};
    if (header.p_type == PT_LOAD) binary->segments_.push_back(segment);
    if (header.p_type == PT_NOTE) binary->headers_.push_back(segment);
    if (header.p_type == PT_GNU_EH_FRAME) binary->unwind_index_ = segment;
    if (header.p_type == PT_GNU_RELRO) binary->protected_ = {header.p_vaddr, header.p_memsz};
    if (header.p_type == PT_INTERP) binary->is_static_ = false;
  }
  struct stat status{};
  fstat(binary->file_.get(), &status);
  binary->stamp_ = fmt::format("{}:{}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  if (path != "[vdso]")
    binary->file_key_ = {status.st_dev, status.st_ino, status.st_mtim.tv_sec * second + status.st_mtim.tv_nsec};
  binary->build_id_ = build_id_of(elf.get());
  for (const char* name : {".plt", ".plt.sec", ".plt.got"}) binary->stubs_.push_back(binary->section(name));
  return binary;
}

// Read, not mapped: a file that is overwritten in place would raise SIGBUS.
ElfHandle Binary::elf() const { return ElfHandle(elf_begin(file_.get(), ELF_C_READ, nullptr)); }

std::uint64_t Binary::first_address() const { return segments_.empty() ? 0 : segments_.front().address; }

std::uint64_t Binary::end_address() const {
  return segments_.empty() ? 0 : segments_.back().address + segments_.back().memory_bytes;
}

std::string Binary::bytes_in_file(std::uint64_t offset, std::size_t count) const {
  std::string bytes(count, '\0');
  bytes.resize(std::max<ssize_t>(pread(file_.get(), bytes.data(), count, static_cast<off_t>(offset)), 0));
  return bytes;
}

std::string Binary::bytes_at(std::uint64_t address, std::size_t count) const {
  for (const Segment& segment : segments_) {
    const std::uint64_t into = address - segment.address;
    if (into < segment.file_bytes)
      return bytes_in_file(segment.offset + into, std::min<std::size_t>(count, segment.file_bytes - into));
  }
  return {};
}

std::vector<Extent> Binary::code() const {
  std::vector<Extent> all;
  for (const Segment& segment : segments_) {
    if (segment.is_code) all.push_back({segment.address, segment.file_bytes});
  }
  return all;
}

bool Binary::is_writable(std::uint64_t address) const {
  return !protected_.holds(address) && std::ranges::any_of(segments_, [&](const Segment& segment) {
    return segment.is_writable && address - segment.address < segment.memory_bytes;
  });
}

bool Binary::is_stub(std::uint64_t address) const {
  return std::ranges::any_of(stubs_, [&](const Extent& stubs) { return stubs.holds(address); });
}

Extent Binary::section(std::string_view name) const {
  const ElfHandle file = elf();
  std::size_t names = 0;
  elf_getshdrstrndx(file.get(), &names);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.get(), section)) != nullptr;) {
    GElf_Shdr header;
    const char* own = gelf_getshdr(section, &header) != nullptr ? elf_strptr(file.get(), names, header.sh_name) : "";
    if (own != nullptr && own == name) return {header.sh_addr, header.sh_size};
  }
  return {};
}

std::vector<std::uint64_t> Binary::function_starts() const {
  // Every linker writes this index as a 12-byte header and then sorted pairs of 32-bit offsets.
  constexpr std::size_t most_bytes = 256U << 20U;
  const std::string index = bytes_at(unwind_index_.address, std::min(unwind_index_.file_bytes, most_bytes));
  std::vector<std::uint64_t> starts;
  if (index.size() < 12 || index[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4)) return starts;
  for (std::size_t at = 12; at + 8 <= index.size(); at += 8) {
    std::int32_t offset = 0;
    std::memcpy(&offset, &index[at], sizeof offset);
    starts.push_back(unwind_index_.address + offset);
  }
  return starts;
}

}  // namespace culprit::symbols
