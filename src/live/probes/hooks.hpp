#pragma once

// What runs in the program when it passes a probe, and the memory that it keeps its counts in. A region is mapped near
// the probed code and never unmapped, since a thread may be inside. It has a ledger and code, and then the counts.

#include <array>
#include <cstdint>
#include <string_view>

namespace culprit::live {

inline constexpr std::uint64_t hooks_offset = 0x20000;  ///< The ledger comes before.
inline constexpr std::uint64_t code_offset = hooks_offset + 0x1000;
inline constexpr std::uint64_t keys_offset = 0x100000;  ///< Which thread has each slot, by its thread pointer.
inline constexpr std::uint64_t slots_offset = keys_offset + 0x1000;
inline constexpr std::uint64_t slot_count = 512;  ///< One more follows, for all threads that find none.
inline constexpr std::uint64_t slot_bytes = 0x8000;
inline constexpr std::uint64_t region_bytes = slots_offset + (slot_count + 1) * slot_bytes;

/// One thread's counts at one probe. A slot starts with 256 of these, of which the first only counts its notes.
struct Cell {
  std::uint64_t calls;
  std::uint64_t ticks;   ///< Of the outermost calls that have returned.
  std::uint64_t start;   ///< Of the outermost call that is under way, or 0.
  std::uint64_t frame;   ///< That call's stack pointer, by which its return is told from those of nested ones.
  std::uint64_t caller;  ///< Its return address.
  std::uint64_t finished;
  std::uint64_t heir;  ///< The cell of a function that ended by jumping to this one, and so returns with it.
  std::uint64_t begun;
};
inline constexpr std::uint64_t cell_count = 256;

/// One call's arguments. The latest 256 follow the cells.
struct Note {
  std::uint64_t caller : 48;
  std::uint64_t cell : 16;  ///< Its offset in the slot.
  std::array<std::uint64_t, 5> arguments;
  std::uint64_t begin, end;  ///< In ticks, if the probe also times.
};
inline constexpr std::uint64_t note_count = 256;

/// Each takes a cell's offset, and keeps all registers and flags. `hand_over` has the callee's in its upper half.
enum class Hook : std::uint8_t { count, enter, leave, hand_over, note };

/// To be copied to `hooks_offset`.
std::string_view hook_code();
/// From the region's start.
std::uint64_t offset_of(Hook hook);
/// What passing it costs on this machine, measured in this process.
double nanoseconds_for(Hook hook);

/// The clock that cells use.
std::uint64_t read_ticks();

}  // namespace culprit::live
