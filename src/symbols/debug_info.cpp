#include "symbols/debug_info.hpp"

#include <dwarf.h>

#include <cstring>

#include "base/text.hpp"
#include "symbols/demangle.hpp"
#include "symbols/entries.hpp"

namespace culprit::symbols {
namespace {

constexpr int deepest = 200;
/// A search by anything but a code address may index every unit, which is too slow in a huge program.
constexpr std::size_t most_units_searched = 200;

template <class Visit>
void for_each_range(Dwarf_Die die, Visit visit) {
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &begin, &end)) > 0;) {
    if (begin != 0 && begin < end) visit(begin, end);  // The linker moves discarded copies to 0.
  }
}

std::uint64_t static_address(Dwarf_Die& variable) {
  Dwarf_Attribute location;
  Dwarf_Op* steps = nullptr;
  std::size_t count = 0;
  if (dwarf_attr(&variable, DW_AT_location, &location) == nullptr || dwarf_whatform(&location) != DW_FORM_exprloc ||
      dwarf_getlocation(&location, &steps, &count) != 0 || count != 1) {
    return 0;
  }
  Dwarf_Attribute indexed;
  Dwarf_Addr address = steps->atom == DW_OP_addr ? steps->number : 0;
  if (address == 0 && dwarf_getlocation_attr(&location, steps, &indexed) == 0) dwarf_formaddr(&indexed, &address);
  return address;
}

bool is_closure(Dwarf_Die& die) {
  const int tag = dwarf_tag(&die);
  return (tag == DW_TAG_class_type || tag == DW_TAG_structure_type) && dwarf_diename(&die) == nullptr;
}

std::string absolute(const char* file, Dwarf_Die& unit) {
  if (file == nullptr) return {};
  const char* folder = text_of(unit, DW_AT_comp_dir);
  const bool complete = folder == nullptr || std::string_view(file).starts_with(folder);
  return (complete ? Path(file) : Path(folder) / file).lexically_normal();
}

/// Appends the inlined calls under `scope` that contain the address, outermost first.
void find_inlined(Dwarf_Die scope, std::uint64_t address, std::vector<Dwarf_Die>& chain, int depth) {
  Dwarf_Die child;
  if (depth > deepest || dwarf_child(&scope, &child) != 0) return;
  do {
    const int tag = dwarf_tag(&child);
    if ((tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) || dwarf_haspc(&child, address) != 1)
      continue;
    if (tag == DW_TAG_inlined_subroutine) chain.push_back(child);
    find_inlined(child, address, chain, depth + 1);
    return;
  } while (dwarf_siblingof(&child, &child) == 0);
}

}  // namespace

DebugInfo::DebugInfo(Elf* elf) : dwarf_(dwarf_begin_elf(elf, DWARF_C_READ, nullptr), dwarf_end) {
  // Not .debug_aranges, which Clang and Rust leave out.
  Dwarf_CU* current = nullptr;
  std::uint8_t type = 0;
  Dwarf_Die die;
  Dwarf_Die split;
  while (dwarf_ && dwarf_get_units(dwarf_.get(), current, &current, nullptr, &type, &die, &split) == 0) {
    if (type != DW_UT_compile && type != DW_UT_skeleton) continue;
    for_each_range(die, [&](auto begin, auto end) { unit_ranges_.try_emplace(begin, end, units_.size()); });
    units_.push_back({die, type == DW_UT_skeleton && split.addr != nullptr ? split : die});
  }
}

void DebugInfo::index(Unit& unit) {
  if (!std::exchange(unit.indexed, true)) index_children(unit.entries, nullptr, 0);
}

void DebugInfo::index_children(Dwarf_Die parent, const void* scope, int depth) {
  Dwarf_Die die;
  if (depth > deepest || dwarf_child(&parent, &die) != 0) return;
  do {
    switch (dwarf_tag(&die)) {
      case DW_TAG_subprogram:
        for_each_range(die, [&](auto begin, auto end) { functions_.try_emplace(begin, Range{end, die}); });
        [[fallthrough]];
      case DW_TAG_namespace:
      case DW_TAG_module:
      case DW_TAG_class_type:
      case DW_TAG_structure_type:
      case DW_TAG_union_type:
      case DW_TAG_enumeration_type:
        scopes_[die.addr] = {die, scope};
        if (is_closure(die)) scopes_[die.addr].lambda = ++scopes_[scope].lambdas_inside;
        index_children(die, die.addr, depth + 1);
        break;
      case DW_TAG_lexical_block: index_children(die, scope, depth + 1); break;
      case DW_TAG_variable:
        if (const std::uint64_t address = static_address(die)) variables_.try_emplace(address, die);
        break;
      default: break;
    }
  } while (dwarf_siblingof(&die, &die) == 0);
}

