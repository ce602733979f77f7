#pragma once

// A function's instructions, and every way in which control may reach each.

#include <string>
#include <vector>

#include "live/image.hpp"

namespace culprit::live {

struct Instruction {
  enum class Flow : std::uint8_t { plain, nothing, call, indirect_call, branch, jump, indirect_jump, ret, halt };

  std::uint64_t address = 0;
  std::uint64_t size = 0;
  Flow flow = Flow::plain;
  std::uint64_t target = 0;  ///< Of a direct jump or call, or the address in an operand.
  unsigned distance_at = 0;  ///< Where its operand's distance from the next instruction is, or 0.
  unsigned detail = 0;       ///< A branch's condition, or where an indirect call names its operand.
  bool is_movable = true;
  bool leaves = false;               ///< A return or a tail call.
  bool is_entered = false;           ///< From somewhere other than `sources` and the instruction before.
  std::vector<std::size_t> sources;  ///< The function's own jumps to it.

  [[nodiscard]] bool falls_through() const { return flow <= Flow::branch; }
  [[nodiscard]] std::uint64_t end() const { return address + size; }
};

/// Addresses are those in the process.
struct Body {
  std::uint64_t begin = 0;
  std::string bytes;  ///< As in the file, with the padding that follows.
  std::vector<Instruction> instructions;
  bool has_hidden_targets = false;  ///< It has a computed jump whose targets could not be found.

  /// The number of the instruction that starts there.
  [[nodiscard]] std::optional<std::size_t> index_of(std::uint64_t address) const;
  /// Each from its head to the end of its backward jump.
  [[nodiscard]] std::vector<symbols::Extent> loops() const;
};

/// Where the call before a return address leads, through the procedure linkage table. 0 if that is not known.
std::uint64_t find_callee(const Process& process, std::uint64_t return_address);

/// Throws Unsafe. Jump tables are read from the process.
Body read_body(const Definition& function, const Process& process);

}  // namespace culprit::live
