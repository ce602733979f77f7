#pragma once

// Whose memory an address is: which allocation's, or which function's frame. Little of it is ever asked about, so it is
// kept here, raw, and not in the recording.

#include <map>
#include <set>
#include <span>

#include "record/stack_table.hpp"

namespace culprit::record {

class Owners {
 public:
  struct Block {
    wire::AllocationRecord record{};
    std::vector<std::byte> stack_bytes;
    std::uint32_t stack = 0;  ///< Once it has been unwound.
    Ns freed_ns = std::numeric_limits<Ns>::max();
    bool replaces_another = false;  ///< Its site had given a block back before.
  };

  explicit Owners(StackTable& stacks) : stacks_(stacks) {}

  void add(std::uint32_t process, const wire::AllocationRecord& record, std::span<const std::byte> stack);
  /// Those of the call whose stack was unwound last.
  void add_frames(std::uint32_t process, Ns time_ns);

  /// For a process that has ended.
  void forget(std::uint32_t process);

  /// Null if none is known.
  const Block* block_at(std::uint32_t process, std::uint64_t address, Ns time_ns);

  /// If the address is in a frame, it is named by `name_locals`.
  void ask_about_frame(std::uint32_t process, std::uint64_t address, Ns time_ns);
  /// It reads debug information, which is slow, so it is for the end of the run.
  void name_locals(wire::Rows& rows);

 private:
  using Place = std::pair<std::uint32_t, std::uint64_t>;

  void prune(Ns time_ns);

  StackTable& stacks_;
  std::size_t refused_ = 0;                       ///< Blocks that found no room since the last pruning.
  std::map<std::pair<Place, Ns>, Block> blocks_;  ///< By where and when they were allocated.
  std::set<Place> freeing_sites_;
  std::map<Place, std::map<Ns, StackTable::Frame>> frames_;  ///< By their ends.
  std::map<Place, StackTable::Frame> asked_;
};

}  // namespace culprit::record
