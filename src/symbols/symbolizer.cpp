#include "symbols/symbolizer.hpp"

#include <fmt/format.h>
#include <gelf.h>

#include <algorithm>
#include <cstring>
#include <tuple>

#include "base/sort.hpp"
#include "base/text.hpp"
#include "symbols/debug_file.hpp"
#include "symbols/debug_info.hpp"
#include "symbols/demangle.hpp"

namespace culprit::symbols {

Symbolizer::Symbolizer(std::shared_ptr<Binary> binary, bool with_lines)
    : binary_(std::move(binary)), debug_file_(find_debug_file(*binary_)), elf_(binary_->elf()) {
  read_symbols(elf_.get());
  if (debug_file_) {
    debug_elf_ = debug_file_->elf();
    read_symbols(debug_elf_.get());
  }
  for (auto* symbols : {&functions_, &variables_}) {
    sort_by(*symbols, [](const Symbol& s) { return std::pair(s.begin, -s.rank); });
  }
  if (with_lines) debug_ = std::make_unique<DebugInfo>(debug_elf_ ? debug_elf_.get() : elf_.get());
}

Symbolizer::~Symbolizer() = default;

void Symbolizer::read_symbols(Elf* elf) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)) {
      continue;
    }
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      const char* name = elf_strptr(elf, header.sh_link, symbol.st_name);
      const int type = GELF_ST_TYPE(symbol.st_info);
      if (name == nullptr || symbol.st_shndx == SHN_UNDEF || symbol.st_size == 0) continue;
      if (type != STT_FUNC && type != STT_OBJECT) continue;
      const int rank = (header.sh_type == SHT_DYNSYM ? 0 : 100) + static_cast<int>(std::strspn(name, "_"));
      (type == STT_FUNC ? functions_ : variables_)
          .push_back({symbol.st_value, symbol.st_value + symbol.st_size, rank, name});
    }
  }
}

const Symbolizer::Symbol* Symbolizer::find(const std::vector<Symbol>& symbols, std::uint64_t address) {
  auto after = std::ranges::upper_bound(symbols, address, {}, &Symbol::begin);
  return after != symbols.begin() && address < (--after)->end ? &*after : nullptr;
}

std::string Symbolizer::function_at(std::uint64_t address) {
  if (const Symbol* symbol = find(functions_, address)) {
    // Clang names what it outlines after nothing, but mostly puts it right after the function that it came from.
    const Symbol* source = symbol;
    while (source != functions_.data() && std::string_view(source->name).starts_with(".omp")) --source;
    return demangle(source->name) + (source != symbol ? fmt::format("{}{:x}", guess_mark, symbol->begin) : "");
  }
  if (function_starts_.empty()) function_starts_ = binary_->function_starts();
  const auto after = std::ranges::upper_bound(function_starts_, address);
  return offset_name(binary_->path(), after == function_starts_.begin() ? address : *std::prev(after));
}

std::vector<SourceFrame> Symbolizer::frames_at(std::uint64_t address) {
  std::vector<SourceFrame> frames = debug_ ? debug_->frames_at(address) : std::vector<SourceFrame>();
  if (frames.empty()) frames.emplace_back();
  for (SourceFrame& frame : frames) {
    if (frame.function.empty()) frame.function = function_at(address);
  }
  return frames;
}

std::string Symbolizer::variable_at(std::uint64_t address) {
  const Symbol* symbol = find(variables_, address);
  if (symbol == nullptr) return {};
  std::string name = demangle(symbol->name);
  if (const std::string_view critical = ".gomp_critical_user_"; name.starts_with(critical)) {
    return name.substr(critical.size(), name.find('.', 1) - critical.size());
  }
  name.resize(std::min(name.find('.'), name.size()));  // GCC numbers a function's static variables.
  return debug_ ? name + debug_->member_at(symbol->begin, address - symbol->begin) : name;
}

std::string Symbolizer::local_at(std::uint64_t code, const StackFrame& frame, std::uint64_t address) {
  return debug_ ? debug_->local_at(code, frame, address) : "";
}

std::vector<Symbolizer::Symbol> Symbolizer::named(std::string_view name, bool are_functions) const {
  const std::string_view last_part = name.substr(name.rfind(':') + 1);
  std::vector<Symbol> found;
  for (const Symbol& symbol : are_functions ? functions_ : variables_) {
    if (!contains(symbol.name, last_part) || std::ranges::count(found, symbol.begin, &Symbol::begin) > 0) continue;
    std::string plain = demangle(symbol.name);
    // A function's static variable is "name.1" to GCC and "function.name" to Clang.
    if (const std::size_t dot = plain.find('.'); dot != std::string::npos && !are_functions)
      plain = std::isdigit(static_cast<unsigned char>(plain[dot + 1])) != 0 ? plain.substr(0, dot)
                                                                            : plain.replace(dot, 1, "::");
    if (const std::size_t mark = plain.find("_MOD_"); mark != std::string::npos && plain.starts_with("__"))
      plain = plain.replace(mark, 5, "::").substr(2);  // In a Fortran module.
    if (symbol.name == name || is_called(plain, name)) found.push_back(symbol);
  }
  return found;
}

std::optional<Access> Symbolizer::access(std::uint64_t address, std::string_view path) {
  return debug_ ? debug_->access(address, path) : std::nullopt;
}

std::string Symbolizer::signature_at(std::uint64_t address) { return debug_ ? debug_->signature_at(address) : ""; }

bool Symbolizer::is_inlined(std::string_view function) { return debug_ && debug_->is_inlined(function); }

std::vector<std::uint64_t> Symbolizer::addresses_of(std::string_view file, int line) {
  return debug_ ? debug_->addresses_of(file, line) : std::vector<std::uint64_t>();
}

std::string offset_name(std::string_view path, std::uint64_t address) {
  return fmt::format("{}+{:#x}", base_name(path), address);
}

}  // namespace culprit::symbols
