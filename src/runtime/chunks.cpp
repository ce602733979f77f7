#include "runtime/chunks.hpp"

#include <sys/syscall.h>

#include "runtime/process.hpp"
#include "runtime/x86_64.hpp"

namespace culprit::runtime {

namespace {

/// MADV_POPULATE_WRITE, from Linux 5.14. It fails where a write would raise SIGBUS.
constexpr int populate_for_writing = 23;

bool find_space(wire::Chunk& chunk) {
  return raw_syscall(SYS_madvise, &chunk, sizeof chunk, populate_for_writing) == 0;
}

}  // namespace

wire::Chunk* open_chunk(std::uint32_t thread_id) {
  wire::Chunk* chunk = runtime.arena->take(find_space);
  if (chunk == nullptr) return nullptr;
  chunk->process = runtime.process->id;
  chunk->thread = thread_id;
  chunk->opened_ns = now();
  chunk->state.store(wire::ChunkState::open, std::memory_order_release);
  return chunk;
}

void close_chunk(Thread& thread) {
  if (thread.chunk == nullptr) return;
  thread.chunk->pending.op = wire::Op::none;
  thread.chunk->pending_message.role = wire::Role::none;
  thread.chunk->state.store(wire::ChunkState::closed, std::memory_order_release);
  thread.chunk = nullptr;
}

bool make_room(Thread& thread, std::size_t bytes) {
  if (thread.chunk != nullptr && thread.used_bytes + bytes <= wire::Chunk::capacity) return true;
  close_chunk(thread);
  thread.chunk = open_chunk(thread.id);
  thread.used_bytes = 0;
  thread.stacks_in_chunk = {};
  thread.repeatable.is_filled = {};
  return thread.chunk != nullptr;
}

std::uint32_t commit(wire::Chunk& chunk, std::uint32_t offset, wire::RecordKind kind, const void* record,
                     std::size_t record_bytes, const void* tail, std::size_t tail_bytes) {
  const auto bytes = static_cast<std::uint32_t>(room_for(record_bytes + tail_bytes));
  std::byte* at = chunk.records.data() + offset;
  *reinterpret_cast<wire::RecordHeader*>(at) = {kind, bytes};
  at += sizeof(wire::RecordHeader);
  copy_bytes(at, record, record_bytes);
  if (tail_bytes != 0) copy_bytes(at + record_bytes, tail, tail_bytes);
  chunk.committed.store(offset + bytes, std::memory_order_release);
  return offset + bytes;
}

}  // namespace culprit::runtime
