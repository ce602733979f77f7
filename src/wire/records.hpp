#pragma once

// What the runtime appends to its chunks. Addresses are raw: the launcher resolves them.

#include <array>
#include <cstdint>

#include "wire/mpi.hpp"
#include "wire/ops.hpp"
#include "wire/x86_64.hpp"

namespace culprit::wire {

enum class RecordKind : std::uint32_t {
  call = 1,
  stack,
  sample,
  usage,
  life,
  module,
  file,
  message,
  definition,
  mark,
  allocation,
  frame_name,
  managed_stack,
};

struct RecordHeader {
  RecordKind kind;
  std::uint32_t bytes;  ///< With this header and any trailing bytes; a multiple of 8.
};

/// One call, or with the `folded` flag the sums of many.
struct CallRecord {
  static constexpr RecordKind kind = RecordKind::call;
  Op op;
  std::uint8_t fold_slot;  ///< 1 and up: this call has the stack of the StackRecord with that slot.
  std::uint16_t flags;
  std::uint32_t stack_key;
  std::int64_t begin_ns;
  std::int64_t end_ns;
  std::uint64_t caller;
  std::uint64_t object;  ///< An address, or the identity of a file.
  std::uint64_t value;
  std::uint32_t peer;  ///< The thread that ended the wait or holds the lock, if known.
  std::uint32_t count;
  std::int64_t inside_ns;  ///< Folded only: the time inside the calls.
  std::int64_t lag_ns;     ///< The part of that before the peer acted.
  std::int64_t held_ns;    ///< Folded unlocks only: the hold time, from a sample of the holds.
};

/// One thing that an MPI call did.
struct MessageRecord {
  static constexpr RecordKind kind = RecordKind::message;
  std::int64_t begin_ns;
  std::int64_t end_ns;
  std::uint32_t stack_key;
  std::uint16_t function;
  Role role;
  std::uint8_t flags;
  std::uint32_t handle;  ///< Of the communicator, window or file.
  std::uint32_t request;
  std::int32_t peer;
  std::int32_t tag;
  std::uint64_t bytes;
};

/// A chunk's latest MessageRecord in each of these slots can be repeated.
inline constexpr unsigned message_slots = 128;

/// All of a MessageRecord but its times.
using MessageShape = std::array<std::uint64_t, 4>;

/// Field by field: a wider load would have to wait until the stores that filled the record had reached the cache.
inline MessageShape shape_of(const volatile MessageRecord& record) {
  const auto join = [](std::uint32_t low, std::uint32_t high) { return std::uint64_t{high} << 32U | low; };
  return {
      join(record.stack_key, record.function | static_cast<std::uint32_t>(record.role) << 16U | record.flags << 24U),
      join(record.handle, record.request), join(record.peer, record.tag), record.bytes};
}

constexpr unsigned slot_of(const MessageShape& shape) {
  return (shape[0] + shape[1] * 31 + shape[2] * 1021 + shape[3] * 61) * 0x9E3779B97F4A7C15 >> 57U;
}

/// Stands where a RecordHeader would, and is the whole record: a slot's message again, at other times.
struct Repeat {
  static constexpr std::uint32_t mark = 0x80;  ///< No RecordKind has this bit.
  static constexpr std::int64_t longest_ns = 1 << 24;
  static constexpr std::uint32_t same_times = ~std::uint32_t{0};

  std::uint32_t word;    ///< The slot, the mark, and from bit 8 the duration.
  std::uint32_t gap_ns;  ///< Since the end of the chunk's last message.
};
static_assert(sizeof(Repeat) == sizeof(RecordHeader));

/// What an MPI handle stands for from now on. A file's is followed by its name.
struct DefinitionRecord {
  static constexpr RecordKind kind = RecordKind::definition;
  std::int64_t time_ns;
  Definition what;
  std::uint8_t flags;
  std::uint32_t handle;
  std::uint32_t parent;
  std::int32_t rank;
  std::int32_t size;
  std::int32_t tag;
  std::uint64_t members;         ///< A hash of the group.
  std::uint64_t remote_members;  ///< The same for an inter-communicator's other group, or 0.
};

/// The numbers are those of the public header, and part of the recording format.
enum class Mark : std::uint8_t { phase_begin, phase_end, state, progress, transaction_begin, commit, abort };

/// From the program itself, followed by a name.
struct MarkRecord {
  static constexpr RecordKind kind = RecordKind::mark;
  std::int64_t time_ns;
  std::uint32_t count;
  Mark mark;
};

/// Followed by the stack's bytes. It defines `key` for its thread.
struct StackRecord {
  static constexpr RecordKind kind = RecordKind::stack;
  std::uint32_t key;
  std::uint32_t fold_slot;  ///< If not 0, it has no bytes and lends the stack of `key` to that slot.
  std::int64_t time_ns;
  std::uint64_t wrapper;
  std::uint64_t caller;
  std::uint64_t stack;
  std::uint64_t frame;
};

/// Followed by the stack's bytes, which are unwound only if the block turns out to matter. With no size, it is freed.
struct AllocationRecord {
  static constexpr RecordKind kind = RecordKind::allocation;
  std::int64_t time_ns;
  std::uint64_t address;
  std::uint64_t size;
  std::uint64_t wrapper;
  std::uint64_t caller;
  std::uint64_t stack;
  std::uint64_t frame;
};

/// A timer sample, followed by the stack's bytes.
struct SampleRecord {
  static constexpr RecordKind kind = RecordKind::sample;
  /// The thread's timer samples only the kernel, and perf events the rest.
  static constexpr std::int64_t beside_perf = -1;
  std::int64_t time_ns;
  std::int64_t weight_ns;
  std::int64_t faults;  ///< Since the sample before, or `beside_perf`.
  Registers registers;
};

/// The thread's running totals.
struct UsageRecord {
  static constexpr RecordKind kind = RecordKind::usage;
  std::int64_t time_ns;
  std::int64_t cpu_ns;
  std::int64_t system_ns;
  std::int64_t faults;
  std::int64_t blocks;
  std::int64_t preemptions;
};

/// The numbers are part of the recording format.
enum class Life : std::uint32_t {
  thread_start,  ///< `parent` is the creating thread, or 0.
  thread_end,
  fork,   ///< `parent` is the parent process.
  image,  ///< The runtime started in a program. `parent` is the parent process; `ticket` is how many cores it may use.
  process_end,
  stood_down,  ///< The runtime records nothing in this process, since a sanitizer owns its threads.
  seen,        ///< The kernel saw a new thread or process. `parent` is the creating thread.
  gone,        ///< The kernel saw a thread end.
  helper,      ///< The MPI library made this thread for itself.
};

struct LifeRecord {
  static constexpr RecordKind kind = RecordKind::life;
  Life event;
  std::uint32_t parent;
  std::int64_t time_ns;
  std::uint64_t ticket;
  std::uint64_t handle;
};

/// A loaded executable or library, followed by its path. With no path, the one at `begin` was unloaded.
struct ModuleRecord {
  static constexpr RecordKind kind = RecordKind::module;
  std::int64_t time_ns;
  std::uint64_t begin;
  std::uint64_t end;
  std::uint64_t bias;
};

/// What a descriptor's identity stands for, followed by its path, or by the address of a socket that has one.
struct FileRecord {
  static constexpr RecordKind kind = RecordKind::file;
  std::uint64_t identity;
  std::uint64_t other_end;  ///< For one of a pair of sockets; and see ObjectKind.
  ObjectKind object_kind;
};

}  // namespace culprit::wire
