// Names the part of a variable that an address falls in.

#include <dwarf.h>
#include <fmt/format.h>

#include "base/text.hpp"
#include "symbols/debug_info.hpp"
#include "symbols/entries.hpp"

namespace culprit::symbols {
namespace {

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

/// Where one operation says that something is. Only what lies at a fixed place in the frame is known.
std::optional<std::uint64_t> locate(Dwarf_Die& die, unsigned name, std::uint64_t code, const StackFrame& frame,
                                    std::uint64_t base) {
  Dwarf_Attribute attribute;
  Dwarf_Op* steps = nullptr;
  std::size_t count = 0;
  if (dwarf_getlocation_addr(dwarf_attr(&die, name, &attribute), code, &steps, &count, 1) != 1 || count != 1)
    return std::nullopt;
  switch (steps->atom) {
    case DW_OP_call_frame_cfa: return frame.end;
    case DW_OP_fbreg: return base + steps->number;
    case DW_OP_reg6:
    case DW_OP_breg6: return frame.frame_pointer + steps->number;
    case DW_OP_reg7:
    case DW_OP_breg7: return frame.stack_pointer + steps->number;
    default: return std::nullopt;
  }
}

std::string find_local(Dwarf_Die scope, std::uint64_t code, const StackFrame& frame, std::uint64_t base,
                       std::uint64_t address, int depth) {
  Dwarf_Die die;
  for (int status = depth < 32 ? dwarf_child(&scope, &die) : 1; status == 0; status = dwarf_siblingof(&die, &die)) {
    const int tag = dwarf_tag(&die);
    const bool is_scope =
        (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) && dwarf_haspc(&die, code) == 1;
    if (std::string inner = is_scope ? find_local(die, code, frame, base, address, depth + 1) : ""; !inner.empty())
      return inner;
    const std::optional<std::uint64_t> begin =
        tag == DW_TAG_variable ? locate(die, DW_AT_location, code, frame, base) : std::nullopt;
    const char* name = dwarf_diename(&die);
    if (!begin || name == nullptr) continue;
    if (const std::optional<Dwarf_Die> type = type_of(die); type && address - *begin < size_of(*type))
      return name + member_path(*type, address - *begin);
  }
  return {};
}

}  // namespace

std::string DebugInfo::local_at(std::uint64_t code, const StackFrame& frame, std::uint64_t address) {
  const auto after = frames_at(code).empty() ? functions_.begin() : functions_.upper_bound(code);
  if (after == functions_.begin() || code >= std::prev(after)->second.end) return {};
  Dwarf_Die function = std::prev(after)->second.die;
  return find_local(function, code, frame, locate(function, DW_AT_frame_base, code, frame, 0).value_or(0), address, 0);
}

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
