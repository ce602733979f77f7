#pragma once

// Which memory a sample was using, from its registers and the code around it.

#include <cstdint>
#include <functional>
#include <vector>

#include "symbols/binary.hpp"
#include "wire/x86_64.hpp"

namespace culprit::symbols {

struct Operand {
  int base = -1;  ///< Registers by DWARF number, or -1.
  int index = -1;
  int scale = 0;
  std::int64_t displacement = 0;
  bool is_in_module = false;  ///< Then the displacement is an address before relocation.
  std::uint32_t size = 0;
  bool reads = false, writes = false, is_atomic = false;
  bool stalls = false;  ///< The sample's time is this one's.
  std::uint64_t instruction = 0;

  [[nodiscard]] std::uint64_t address(const wire::Registers& registers, std::uint64_t bias) const {
    return displacement + (is_in_module ? bias : 0) + (base >= 0 ? registers[base] : 0) +
           (index >= 0 ? registers[index] * scale : 0);
  }
};

/// Gives up to `count` bytes of code at an address.
using ReadCode = std::function<std::string(std::uint64_t address, std::size_t count)>;

/// An interrupt waits for the instruction that holds the core up, so a sample falls just after it. Also gives the
/// writes nearby, which seldom stall. Only operands whose registers still have their values are given.
std::vector<Operand> operands_near(const ReadCode& read, std::uint64_t address);

/// Those of the instruction itself, which is where a page fault is.
std::vector<Operand> operands_at(const Binary& binary, std::uint64_t address);

}  // namespace culprit::symbols
