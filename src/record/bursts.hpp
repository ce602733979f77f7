#pragma once

// Packing MPI calls. The launcher shares the ranks' cores, so this is the one place where it counts nanoseconds.

#include <array>
#include <functional>

#include "record/numbers.hpp"
#include "wire/arena.hpp"
#include "wire/sealed.hpp"

namespace culprit::record {

class BurstPacker {
 public:
  /// `stack_of` gives the number for a stack key of the thread in hand.
  explicit BurstPacker(std::function<std::uint32_t(std::uint32_t)> stack_of) : stack_of_(std::move(stack_of)) {}

  // One chunk's records, and its pending call, come between two calls of `finish`. Those that are not `is_fresh` were
  // packed before, and only fill the slots again.

  void add(const wire::MessageRecord& record, bool is_fresh);

  [[gnu::always_inline]] void add(wire::Repeat repeat, bool is_fresh) {
    if (repeat.gap_ns != wire::Repeat::same_times) {
      begin_ns_ = end_ns_ + repeat.gap_ns;
      end_ns_ = begin_ns_ + (repeat.word >> 8U);
    }
    if (is_fresh) pack(repeat.word % wire::message_slots);
  }

  /// Adds the burst to `rows`, and to their totals what it sums to.
  void finish(std::uint32_t process, std::uint32_t thread, wire::Rows& rows);

 private:
  static constexpr std::size_t most_calls = wire::Chunk::capacity / sizeof(wire::Repeat) + 1;

  struct Slot {
    wire::MessageRecord record;
    wire::TotalRow total;  ///< With no function until the burst has the record's shape.
  };

  [[gnu::always_inline]] void pack(unsigned index) {
    Slot& slot = slots_[index];
    const bool is_new = slot.total.function < 0;
    if (is_new) define(slot);
    if (count_ == 0) first_ns_ = packed_end_ns_ = begin_ns_;
    if (count_ > 0 && begin_ns_ == packed_begin_ns_ && end_ns_ == packed_end_ns_) {
      *times_end_++ = 0;
    } else {
      const std::uint64_t duration_ns = end_ns_ - begin_ns_;
      times_end_ = put_number(put_number(times_end_, zigzag(static_cast<std::int64_t>(begin_ns_ - packed_end_ns_)) + 1),
                              duration_ns);
      const bool is_run = wire::stands_for_many(slot.record.role);
      slot.total.count += is_run ? slot.record.tag : 1;
      slot.total.sum_ns +=
          static_cast<std::int64_t>((is_run ? slot.record.bytes : duration_ns) % (std::uint64_t{1} << 50U));
    }
    order_[count_++] = static_cast<char>(is_new ? index | wire::message_slots : index);
    packed_begin_ns_ = begin_ns_;
    packed_end_ns_ = end_ns_;
  }

  void define(Slot& slot);
  void retire(Slot& slot);

  std::function<std::uint32_t(std::uint32_t)> stack_of_;
  std::array<Slot, wire::message_slots> slots_{};
  std::vector<Slot*> used_;
  std::vector<wire::TotalRow> totals_;
  std::array<char, most_calls> order_{};
  std::array<char, most_calls * 2 * longest_number> times_{};
  std::string shapes_;
  char* times_end_ = times_.data();
  std::size_t count_ = 0;
  std::uint64_t first_ns_ = 0;
  std::uint64_t packed_begin_ns_ = 0;
  std::uint64_t packed_end_ns_ = 0;
  std::uint64_t begin_ns_ = 0;
  std::uint64_t end_ns_ = 0;
};

/// Appends a burst's calls. False if it is damaged, and then only some are appended.
bool unpack_burst(const wire::BurstRow& burst, std::vector<wire::MessageRow>& messages);

}  // namespace culprit::record
