#pragma once

// Packing MPI calls. The launcher shares the ranks' cores, so this is the one place where it counts nanoseconds.

#include <array>
#include <cstring>
#include <functional>

#include "record/numbers.hpp"
#include "wire/arena.hpp"
#include "wire/sealed.hpp"

namespace culprit::record {

class BurstPacker {
 public:
  /// `stack_of` gives the number for a stack key of the thread in hand.
  explicit BurstPacker(std::function<std::uint32_t(std::uint32_t)> stack_of) : stack_of_(std::move(stack_of)) {}

  /// At most a chunk's worth, and its pending call, between two calls of `finish`.
  [[gnu::always_inline]] void add(const wire::MessageRecord& record) {
    Shape shape;
    std::memcpy(shape.data(), &record.stack_key, sizeof shape);
    const auto index = static_cast<std::uint8_t>(
        (shape[0] + shape[1] * 31 + shape[2] * 1021 + shape[3] * 61) * 0x9E3779B97F4A7C15 >> 57U);
    Slot& slot = slots_[index];
    const bool is_new = ((slot.shape[0] ^ shape[0]) | (slot.shape[1] ^ shape[1]) | (slot.shape[2] ^ shape[2]) |
                         (slot.shape[3] ^ shape[3])) != 0 ||
                        slot.total.function < 0;
    if (is_new) define(slot, shape, record);
    const std::uint64_t begin = record.begin_ns;
    const std::uint64_t end = record.end_ns;
    if (count_ == 0) first_ns_ = end_ns_ = begin;
    if (count_ > 0 && begin == begin_ns_ && end == end_ns_) {
      *times_end_++ = 0;
    } else {
      times_end_ =
          put_number(put_number(times_end_, zigzag(static_cast<std::int64_t>(begin - end_ns_)) + 1), end - begin);
      const bool is_run = record.role == wire::Role::polls;
      slot.total.count += is_run ? record.tag : 1;
      slot.total.sum_ns += static_cast<std::int64_t>((is_run ? record.bytes : end - begin) % (std::uint64_t{1} << 50U));
    }
    order_[count_++] = static_cast<char>(is_new ? index | 0x80U : index);
    begin_ns_ = begin;
    end_ns_ = end;
  }

  /// Adds the burst to `rows`, and to their totals what it sums to.
  void finish(std::uint32_t process, std::uint32_t thread, wire::Rows& rows);

 private:
  using Shape = std::array<std::uint64_t, 4>;
  static_assert(offsetof(wire::MessageRecord, stack_key) + sizeof(Shape) == sizeof(wire::MessageRecord));
  static constexpr std::size_t most_calls = wire::Chunk::capacity / sizeof(wire::MessageRecord) + 1;

  struct Slot {
    Shape shape;
    wire::TotalRow total;  ///< With no function if the slot is free.
  };

  void define(Slot& slot, const Shape& shape, const wire::MessageRecord& record);

  std::function<std::uint32_t(std::uint32_t)> stack_of_;
  std::array<Slot, 128> slots_{};
  std::vector<Slot*> used_;
  std::vector<wire::TotalRow> totals_;
  std::array<char, most_calls> order_{};
  std::array<char, most_calls * 2 * longest_number> times_{};
  std::string shapes_;
  char* times_end_ = times_.data();
  std::size_t count_ = 0;
  std::uint64_t first_ns_ = 0;
  std::uint64_t begin_ns_ = 0;
  std::uint64_t end_ns_ = 0;
};

/// Appends a burst's calls. False if it is damaged, and then only some are appended.
bool unpack_burst(const wire::BurstRow& burst, std::vector<wire::MessageRow>& messages);

}  // namespace culprit::record
