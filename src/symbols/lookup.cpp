#include "symbols/lookup.hpp"

#include <gelf.h>

#include "base/text.hpp"
#include "symbols/demangle.hpp"

namespace culprit::symbols {

std::vector<Extent> find_symbols(const Binary& binary, std::string_view name, bool are_functions) {
  std::vector<Extent> found;
  const std::string_view last_part = name.substr(name.rfind(':') + 1);
  const ElfHandle elf = binary.elf();
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
      continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int i = 0; data != nullptr && gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      if (GELF_ST_TYPE(symbol.st_info) != (are_functions ? STT_FUNC : STT_OBJECT) || symbol.st_shndx == SHN_UNDEF)
        continue;
      const char* text = elf_strptr(elf.get(), header.sh_link, symbol.st_name);
      if (text == nullptr || !contains(text, last_part)) continue;
      const std::string plain = demangle(text);
      const bool is_new = std::ranges::count(found, symbol.st_value, &Extent::address) == 0;
      if (is_new && (plain == name || plain.ends_with("::" + std::string(name))))
        found.push_back({symbol.st_value, symbol.st_size});
    }
  }
  return found;
}

}  // namespace culprit::symbols
