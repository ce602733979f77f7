// Names the part of a variable that an address falls in.

#include <dwarf.h>
#include <fmt/format.h>

#include "base/text.hpp"
#include "symbols/debug_info.hpp"

namespace culprit::symbols {
namespace {

Dwarf_Word size_of(Dwarf_Die type) {
  Dwarf_Word bytes = 0;
  dwarf_aggregate_size(&type, &bytes);
  return bytes;
}

/// Moves `type` to its member at `offset`, and returns that member's name, or null if there is none.
const char* enter_member(Dwarf_Die& type, std::uint64_t& offset) {
  Dwarf_Die member;
  if (dwarf_child(&type, &member) != 0) return nullptr;
  do {
    Dwarf_Attribute attribute;
    Dwarf_Word begin = 0;
    Dwarf_Die member_type = member;
    if (dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &attribute), &begin) != 0 ||
        !follow(member_type, DW_AT_type) || offset - begin >= size_of(member_type)) {
      continue;
    }
    type = member_type;
    offset -= begin;
    const char* name = dwarf_diename(&member);
    return name != nullptr ? name : "";
  } while (dwarf_siblingof(&member, &member) == 0);
  return nullptr;
}

}  // namespace

std::string member_path(Dwarf_Die type, std::uint64_t offset) {
  std::string path;
  for (int depth = 0; depth < 16 && dwarf_peel_type(&type, &type) == 0; ++depth) {
    if (dwarf_tag(&type) == DW_TAG_array_type) {
      const Dwarf_Word stride = follow(type, DW_AT_type) ? size_of(type) : 0;
      if (stride == 0) break;
      path += fmt::format("[{}]", offset / stride);
      offset %= stride;
      continue;
    }
    const char* name = enter_member(type, offset);
    if (name == nullptr) break;
    const std::string_view member = name;
    if (member.empty() || member == "_M_elems") continue;  // A base class, or the inside of std::array.
    // The library's business, not the user's. The last two are inside OpenMP's locks.
    if (starts_with_any(member, {"_M_", "__"}) || member == "_x" || member == "_lk") break;
    path += fmt::format(".{}", member);
  }
  return path;
}

}  // namespace culprit::symbols
