#pragma once

#include <cstdint>

#include "symbols/binary.hpp"

namespace culprit::symbols {

enum class LoopKind : std::uint8_t {
  spins,     ///< A short loop that changes nothing, or that has a spin-wait hint.
  computes,  ///< It changes what a sample does not hold, so samples cannot show that it stands still.
  unclear,
};

struct Loop {
  LoopKind kind = LoopKind::unclear;
  /// Just after a swap, the thread spins only if the word was taken: if this register, by DWARF number, has any of
  /// these bits.
  int outcome = -1;
  std::uint64_t outcome_bits = 0;
  /// One way round a longer loop changes nothing. But the code alone does not say whether that is ever taken.
  bool may_spin = false;
};

/// Judges the code that follows `address`, taking every backward branch.
Loop judge_loop(const Binary& binary, std::uint64_t address);

struct SpinLoop {
  std::uint64_t load = 0;   ///< The instruction that reads the word that it waits on, or 0.
  bool takes_lock = false;  ///< It swaps that word, at once or when it changes, or it waits for its ticket's turn.
};

/// For an address at which a thread is known to spin.
SpinLoop describe_spin(const Binary& binary, std::uint64_t address);

}  // namespace culprit::symbols
