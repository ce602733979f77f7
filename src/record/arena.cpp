#include "record/arena.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "base/memory.hpp"
#include "base/sort.hpp"
#include "base/units.hpp"
#include "record/clocks.hpp"
#include "record/job.hpp"
#include "record/machine.hpp"

namespace culprit::record {
namespace {

constexpr std::uint32_t most_usual_chunks = 768;
constexpr std::uint32_t fewest_chunks = 8;
constexpr std::uint32_t first_chunks = 256;
constexpr std::uint32_t chunks_per_core = 4;
constexpr std::uint32_t chunks_per_slice = 32;
/// Under `ulimit -v` the arena takes one part in this many, so that the program keeps nearly all.
constexpr rlim_t address_limit_over_arena = 32;
/// Once one chunk in this many awaits sealing, the launcher must hurry or threads will run out.
constexpr std::uint32_t chunks_per_finished = 8;
/// In a large arena it hurries at this many, so that no one sealing takes long.
constexpr std::uint32_t most_finished_chunks = 96;

/// Reserved chunks take memory, and a host may have a launcher for each of its cores.
std::uint32_t usual_chunks() {
  if (!own_rank()) return most_usual_chunks;
  return std::clamp<std::uint32_t>(chunks_per_core * allowed_cores(0).size(), first_chunks, most_usual_chunks);
}

/// Every process maps the whole arena, which counts against a limit on its address space.
std::uint32_t capacity_for_limits() {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  return std::clamp<rlim_t>(limit.rlim_cur / address_limit_over_arena / wire::chunk_bytes, fewest_chunks,
                            wire::most_chunks);
}

}  // namespace

Arena::Arena(ArenaFile file, void* mapping, std::size_t bytes, std::uint32_t chunks)
    : file_(std::move(file)),
      header_(static_cast<wire::ArenaHeader*>(mapping)),
      bytes_(bytes),
      chunks_(chunks),
      read_(wire::most_chunks) {
  madvise(mapping, bytes, MADV_RANDOM);
}

Arena::~Arena() {
  is_closing_ = true;
  if (growing_.valid()) growing_.wait();
  munmap(header_, bytes_);
}

std::unique_ptr<Arena> Arena::create(ArenaFile file, const wire::Plan& plan) {
  const Descriptor& descriptor = file.descriptor;
  const std::uint32_t capacity = capacity_for_limits();
  const std::size_t bytes = wire::ArenaHeader::bytes_for(capacity);
  void* mapping =
      descriptor ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor.get(), 0) : MAP_FAILED;
  if (mapping == MAP_FAILED) return nullptr;
  auto arena = std::make_unique<Arena>(std::move(file), mapping, bytes, 0);
  for (std::uint32_t chunks = std::min(first_chunks, capacity); !arena->reserve(chunks); chunks /= 2) {
    if (chunks <= fewest_chunks) return nullptr;
  }
  wire::ArenaHeader& header = arena->header();
  header.plan = plan;
  header.capacity = capacity;
  arena->span(capacity);
  header.boot = boot_identity();
  header.time_namespace = time_namespace();
  header.realtime_lead_ns = realtime_lead();
  header.has_steady_ticks = has_steady_ticks();
  header.launcher = getpid();
  header.perf_has_every_core = !own_rank();
  header.phase = plan.delay_ns > 0 ? wire::Phase::delayed : wire::Phase::recording;
  header.magic = wire::arena_magic;
  return arena;
}

std::unique_ptr<Arena> Arena::open_leftover(const Path& file) {
  Descriptor descriptor = open_regular(file);
  struct stat status{};
  if (!descriptor || fstat(descriptor.get(), &status) != 0) return nullptr;
  const auto bytes = static_cast<std::size_t>(status.st_size);
  if (bytes < sizeof(wire::ArenaHeader)) return nullptr;
  void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, descriptor.get(), 0);
  if (mapping == MAP_FAILED) return nullptr;
  const auto chunks = std::min<std::size_t>((bytes - sizeof(wire::ArenaHeader)) / wire::chunk_bytes, wire::most_chunks);
  auto arena = std::make_unique<Arena>(ArenaFile{std::move(descriptor), file}, mapping, bytes, chunks);
  return arena->header().magic == wire::arena_magic ? std::move(arena) : nullptr;
}

void Arena::grow_in_background() {
  const std::uint32_t wanted = std::min(usual_chunks(), header_->capacity);
  if (chunks_ >= wanted) return;
  growing_ = std::async(std::launch::async | std::launch::deferred, [this, wanted] {
    while (!is_closing_ && chunks_ < wanted) {
      if (!reserve(std::min(chunks_ + chunks_per_slice, wanted))) return;
    }
  });
}

std::uint64_t Arena::affordable_chunks() const {
  // The program may need this file system too, and it needs the memory, so most of what is free is left to it.
  constexpr std::uint64_t parts_of_room = 8;
  std::uint64_t room = default_memory_limit();
  struct statvfs disk{};
  if (fstatvfs(file_.descriptor.get(), &disk) == 0 && disk.f_blocks > 0)
    room = std::min(room, disk.f_bavail * disk.f_frsize);
  return room / parts_of_room / wire::chunk_bytes;
}

