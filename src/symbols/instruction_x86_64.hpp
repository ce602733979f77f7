#pragma once

#include <Zydis/Zydis.h>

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

}  // namespace culprit::symbols
