#include "symbols/debug_file.hpp"

#include <elfutils/libdwelf.h>
#include <zlib.h>

namespace culprit::symbols {
namespace {

bool belongs_to(const Binary& candidate, const Binary& binary, GElf_Word checksum) {
  if (!binary.build_id().empty()) return candidate.build_id() == binary.build_id();
  const ElfHandle elf = candidate.elf();
  std::size_t size = 0;
  const char* bytes = elf_rawfile(elf.get(), &size);
  return bytes != nullptr && crc32_z(0, reinterpret_cast<const Bytef*>(bytes), size) == checksum;
}

}  // namespace

std::shared_ptr<Binary> find_debug_file(const Binary& binary) {
  const Path system = "/usr/lib/debug";
  std::vector<Path> places;
  if (const std::string& id = binary.build_id(); id.size() > 2) {
    places.push_back(system / ".build-id" / id.substr(0, 2) / (id.substr(2) + ".debug"));
  }
  GElf_Word checksum = 0;
  const ElfHandle elf = binary.elf();
  if (const char* link = dwelf_elf_gnu_debuglink(elf.get(), &checksum)) {
    const Path folder = Path(binary.path()).parent_path();
    places.insert(places.end(), {folder / link, folder / ".debug" / link, system / folder.relative_path() / link});
  }
  for (const Path& place : places) {
    auto candidate = place == binary.path() ? nullptr : Binary::open(place);
    if (candidate && belongs_to(*candidate, binary, checksum)) return candidate;
  }
  return nullptr;
}

}  // namespace culprit::symbols
