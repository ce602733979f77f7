#include "base/memory.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <limits>
#include <mutex>
#include <thread>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace culprit {
namespace {

constexpr std::size_t page = 4096;
/// A process has few mappings to spare, so smaller blocks stay on the heap, and spilled ones share mappings.
constexpr std::size_t smallest_mapped = 128U << 10U;
constexpr std::size_t segment_bytes = 64U << 20U;

std::atomic<std::uint64_t> limit = std::numeric_limits<std::uint64_t>::max();
std::atomic<std::uint64_t> in_memory = 0;

constexpr std::size_t whole_pages(std::size_t bytes) { return (bytes + page - 1) / page * page; }

std::uint64_t number_after(const std::string& text, std::string_view label) {
  const std::size_t at = text.find(label);
  return at == std::string::npos ? 0 : std::strtoull(text.c_str() + at + label.size(), nullptr, 10);
}

class SpillFile {
 public:
  void* allocate(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (!file_) open_file();
    if (segments_.empty() || bytes > segments_.back().second - used_) add_segment(std::max(bytes, segment_bytes));
    // Writing to a hole in a full disk would be SIGBUS.
    const auto offset = static_cast<off_t>(length_ - segments_.back().second + used_);
    if ((errno = posix_fallocate(file_.get(), offset, static_cast<off_t>(bytes))) != 0) fail();
    total_ += bytes;
    return segments_.back().first + std::exchange(used_, used_ + bytes);
  }

  [[nodiscard]] std::uint64_t total() const { return total_; }

 private:
  [[noreturn]] void fail() const {
    throw Error(fmt::format(
        "the trace does not fit the memory limit, and cannot spill to {}: {}. Free some space, set TMPDIR to a larger "
        "disk, or raise --memory-limit.",
        folder_, system_cause()));
  }

  void open_file() {
    const char* folder = std::getenv("TMPDIR");
    folder_ = folder != nullptr && *folder != 0 ? folder : "/var/tmp";
    std::string name = folder_ + "/culprit-spill-XXXXXX";
    file_ = Descriptor(mkostemp(name.data(), O_CLOEXEC));
    if (!file_) fail();
    unlink(name.c_str());
    watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  }

  void add_segment(std::size_t bytes) {
    void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), static_cast<off_t>(length_));
    if (data == MAP_FAILED) fail();
    segments_.emplace_back(static_cast<char*>(data), bytes);
    length_ += bytes;
    used_ = 0;
  }

  /// Dropping a shared mapping's pages loses nothing, so it needs no word with the threads that use them.
  void watch(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      const std::string sizes = read_file("/proc/self/statm", page).value_or("");
      if (number_after(sizes, " ") * page < limit / 10 * 7) continue;
      const std::lock_guard lock(mutex_);
      for (const auto& [data, bytes] : segments_) madvise(data, bytes, MADV_DONTNEED);
    }
  }

  std::mutex mutex_;
  std::string folder_;
  Descriptor file_;
  std::vector<std::pair<char*, std::size_t>> segments_;
  std::size_t length_ = 0;
  std::size_t used_ = 0;  ///< Of the last segment.
  std::atomic<std::uint64_t> total_ = 0;
  std::jthread watcher_;
};

SpillFile& spill_file() {
  static SpillFile file;
  return file;
}

Block allocate(std::size_t bytes, bool spills) {
  if (spills) return {spill_file().allocate(whole_pages(bytes)), whole_pages(bytes), Block::Kind::spilled};
  Block block{nullptr, bytes};
  if (bytes < smallest_mapped) {
    block.data = std::malloc(bytes);
  } else {
    block = {mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), bytes,
             Block::Kind::mapped};
    if (block.data == MAP_FAILED) block = {std::malloc(bytes), bytes};
  }
  if (block.data == nullptr) throw std::bad_alloc();
  in_memory += bytes;
  return block;
}

}  // namespace

void grow_block(Block& block, std::size_t bytes, std::size_t kept) {
  // The rest of the limit is for the tables, the buffers and the spilled pages that are in use.
  const bool spills = bytes >= page / 2 && in_memory + bytes > limit / 4;
  if (block.kind == Block::Kind::mapped && !spills) {
    if (void* moved = mremap(block.data, block.bytes, bytes, MREMAP_MAYMOVE); moved != MAP_FAILED) {
      in_memory += bytes - block.bytes;
      block = {moved, bytes, block.kind};
      return;
    }
  }
  const Block larger = allocate(bytes, spills);
  if (kept > 0) std::memcpy(larger.data, block.data, kept);
  free_block(block);
  block = larger;
}

void free_block(Block& block) {
  if (block.data == nullptr) return;
  if (block.kind != Block::Kind::spilled) in_memory -= block.bytes;
  switch (block.kind) {
    case Block::Kind::heap: std::free(block.data); break;
    case Block::Kind::mapped: munmap(block.data, block.bytes); break;
    case Block::Kind::spilled: madvise(block.data, block.bytes, MADV_REMOVE); break;
  }
  block = {};
}

void discard_range(const Block& block, std::size_t from, std::size_t to) {
  from = whole_pages(from);
  to = to / page * page;
  if (block.kind == Block::Kind::mapped && from < to)
    madvise(static_cast<char*>(block.data) + from, to - from, MADV_DONTNEED);
}

void limit_memory(std::uint64_t bytes) { limit = bytes; }

std::uint64_t default_memory_limit() {
  std::uint64_t room = number_after(read_file("/proc/meminfo").value_or(""), "MemAvailable:") << 10U;
  if (room == 0) room = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * page;
  const std::string membership = read_file("/proc/self/cgroup").value_or("");
  for (const std::string_view line : split(membership, '\n')) {
    const bool is_unified = line.starts_with("0::");
    if (!is_unified && !contains(line, ":memory:")) continue;
    const Path root = is_unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    for (Path group = Path(line.substr(line.rfind(':') + 1)).relative_path();; group = group.parent_path()) {
      const auto text = read_file(root / group / (is_unified ? "memory.max" : "memory.limit_in_bytes"));
      if (const std::uint64_t most = number_after(text.value_or(""), ""); most > 0) room = std::min(room, most);
      if (group.empty()) break;
    }
  }
  return room / 2;
}

std::uint64_t spilled_bytes() { return spill_file().total(); }

}  // namespace culprit
