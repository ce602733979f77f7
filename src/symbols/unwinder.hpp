#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "symbols/binary.hpp"
#include "wire/x86_64.hpp"

namespace culprit::symbols {

/// A thread at one moment: its registers, and a copy of the top of its stack.
struct Snapshot {
  wire::Registers registers{};
  std::uint64_t stack_address = 0;
  std::span<const std::byte> stack;

  bool read(std::uint64_t address, std::uint64_t& word) const;
};

enum class Step : std::uint8_t {
  caller,       ///< The program counter is now a return address.
  interrupted,  ///< The frame was a signal's, so the program counter is exact.
  outermost,
  lost,  ///< The copy of the stack ran out, or the code has no unwind data.
};

/// Unwinds through one binary's code. Each address's rule is looked up once.
class Unwinder {
 public:
  explicit Unwinder(const Binary& binary);
  ~Unwinder();
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;

  /// Turns the snapshot's registers into those of the caller of the code at `address`.
  Step step(std::uint64_t address, Snapshot& snapshot);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// For code with no unwind data, such as a just-in-time compiler's.
Step step_by_frame_pointer(Snapshot& snapshot);

}  // namespace culprit::symbols
