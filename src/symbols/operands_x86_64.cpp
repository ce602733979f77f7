#include <algorithm>

#include "symbols/instruction_x86_64.hpp"
#include "symbols/operands.hpp"

namespace culprit::symbols {
namespace {

constexpr std::uint64_t reach_bytes = 160;
constexpr std::size_t neighbours = 5;
/// Further away than the neighbours, only other uses of the stalled access's object count.
constexpr std::size_t furthest = 32;
constexpr std::size_t longest_skid = 2;

/// As bits by DWARF number.
unsigned registers_written(const Instruction& one) {
  unsigned written = 0;
  for (const ZydisDecodedOperand& operand : one.operands()) {
    const int number = operand.type == ZYDIS_OPERAND_TYPE_REGISTER ? register_number(whole(operand.reg.value)) : -1;
    if (number >= 0 && (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) written |= 1U << number;
  }
  return written;
}

bool ends_block(const Instruction& one) {
  return one.is(ZYDIS_CATEGORY_CALL) || one.is(ZYDIS_CATEGORY_RET) || one.is(ZYDIS_CATEGORY_UNCOND_BR);
}

/// Without those on the thread's own stack or in its own storage, and those that need a register in `changed`.
std::vector<Operand> operands_of(const Instruction& one, unsigned changed) {
  std::vector<Operand> all;
  for (const ZydisDecodedOperand& operand : one.operands()) {
    const auto& memory = operand.mem;
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || memory.type != ZYDIS_MEMOP_TYPE_MEM ||
        memory.segment == ZYDIS_REGISTER_FS || one.decoded.mnemonic == ZYDIS_MNEMONIC_NOP ||
        (memory.base == ZYDIS_REGISTER_RSP && memory.index == ZYDIS_REGISTER_NONE))
      continue;
    const bool is_relative = memory.base == ZYDIS_REGISTER_RIP;
    const Operand found{
        register_number(memory.base),
        register_number(memory.index),
        memory.scale,
        memory.disp.value + (is_relative ? static_cast<std::int64_t>(one.end()) : 0),
        is_relative,
        operand.size / 8U,
        (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0,
        (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0,
        (one.decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0 || one.decoded.mnemonic == ZYDIS_MNEMONIC_XCHG,
        false,
        one.address};
    const auto is_stale = [&](int number) { return number >= 0 && (changed >> number & 1U) != 0; };
    if (!is_stale(found.base) && !is_stale(found.index)) all.push_back(found);
  }
  return all;
}

/// Decoding from anywhere soon falls into step, which shows in its landing on the address. The nearest comes first.
std::vector<Instruction> before(const ReadCode& read, std::uint64_t address) {
  std::uint64_t look_back_bytes = reach_bytes;
  while (look_back_bytes > 16 && read(address - look_back_bytes, look_back_bytes).size() < look_back_bytes)
    look_back_bytes /= 2;
  const std::string code = read(address - look_back_bytes, look_back_bytes);
  for (std::size_t first = 0; code.size() == look_back_bytes && first < look_back_bytes / 2; ++first) {
    std::vector<Instruction> path;
    std::size_t at = first;
    while (const auto one = Instruction::decode(std::string_view(code).substr(at), address - look_back_bytes + at))
      at += path.emplace_back(*one).decoded.length;
    if (at == look_back_bytes) return {path.rbegin(), path.rend()};
  }
  return {};
}

bool is_same_place(const Operand& a, const Operand& b) {
  return a.base == b.base && a.index == b.index && a.scale == b.scale && a.displacement == b.displacement;
}

}  // namespace

std::vector<Operand> operands_near(const ReadCode& read, std::uint64_t address) {
  std::vector<Operand> all;
  const auto add = [&](Operand operand, std::size_t distance, bool stalls) {
    const auto is_kin = [&](const Operand& other) {
      return other.stalls && other.base == operand.base && other.index == operand.index &&
             std::abs(other.displacement - operand.displacement) < 128;
    };
    if (distance >= neighbours && std::ranges::none_of(all, is_kin)) return;
    // A load and a store of one place are one update.
    const auto same = std::ranges::find_if(all, [&](const Operand& other) { return is_same_place(operand, other); });
    if (same == all.end()) operand.stalls = stalls && std::ranges::none_of(all, &Operand::stalls);
    if (same == all.end()) return all.push_back(operand);
    same->reads |= operand.reads;
    same->writes |= operand.writes;
    same->is_atomic |= operand.is_atomic;
  };
  unsigned changed = 0;
  const std::vector<Instruction> earlier = before(read, address);
  for (std::size_t i = 0; i < std::min(earlier.size(), furthest) && !ends_block(earlier[i]); ++i) {
    changed |= registers_written(earlier[i]);
    for (const Operand& operand : operands_of(earlier[i], changed)) add(operand, i, i < longest_skid);
  }
  changed = 0;
  const std::string code = read(address, reach_bytes);
  for (std::size_t i = 0, at = 0; i < furthest; ++i) {
    const auto one = Instruction::decode(std::string_view(code).substr(at), address + at);
    if (!one || ends_block(*one)) break;
    for (const Operand& operand : operands_of(*one, changed)) add(operand, i, i == 0);
    changed |= registers_written(*one);
    at += one->decoded.length;
  }
  std::erase_if(all, [](const Operand& operand) { return !operand.stalls && !operand.writes; });
  return all;
}

std::vector<Operand> operands_at(const Binary& binary, std::uint64_t address) {
  const auto one = Instruction::decode(binary.bytes_at(address, 16), address);
  return one ? operands_of(*one, 0) : std::vector<Operand>();
}

}  // namespace culprit::symbols
