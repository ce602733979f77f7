#pragma once

#include <array>
#include <set>
#include <unordered_map>

#include "base/flat_map.hpp"
#include "record/address_space.hpp"
#include "record/generated_code.hpp"
#include "symbols/symbolizer.hpp"

namespace culprit::record {

/// In a snapshot of a blocked thread, of which the kernel tells only the stack pointer and the program counter.
inline constexpr std::uint64_t unknown_frame_pointer = 3;

/// For a record that has a wrapper's caller's registers.
template <class Record>
symbols::Snapshot caller_of(const Record& record, std::span<const std::byte> stack) {
  symbols::Snapshot snapshot{{}, record.stack, stack};
  snapshot.registers[wire::program_counter] = record.caller;
  snapshot.registers[wire::stack_pointer] = record.stack;
  snapshot.registers[wire::frame_pointer] = record.frame;
  return snapshot;
}

/// Unwinds snapshots and keeps each distinct stack once, as rows.
class StackTable {
 public:
  /// `earlier` stacks already have numbers.
  StackTable(AddressSpaces& spaces, GeneratedCode& generated, wire::Rows& rows, std::vector<wire::StackRow> earlier)
      : spaces_(spaces), generated_(generated), rows_(rows), all_(std::move(earlier)) {}

  /// The stack of a wrapped call. The snapshot is of its caller, and `wrapper` is an address in the wrapper.
  std::uint32_t of_call(std::uint32_t process, Ns time_ns, std::uint64_t wrapper, const symbols::Snapshot& snapshot);

  /// The stack with one more frame inside.
  std::uint32_t push(std::uint32_t stack, std::uint32_t module, std::uint64_t address);

  /// A stack's innermost frame, with the rest as its parent. The stack must not be 0.
  [[nodiscard]] wire::StackRow frame_of(std::uint32_t stack) const { return all_[stack - 1]; }

  /// From now on its stacks end at generated code, whose frames the runtime gives.
  void note_java(std::uint32_t process) { java_processes_.insert(process); }

  /// The stack that was unwound last, without its innermost frame.
  std::uint32_t callers() { return intern(1); }

  void forget(std::uint32_t thread) { recent_states_.erase(thread); }

  /// Fills in the sample's stack and, unless it is for faults, its kind.
  void describe(wire::SampleRow& sample, const symbols::Snapshot& snapshot);

  struct Frame {
    Module* module;
    std::uint64_t address;
    symbols::StackFrame place;  ///< Its end is 0 if unknown.
  };
  /// Of the stack that was unwound last, innermost first.
  [[nodiscard]] const std::vector<Frame>& frames() const { return frames_; }

 private:
  bool find_frame_pointer(std::uint32_t process, Ns time_ns, symbols::Snapshot& snapshot);
  void unwind(std::uint32_t process, Ns time_ns, symbols::Snapshot snapshot, bool is_return_address);
  std::uint32_t intern(std::size_t innermost);
  bool is_spinning(std::uint32_t thread, const symbols::Snapshot& snapshot);

  AddressSpaces& spaces_;
  GeneratedCode& generated_;
  wire::Rows& rows_;
  std::vector<wire::StackRow> all_;
  std::set<std::uint32_t> java_processes_;
  std::vector<Frame> frames_;                                  ///< Innermost first.
  std::vector<std::pair<Words<2>, std::uint32_t>> last_path_;  ///< Entries of `numbers_`, outermost first.
  FlatMap<Words<2>, std::uint32_t> numbers_;                   ///< By parent and module, and address.
  std::unordered_map<std::uint32_t, std::array<std::uint64_t, 32>> recent_states_;
};

}  // namespace culprit::record
