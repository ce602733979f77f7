#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "symbols/instruction_x86_64.hpp"
#include "symbols/loops.hpp"

namespace culprit::symbols {
namespace {

/// In instructions. A compiler may unroll a spin wait eight times.
constexpr std::size_t longest_spin_loop = 40;

/// A register, or memory by its base register and displacement.
using Place = std::pair<ZydisRegister, std::optional<std::int64_t>>;

bool uses_vectors_or_floats(const Instruction& instruction) {
  return std::ranges::any_of(instruction.operands(), [](const ZydisDecodedOperand& operand) {
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return false;
    const ZydisRegisterClass kind = ZydisRegisterGetClass(operand.reg.value);
    return kind >= ZYDIS_REGCLASS_X87 && kind <= ZYDIS_REGCLASS_ZMM;
  });
}

/// The instructions from `address` on. `is_loop` says whether they lead back to it.
std::vector<Instruction> walk_from(const Binary& binary, std::uint64_t address, bool& is_loop) {
  constexpr std::uint64_t reach = 128;
  const std::uint64_t first = address - (binary.bytes_at(address - reach, 1).empty() ? 0 : reach);
  const std::string code = binary.bytes_at(first, 2 * reach);
  std::vector<Instruction> path;
  for (std::uint64_t at = address; path.size() < longest_spin_loop && at - first < code.size() && !is_loop;
       is_loop = at == address) {
    const std::optional<Instruction> found = Instruction::decode(std::string_view(code).substr(at - first), at);
    if (!found || found->is(ZYDIS_CATEGORY_RET)) break;
    const Instruction& next = *found;
    path.push_back(next);
    ZyanU64 target = 0;
    const bool always = next.is(ZYDIS_CATEGORY_UNCOND_BR);
    const bool jumps = (always || next.is(ZYDIS_CATEGORY_COND_BR)) &&
                       next.all_operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                       ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&next.decoded, next.all_operands.data(), at, &target));
    if (always && !jumps) break;
    at = jumps && (target <= at || always) ? target : next.end();
  }
  return path;
}

/// Compilers write a memory fence as "lock or $0, (%rsp)".
bool is_fence(const Instruction& instruction) {
  const ZydisDecodedOperand& amount = instruction.all_operands[1];
  return (instruction.decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0 &&
         (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_OR || instruction.decoded.mnemonic == ZYDIS_MNEMONIC_ADD) &&
         amount.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && amount.imm.value.u == 0;
}

/// Records where the instruction's results come from.
void trace_values(const Instruction& instruction, std::map<Place, std::set<Place>>& origins) {
  if (is_fence(instruction)) return;
  const bool swaps =
      instruction.decoded.mnemonic == ZYDIS_MNEMONIC_XCHG || instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CMPXCHG;
  std::set<Place> sources;
  std::vector<Place> results;
  const auto read = [&](const Place& place) {
    const auto known = origins.find(place);
    if (known == origins.end()) {
      sources.insert(place);
    } else {
      sources.insert(known->second.begin(), known->second.end());
    }
  };
  for (const ZydisDecodedOperand& operand : instruction.operands()) {
    Place place;
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) place.first = whole(operand.reg.value);
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      read({whole(operand.mem.base), std::nullopt});
      read({whole(operand.mem.index), std::nullopt});
      const std::uint64_t base = operand.mem.base == ZYDIS_REGISTER_RIP ? instruction.end() : 0;
      place = {operand.mem.base, base + operand.mem.disp.value};
    }
    const bool is_data = place.second ? !swaps : ZydisRegisterGetClass(place.first) == ZYDIS_REGCLASS_GPR64;
    if (is_data && (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0) read(place);
    if (is_data && (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) results.push_back(place);
  }
  for (const Place& result : results) origins[result] = sources;
}

/// The values in the loop that depend on their own earlier values, as a counter, a sum or a chased pointer does.
std::set<Place> progress_in(const std::vector<Instruction>& loop) {
  std::map<Place, std::set<Place>> origins;
  std::set<Place> changing;
  for (int round = 0; round < 4; ++round) {
    for (const Instruction& instruction : loop) trace_values(instruction, origins);
    for (const auto& [place, sources] : origins) {
      if (sources.contains(place)) changing.insert(place);
    }
  }
  return changing;
}

/// A leaf function keeps these below the stack pointer, where no sample sees them change.
bool is_local(const Place& place) {
  return (place.first == ZYDIS_REGISTER_RBP || place.first == ZYDIS_REGISTER_RSP) && place.second.value_or(0) < 0;
}

}  // namespace

LoopKind judge_loop(const Binary& binary, std::uint64_t address) {
  // The pause instruction is so slow that most samples of a loop that has one fall just after it.
  if (binary.bytes_at(address - 2, 2) == "\xF3\x90") return LoopKind::spins;
  bool is_loop = false;
  const std::vector<Instruction> path = walk_from(binary, address, is_loop);
  if (std::ranges::any_of(path, uses_vectors_or_floats)) return LoopKind::computes;
  // A call or a system instruction may read a clock, and then the loop is a delay and no wait.
  const auto calls_out = [](const Instruction& i) {
    return i.is(ZYDIS_CATEGORY_CALL) || i.is(ZYDIS_CATEGORY_SYSTEM) || i.is(ZYDIS_CATEGORY_SYSCALL) ||
           i.is(ZYDIS_CATEGORY_RDRAND);
  };
  if (!is_loop || std::ranges::any_of(path, calls_out)) return LoopKind::unclear;
  const bool pauses =
      std::ranges::any_of(path, [](const Instruction& i) { return i.decoded.mnemonic == ZYDIS_MNEMONIC_PAUSE; });
  const std::set<Place> changing = progress_in(path);
  if (pauses || changing.empty()) return LoopKind::spins;
  return std::ranges::any_of(changing, is_local) ? LoopKind::computes : LoopKind::unclear;
}

}  // namespace culprit::symbols
