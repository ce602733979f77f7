#pragma once

#include <array>
#include <cstdint>

namespace culprit::wire {

/// General registers and the program counter, by DWARF number.
using Registers = std::array<std::uint64_t, 17>;

inline constexpr unsigned frame_pointer = 6;
inline constexpr unsigned stack_pointer = 7;
inline constexpr unsigned program_counter = 16;

/// The `syscall` instruction leaves its return address in rcx.
constexpr bool follows_system_call(const Registers& registers) { return registers[2] == registers[program_counter]; }

}  // namespace culprit::wire
