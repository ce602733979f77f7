#pragma once

#include <cstdint>

#include "symbols/binary.hpp"

namespace culprit::symbols {

enum class LoopKind : std::uint8_t {
  spins,     ///< A short loop that changes nothing, or that has a spin-wait hint.
  computes,  ///< It uses registers that a sample does not hold, so samples cannot show that it stands still.
  unclear,
};

/// Judges the code that follows `address`, taking every backward branch.
LoopKind judge_loop(const Binary& binary, std::uint64_t address);

}  // namespace culprit::symbols