std::string DebugInfo::name_of(Dwarf_Die function, int depth) {
  const char* linkage = text_of(function, DW_AT_linkage_name);
  if (linkage == nullptr) linkage = text_of(function, DW_AT_MIPS_linkage_name);
  // Clang mangles a lambda as "$_0", so those are named from their scopes.
  if (linkage != nullptr && starts_with_any(linkage, {"_Z", "_R"}) && !contains(linkage, "$_"))
    return demangle(linkage);

  for (int step = 0; step < 8 && (follow(function, DW_AT_abstract_origin) || follow(function, DW_AT_specification));) {
    ++step;
  }
  std::string name = name_in(function);
  if (is_outlined(name) && depth <= deepest) return name_of_source(function, depth + 1);
  if (!name.starts_with("operator") || name.starts_with("operator()")) name = name.substr(0, name.find('<'));

  const auto place = scopes_.find(function.addr);
  if (place == scopes_.end()) return name;
  if (place->second.lambda != 0) name = "{lambda#" + std::to_string(place->second.lambda) + "}";
  if (place->second.outer == nullptr || depth > deepest) return name;
  std::string outer = name_of(scopes_.at(place->second.outer).die, depth + 1);
  if (name.empty() || (name == "operator()" && outer.ends_with('}'))) return outer;
  return outer.empty() ? name : outer + "::" + name;
}

std::string DebugInfo::name_of_source(Dwarf_Die outlined, int depth) {
  const auto place = scopes_.find(outlined.addr);
  if (place != scopes_.end() && place->second.outer != nullptr) {
    Dwarf_Die outer = scopes_.at(place->second.outer).die;
    if (dwarf_tag(&outer) == DW_TAG_subprogram) return name_of(outer, depth);
  }
  // Clang does not nest it, so its source is the last function to begin before it in its file.
  const char* own = dwarf_diename(&outlined);
  const Dwarf_Word file = number_of(outlined, DW_AT_decl_file);
  int line = 0;
  if (own[0] != '.' || dwarf_decl_line(&outlined, &line) != 0) return own[0] != '.' ? demangle(own) : "";
  std::pair<int, const void*> best{0, nullptr};
  for (auto& [address, scope] : scopes_) {
    if (address == nullptr || scope.die.cu != outlined.cu || dwarf_tag(&scope.die) != DW_TAG_subprogram) continue;
    const char* name = dwarf_diename(&scope.die);
    int begins = 0;
    if (name == nullptr || is_outlined(name) || std::string_view(name).starts_with("operator()") ||
        dwarf_hasattr(&scope.die, DW_AT_declaration) != 0 || number_of(scope.die, DW_AT_decl_file) != file ||
        dwarf_decl_line(&scope.die, &begins) != 0 || begins > line) {
      continue;
    }
    best = std::max(best, {begins, address});
  }
  return best.second != nullptr ? name_of(scopes_.at(best.second).die, depth) : "";
}

