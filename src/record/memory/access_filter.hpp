#pragma once

// Carnival's filter, for memory. Of what samples were using, it keeps the cache lines that one thread writes and
// another uses, and the pages that fault. So a program that shares nothing adds nothing to its recording.
// The rest of this folder says whose memory an address is (owners.hpp), and what sharing a line costs on this machine
// (calibration.hpp).

#include <functional>

#include "record/memory/owners.hpp"
#include "symbols/operands.hpp"

namespace culprit::record {

class AccessFilter {
 public:
  /// Gives the number that stands for an address in the recording, and sees to it that a variable there is named.
  using Register = std::function<std::uint64_t(std::uint32_t process, std::uint64_t address, Ns time_ns)>;

  AccessFilter(AddressSpaces& spaces, StackTable& stacks, Owners& owners, wire::Rows& rows, Register enrol)
      : spaces_(spaces), stacks_(stacks), owners_(owners), rows_(rows), enrol_(std::move(enrol)) {}

  /// The sample's stack must be the one that was unwound last. `leaf` is its innermost frame, and `core` is as in
  /// AccessRow.
  void add(const wire::SampleRow& sample, const StackTable::Frame& leaf, const wire::Registers& registers,
           std::uint32_t core);
  /// The same for a sample in just-in-time code, which is read from the process while that lives.
  void add_generated(const wire::SampleRow& sample, const wire::Registers& registers, std::uint32_t core);

  /// The time of the samples on contended lines.
  [[nodiscard]] Ns contended() const { return contended_; }

 private:
  /// The row's stack is that of the callers. The instruction is put on it only if the row is kept, and if it has
  /// a module.
  struct Seen {
    wire::AccessRow row;
    std::uint32_t module;
    std::uint64_t instruction;
  };
  struct Line {
    std::vector<Seen> waiting;  ///< The latest, until it turns out to be contended.
    bool is_contended = false;
    Ns seen_ns = 0;
  };
  struct Place {
    int samples = 0;
    std::vector<symbols::Operand> operands;
  };

  /// Beside the program's own code, that is so of libc's random generators whose state the caller keeps.
  bool uses_programs_memory(const StackTable::Frame& leaf);
  std::uint64_t line_of(std::uint32_t process, std::uint64_t address);
  const symbols::Operand* find_stalled(std::uint32_t process, const std::vector<symbols::Operand>& operands,
                                       const wire::Registers& registers, std::uint64_t bias);
  void add_operands(Seen seen, const std::vector<symbols::Operand>& operands, const wire::Registers& registers,
                    std::uint64_t bias);
  void add_fault(wire::AccessRow row);
  void add_access(const Seen& seen);
  void keep(Seen seen);
  void keep(wire::AccessRow row);

  AddressSpaces& spaces_;
  StackTable& stacks_;
  Owners& owners_;
  wire::Rows& rows_;
  Register enrol_;
  std::unordered_map<std::uint64_t, Place> places_;
  std::unordered_map<std::uint64_t, Place> generated_places_;
  std::map<std::uint32_t, std::vector<symbols::Extent>> generators_;  ///< By module.
  Ns generated_since_ns_ = 0;
  std::unordered_map<std::uint64_t, Line> lines_;
  std::unordered_map<std::uint64_t, std::int64_t> faults_;  ///< In each 2 MB.
  Ns contended_ = 0;
};

}  // namespace culprit::record
