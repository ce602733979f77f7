#pragma once

// Appending records. The caller holds a Bookkeeping guard.

#include <cstddef>
#include <cstdint>

#include "runtime/thread.hpp"
#include "runtime/x86_64.hpp"
#include "wire/arena.hpp"

namespace culprit::runtime {

/// A chunk marked as the thread's own, or null.
wire::Chunk* open_chunk(std::uint32_t thread_id);
void close_chunk(Thread& thread);

/// Makes sure that `bytes` more fit in the thread's chunk, taking a new one if need be.
bool make_room(Thread& thread, std::size_t bytes);

/// Writes a record at `offset`, commits it, and returns the offset after it.
std::uint32_t commit(wire::Chunk& chunk, std::uint32_t offset, wire::RecordKind kind, const void* record,
                     std::size_t record_bytes, const void* tail, std::size_t tail_bytes);

constexpr std::size_t room_for(std::size_t payload) { return (sizeof(wire::RecordHeader) + payload + 7) / 8 * 8; }

template <class Record>
void append(Thread& thread, const Record& record, const void* tail = nullptr, std::size_t tail_bytes = 0) {
  if (!make_room(thread, room_for(sizeof record + tail_bytes))) return;
  thread.used_bytes = commit(*thread.chunk, thread.used_bytes, Record::kind, &record, sizeof record, tail, tail_bytes);
}

/// As append, for the records that are made millions of times a second.
template <class Record>
[[gnu::always_inline]] inline void append_quickly(Thread& thread, const Record& record) {
  constexpr auto bytes = static_cast<std::uint32_t>(room_for(sizeof record));
  if ((thread.chunk == nullptr || thread.used_bytes + bytes > wire::Chunk::capacity) && !make_room(thread, bytes))
    return;
  auto* header = reinterpret_cast<wire::RecordHeader*>(thread.chunk->records.data() + thread.used_bytes);
  // The launcher last had these lines. A store that missed would hold up the program's own, such as its next message.
  prefetch_for_writing(reinterpret_cast<std::byte*>(header) + 512);
  *header = {Record::kind, bytes};
  *reinterpret_cast<Record*>(header + 1) = record;
  thread.chunk->committed.store(thread.used_bytes += bytes, std::memory_order_release);
}

}  // namespace culprit::runtime
