#pragma once

#include <Zydis/Zydis.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace culprit::symbols {

struct Instruction {
  ZydisDecodedInstruction decoded;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> all_operands;
  std::uint64_t address;

  /// The one that `code` starts with, if it is valid.
  static std::optional<Instruction> decode(std::string_view code, std::uint64_t address) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    Instruction one{.address = address};
    if (ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &one.decoded, one.all_operands.data())))
      return one;
    return std::nullopt;
  }

  [[nodiscard]] std::span<const ZydisDecodedOperand> operands() const {
    return {all_operands.data(), decoded.operand_count};
  }
  [[nodiscard]] bool is(ZydisInstructionCategory category) const { return decoded.meta.category == category; }
  [[nodiscard]] std::uint64_t end() const { return address + decoded.length; }
};

inline ZydisRegister whole(ZydisRegister part) {
  return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

/// DWARF's, for a whole general register. Otherwise -1.
inline int register_number(ZydisRegister name) {
  constexpr std::array order{ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RBX,
                             ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP,
                             ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9,  ZYDIS_REGISTER_R10, ZYDIS_REGISTER_R11,
                             ZYDIS_REGISTER_R12, ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14, ZYDIS_REGISTER_R15};
  const auto* found = std::ranges::find(order, name);
  return found == order.end() ? -1 : static_cast<int>(found - order.begin());
}

}  // namespace culprit::symbols
