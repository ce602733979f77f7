#include "record/memory/owners.hpp"

#include <fmt/format.h>

#include <ranges>

namespace culprit::record {
namespace {

constexpr std::size_t most_blocks = 20'000;
constexpr std::size_t most_frames = 50'000;
/// Data that threads share lies near the call that starts them or waits for them.
constexpr int most_frames_of_call = 6;
constexpr std::size_t most_asked = 4096;
/// How many blocks that start below an address are tried, since a small one may lie inside a large one.
constexpr int most_tried = 64;
/// Samples come at most this long after their time, so a freed block is remembered until then.
constexpr Ns longest_sample_lag = second / 4;
/// If dropping the freed blocks leaves this many, live ones must go too, or it would soon be done again.
constexpr std::size_t crowded_blocks = most_blocks * 9 / 10;
/// Pruning passes over all blocks, and may find nothing to drop.
constexpr std::size_t blocks_between_prunings = 500;
/// Blocks of less than a page are the most numerous and the least often asked about, so they go first.
constexpr std::uint64_t small_block_bytes = 4096;
/// A stack address is reused all the time, so only its first use and its latest few are kept.
constexpr std::size_t most_frame_uses = 8;

std::uint64_t site_of(const wire::AllocationRecord& record) { return record.caller ^ record.stack << 20U; }

}  // namespace

void Owners::add(std::uint32_t process, const wire::AllocationRecord& record, std::span<const std::byte> stack) {
  const Place place(process, record.address);
  // Threads report in turn, so this may lie between two blocks that have had the address. Only the earlier can be live.
  const auto later = blocks_.upper_bound({place, record.time_ns});
  if (later != blocks_.begin() && std::prev(later)->first.first == place) {
    Block& block = std::prev(later)->second;
    if (block.freed_ns > record.time_ns) {
      block.freed_ns = record.time_ns;
      freeing_sites_.emplace(process, site_of(block.record));
    }
  }
  const Ns reused_ns = later != blocks_.end() && later->first.first == place ? later->first.second : Block().freed_ns;
  auto oldest = blocks_.lower_bound({place, 0});
  while (oldest != later && oldest->second.freed_ns < record.time_ns - longest_sample_lag)
    oldest = blocks_.erase(oldest);
  if (record.size == 0) return;
  if (blocks_.size() >= most_blocks && ++refused_ >= blocks_between_prunings) prune(record.time_ns);
  if (blocks_.size() >= most_blocks) return;
  blocks_[{place, record.time_ns}] = {.record = record,
                                      .stack_bytes = {stack.begin(), stack.end()},
                                      .freed_ns = reused_ns,
                                      .replaces_another = freeing_sites_.contains({process, site_of(record)})};
}

void Owners::prune(Ns time_ns) {
  refused_ = 0;
  std::erase_if(blocks_, [&](const auto& entry) { return entry.second.freed_ns < time_ns; });
  if (blocks_.size() < crowded_blocks) return;
  std::erase_if(blocks_, [&, count = 0](const auto& entry) mutable {
    return entry.second.stack == 0 && entry.second.record.size < small_block_bytes && ++count % 2 == 0;
  });
}

void Owners::forget(std::uint32_t process) {
  const auto erase_of_process = [&](auto& map) {
    map.erase(map.lower_bound({process, 0}), map.lower_bound({process + 1, 0}));
  };
  blocks_.erase(blocks_.lower_bound({{process, 0}, 0}), blocks_.lower_bound({{process + 1, 0}, 0}));
  erase_of_process(frames_);
  erase_of_process(freeing_sites_);
}

const Owners::Block* Owners::block_at(std::uint32_t process, std::uint64_t address, Ns time_ns) {
  auto entry = blocks_.upper_bound({{process, address}, time_ns});
  for (int tried = 0; tried < most_tried && entry != blocks_.begin() && (--entry)->first.first.first == process;) {
    Block& block = entry->second;
    const wire::AllocationRecord& record = block.record;
    if (time_ns < record.time_ns || time_ns > block.freed_ns) continue;
    ++tried;
    if (address - record.address >= record.size) continue;
    if (block.stack == 0)
      block.stack = stacks_.of_call(process, record.time_ns, record.wrapper, caller_of(record, block.stack_bytes));
    return &block;
  }
  return nullptr;
}

void Owners::add_frames(std::uint32_t process, Ns time_ns) {
  for (const StackTable::Frame& frame : stacks_.frames() | std::views::take(most_frames_of_call)) {
    if (frame.module == nullptr || frame.module->purpose != symbols::Purpose::program || frame.place.end == 0 ||
        frames_.size() >= most_frames)
      continue;
    auto& uses = frames_[{process, frame.place.end}];
    if (uses.size() >= most_frame_uses) uses.erase(std::next(uses.begin()));
    uses[time_ns] = frame;
  }
}

void Owners::ask_about_frame(std::uint32_t process, std::uint64_t address, Ns time_ns) {
  std::pair<Ns, const StackTable::Frame*> latest{0, nullptr};
  auto entry = frames_.upper_bound({process, address});
  for (int tried = 0; tried < most_tried && entry != frames_.end() && entry->first.first == process; ++tried, ++entry) {
    for (const auto& [time, frame] : entry->second) {
      if (time <= time_ns && time > latest.first && address >= frame.place.stack_pointer) latest = {time, &frame};
    }
  }
  if (latest.second != nullptr && asked_.size() < most_asked) asked_.try_emplace({process, address}, *latest.second);
}

void Owners::name_locals(wire::Rows& rows) {
  std::map<const Module*, symbols::Symbolizer> names;
  for (const auto& [place, frame] : std::exchange(asked_, {})) {
    symbols::Symbolizer& own = names.try_emplace(frame.module, frame.module->binary, true).first->second;
    const std::string name = own.local_at(frame.address, frame.place, place.second);
    rows.objects.push_back(
        {place.first, place.second, wire::ObjectKind::memory,
         !name.empty() ? name : fmt::format("a local variable of {}", own.frames_at(frame.address).back().function)});
  }
}

}  // namespace culprit::record
