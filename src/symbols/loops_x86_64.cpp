#include <Zydis/Zydis.h>

#include <array>
#include <set>

#include "symbols/loops.hpp"

namespace culprit::symbols {
namespace {

constexpr std::uint64_t reach = 256;
constexpr std::size_t longest_spin_loop = 24;

bool is_vector_or_float(const ZydisDecodedOperand& operand) {
  if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return false;
  const ZydisRegisterClass kind = ZydisRegisterGetClass(operand.reg.value);
  return kind == ZYDIS_REGCLASS_X87 || kind == ZYDIS_REGCLASS_MMX || kind == ZYDIS_REGCLASS_XMM ||
         kind == ZYDIS_REGCLASS_YMM || kind == ZYDIS_REGCLASS_ZMM;
}

}  // namespace

LoopKind judge_loop(const Binary& binary, std::uint64_t address) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  std::set<std::uint64_t> visited;
  bool pauses = false;
  bool calls_out = false;
  std::string code;
  std::uint64_t code_address = 0;
  for (std::uint64_t at = address; visited.size() < longest_spin_loop;) {
    if (!visited.insert(at).second) return at == address && pauses && !calls_out ? LoopKind::spins : LoopKind::unclear;
    if (at < code_address || at + ZYDIS_MAX_INSTRUCTION_LENGTH > code_address + code.size()) {
      code = binary.bytes_at(code_address = at, reach);
    }
    ZydisDecodedInstruction instruction;
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
    const std::size_t offset = at - code_address;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data() + offset, code.size() - offset, &instruction,
                                             operands.data()))) {
      break;
    }
    for (std::size_t i = 0; i < instruction.operand_count; ++i) {
      if (is_vector_or_float(operands[i])) return LoopKind::computes;
    }
    const ZydisInstructionCategory category = instruction.meta.category;
    if (category == ZYDIS_CATEGORY_RET) break;
    pauses |= instruction.mnemonic == ZYDIS_MNEMONIC_PAUSE;
    calls_out |= category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_SYSTEM;  // Perhaps to read a clock.
    ZyanU64 target = 0;
    const bool jumps = (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR) &&
                       operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                       ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&instruction, operands.data(), at, &target));
    if (category == ZYDIS_CATEGORY_UNCOND_BR && !jumps) break;
    at = jumps && (target <= at || category == ZYDIS_CATEGORY_UNCOND_BR) ? target : at + instruction.length;
  }
  return LoopKind::unclear;
}

}  // namespace culprit::symbols