void Arena::span(std::uint32_t most) {
  const int file = file_.descriptor.get();
  const auto chunks = static_cast<std::uint32_t>(std::min<std::uint64_t>(most, chunks_ + affordable_chunks()));
  // Without fallocate, `reserve` would rewrite bytes that a thread is using.
  if (fallocate(file, 0, 0, 1) == 0 && ftruncate(file, static_cast<off_t>(wire::ArenaHeader::bytes_for(chunks))) == 0)
    header_->spanned = spanned_ = chunks;
}

bool Arena::reserve(std::uint32_t chunks) {
  const std::scoped_lock alone(reserving_);
  if (chunks <= chunks_) return true;
  const int file = file_.descriptor.get();
  if (chunks - chunks_ > affordable_chunks()) {
    errno = ENOSPC;
    return false;
  }
  // Only the new part, since glibc's fallback for a kernel without fallocate rewrites bytes.
  const auto from = static_cast<off_t>(chunks_ == 0 ? 0 : wire::ArenaHeader::bytes_for(chunks_));
  do {
    errno = posix_fallocate(file, from, static_cast<off_t>(wire::ArenaHeader::bytes_for(chunks)) - from);
  } while (errno == EINTR);
  if (errno != 0) return false;
  header_->reserved = chunks_ = chunks;
  return true;
}

std::uint32_t Arena::used() const { return std::min(header_->used.load(), std::max(chunks_.load(), spanned_)); }

ChunkView Arena::view(std::uint32_t number, std::uint32_t committed) {
  const wire::Chunk& chunk = header_->chunk(number);
  const std::uint32_t fresh = std::max(std::exchange(read_[number], committed), chunk.sealed);
  return {number, chunk.process, chunk.thread,         chunk.opened_ns, {chunk.records.data(), committed},
          fresh,  chunk.pending, chunk.pending_message};
}

std::vector<ChunkView> Arena::read(bool and_pending) {
  std::vector<ChunkView> views;
  busy_ = finished_ = 0;
  for (std::uint32_t number = 0, end = used(); number < end; ++number) {
    const wire::Chunk& chunk = header_->chunk(number);
    const wire::ChunkState state = chunk.state.load(std::memory_order_acquire);
    if (state == wire::ChunkState::free) continue;
    ++busy_;
    if (state == wire::ChunkState::closed) ++finished_;
    const std::uint32_t committed = std::min(chunk.committed.load(std::memory_order_acquire), wire::Chunk::capacity);
    if (committed > read_[number] || (and_pending && state == wire::ChunkState::open)) {
      views.push_back(view(number, committed));
      if (and_pending && state == wire::ChunkState::open) continue;
      views.back().pending = {};
      views.back().pending_message = {};
    }
  }
  sort_by(views, &ChunkView::opened_ns);
  return views;
}

std::vector<ChunkView> Arena::pending_since(std::int64_t time_ns) {
  std::vector<ChunkView> views;
  for (std::uint32_t number = 0, end = used(); number < end; ++number) {
    const wire::Chunk& chunk = header_->chunk(number);
    if (chunk.state.load(std::memory_order_acquire) != wire::ChunkState::open) continue;
    ChunkView view{.number = number,
                   .process = chunk.process,
                   .thread = chunk.thread,
                   .opened_ns = chunk.opened_ns,
                   .pending = chunk.pending,
                   .pending_message = chunk.pending_message};
    if (view.pending.begin_ns >= time_ns) view.pending = {};
    if (view.pending_message.begin_ns >= time_ns) view.pending_message = {};
    if (view.pending.op != wire::Op::none || view.pending_message.role != wire::Role::none) views.push_back(view);
  }
  return views;
}

void Arena::mark_sealed() {
  for (std::uint32_t number = 0, end = used(); number < end; ++number) {
    wire::Chunk& chunk = header_->chunk(number);
    const wire::ChunkState state = chunk.state.load(std::memory_order_acquire);
    if (state == wire::ChunkState::closed && chunk.committed.load() == read_[number]) {
      read_[number] = 0;
      header_->give_back(number);
    } else if (chunk.sealed != read_[number]) {
      chunk.sealed = read_[number];
    }
  }
}

std::vector<ChunkView> Arena::close_orphans() {
  std::vector<ChunkView> views;
  std::map<std::uint32_t, bool> dead;
  for (std::uint32_t number = 0, end = used(); number < end; ++number) {
    wire::Chunk& chunk = header_->chunk(number);
    if (chunk.state.load(std::memory_order_acquire) != wire::ChunkState::open) continue;
    const auto [entry, is_new] = dead.try_emplace(chunk.process);
    if (is_new) entry->second = kill(static_cast<pid_t>(chunk.process), 0) != 0 && errno == ESRCH;
    if (!entry->second) continue;
    views.push_back(view(number, std::min(chunk.committed.load(), wire::Chunk::capacity)));
    chunk.state.store(wire::ChunkState::closed);
  }
  return views;
}

bool Arena::keep_up() {
  header_->heartbeat_ns = monotonic_now();
  header_->realtime_lead_ns = realtime_lead();
  if (busy_ > chunks_ / 2 && chunks_ < header_->capacity) reserve(std::min(chunks_ * 2, header_->capacity));
  return finished_ > std::min(chunks_ / chunks_per_finished, most_finished_chunks);
}

}  // namespace culprit::record
