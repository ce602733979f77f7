#pragma once

#include <set>
#include <unordered_map>
#include <unordered_set>

#include "record/arena.hpp"
#include "record/managed_stacks.hpp"
#include "record/memory/access_filter.hpp"

namespace culprit::record {

/// Turns raw records into rows: stacks are unwound, and addresses made independent of where things were loaded.
class Sealer {
 public:
  using ManagedFrames = std::pair<wire::Language, std::vector<std::uint64_t>>;

  /// For a running program.
  Sealer();
  /// To continue after `sealed`, once the program is gone.
  explicit Sealer(const wire::Rows& sealed);

  /// Learns what the chunks say about processes and their modules. It comes before anything is unwound.
  void survey(const std::vector<ChunkView>& chunks);
  /// A pending call is recorded as unfinished at `now_ns`.
  void seal(const std::vector<ChunkView>& chunks, Ns now_ns);
  /// `core` is as in AccessRow. Returns the innermost frame.
  StackTable::Frame add_sample(wire::SampleRow sample, const symbols::Snapshot& snapshot, std::uint32_t core = 0,
                               const ManagedFrames* frames = nullptr);
  void add_life(const wire::LifeRow& life);

  /// Lets go of what is known about the threads and processes that ended some time ago.
  void forget_ended(Ns now_ns);

  /// Whether the runtime's timer was sampling the process at that time. Perf events must then not count it again.
  [[nodiscard]] bool samples_itself(std::uint32_t process, Ns time_ns) const;

  /// The number of what is at an address. A variable's gets a row.
  std::uint64_t object_at(std::uint32_t process, std::uint64_t address, Ns time_ns);

  wire::Rows& rows() { return rows_; }
  Owners& owners() { return owners_; }
  [[nodiscard]] const AccessFilter& accesses() const { return accesses_; }
  StackTable& stacks() { return stacks_; }
  GeneratedCode& generated() { return generated_; }
  ManagedStacks& managed() { return managed_; }
  Modules& modules() { return modules_; }
  AddressSpaces& spaces() { return spaces_; }

 private:
  struct ThreadStacks {
    std::unordered_map<std::uint32_t, std::uint32_t> by_key;
    std::unordered_map<std::uint32_t, std::uint32_t> by_fold_slot;
  };

  void add_stack(const ChunkView& chunk, const wire::StackRecord& record, std::span<const std::byte> bytes);
  void add_managed_stack(const ChunkView& chunk, const wire::ManagedStackRecord& record,
                         std::span<const std::byte> bytes);
  void add_call(const ChunkView& chunk, const wire::CallRecord& record);
  void add_record(const ChunkView& chunk, wire::RecordKind kind, std::span<const std::byte> bytes);
  std::uint32_t stack_of(const ChunkView& chunk, const wire::CallRecord& record);
  void add_spin(const wire::SampleRow& sample, const StackTable::Frame& leaf, const wire::Registers& registers);

  wire::Rows rows_;
  Modules modules_;
  AddressSpaces spaces_;
  GeneratedCode generated_{modules_, rows_};
  StackTable stacks_;
  ManagedStacks managed_{modules_, stacks_, rows_};
  /// By chunk, the frames of the sample that comes next in it.
  std::map<std::uint32_t, ManagedFrames> sampled_frames_;
  Owners owners_{stacks_};
  AccessFilter accesses_{spaces_, stacks_, owners_, rows_,
                         [this](auto... arguments) { return object_at(arguments...); }};
  bool live_;
  std::unordered_map<std::uint32_t, ThreadStacks> thread_stacks_;
  std::unordered_map<std::uint64_t, std::uint64_t> objects_;
  std::unordered_set<std::uint64_t> files_;
  std::unordered_map<std::uint32_t, Ns> last_ticks_;  ///< Each process's latest timer sample.
  std::set<std::uint32_t> awaiting_program_;
  std::set<std::pair<std::uint32_t, std::uint32_t>> spins_;  ///< The processes and stacks that have a row.
  std::unordered_map<std::uint32_t, Ns> ended_;              ///< By thread, which for a process is its main one.
};

}  // namespace culprit::record