std::vector<SourceFrame> DebugInfo::frames_at(std::uint64_t address) {
  auto range = unit_ranges_.upper_bound(address);
  if (range == unit_ranges_.begin() || address >= (--range)->second.first) return {};
  Unit& unit = units_[range->second.second];
  index(unit);

  SourceFrame place;
  if (Dwarf_Line* line = dwarf_getsrc_die(&unit.lines, address)) {
    dwarf_lineno(line, &place.line);
    dwarf_linecol(line, &place.column);
    place.file = absolute(dwarf_linesrc(line, nullptr, nullptr), unit.lines);
  }
  auto function = functions_.upper_bound(address);
  if (function == functions_.begin() || address >= (--function)->second.end) return {place};

  std::vector<Dwarf_Die> chain{function->second.die};
  find_inlined(chain.front(), address, chain, 0);
  Dwarf_Files* files = nullptr;
  std::size_t file_count = 0;
  dwarf_getsrcfiles(&unit.lines, &files, &file_count);
  std::vector<SourceFrame> frames;
  for (auto die = chain.rbegin(); die != chain.rend(); ++die) {
    place.function = name_of(*die);
    // Clang's outlined functions call one another, all at the directive's line.
    const char* own = dwarf_diename(&*die);
    if (frames.empty() || own == nullptr || !is_outlined(own) || frames.back().function != place.function)
      frames.push_back(place);
    place.line = static_cast<int>(number_of(*die, DW_AT_call_line));
    place.column = static_cast<int>(number_of(*die, DW_AT_call_column));
    place.file = absolute(dwarf_filesrc(files, number_of(*die, DW_AT_call_file), nullptr, nullptr), unit.lines);
  }
  return frames;
}

std::optional<Dwarf_Die> DebugInfo::type_at(std::uint64_t address, bool spares_no_effort) {
  if (spares_no_effort || units_.size() <= most_units_searched) {
    for (auto unit = units_.begin(); unit != units_.end() && !variables_.contains(address); ++unit) index(*unit);
  }
  const auto found = variables_.find(address);
  return found != variables_.end() ? type_of(found->second) : std::nullopt;
}

std::string DebugInfo::member_at(std::uint64_t address, std::uint64_t offset) {
  if (const std::optional<Dwarf_Die> type = type_at(address)) return member_path(*type, offset);
  return offset == 0 ? "" : "+" + std::to_string(offset);
}

std::optional<Access> DebugInfo::access(std::uint64_t address, std::string_view path) {
  const std::optional<Dwarf_Die> type = type_at(address, true);
  return type ? std::optional(follow_path(*type, path)) : std::nullopt;
}

std::string DebugInfo::signature_at(std::uint64_t address) {
  if (frames_at(address).empty() || !functions_.contains(address)) return {};
  return signature_of(functions_.at(address).die);
}

bool DebugInfo::inlines(Dwarf_Die scope, std::string_view function, int depth) {
  Dwarf_Die child;
  if (depth > deepest || dwarf_child(&scope, &child) != 0) return false;
  do {
    const int tag = dwarf_tag(&child);
    const char* own = tag == DW_TAG_inlined_subroutine ? text_of(child, DW_AT_name) : nullptr;
    if (own != nullptr && contains(function, std::string_view(own, std::strcspn(own, "<"))) &&
        is_called(name_of(child), function))
      return true;
    if ((own != nullptr || tag == DW_TAG_lexical_block) && inlines(child, function, depth + 1)) return true;
  } while (dwarf_siblingof(&child, &child) == 0);
  return false;
}

bool DebugInfo::is_inlined(std::string_view function) {
  for (std::size_t i = 0; i < std::min(units_.size(), most_units_searched); ++i) index(units_[i]);
  // A compiler may split a function, and inline one part in the other.
  return std::ranges::any_of(functions_, [&](const auto& entry) {
    return inlines(entry.second.die, function, 0) && !is_called(name_of(entry.second.die), function);
  });
}

std::vector<std::uint64_t> DebugInfo::addresses_of(std::string_view file, int line) {
  std::vector<std::uint64_t> addresses;
  for (Unit& unit : units_) {
    Dwarf_Lines* lines = nullptr;
    std::size_t count = 0;
    if (dwarf_getsrclines(&unit.lines, &lines, &count) != 0) continue;
    for (std::size_t i = 0; i < count; ++i) {
      Dwarf_Line* row = dwarf_onesrcline(lines, i);
      int number = 0;
      Dwarf_Addr address = 0;
      if (dwarf_lineno(row, &number) != 0 || number != line || dwarf_lineaddr(row, &address) != 0) continue;
      const std::string path = absolute(dwarf_linesrc(row, nullptr, nullptr), unit.lines);
      if (path == file || path.ends_with("/" + std::string(file))) addresses.push_back(address);
    }
  }
  return addresses;
}

}  // namespace culprit::symbols
