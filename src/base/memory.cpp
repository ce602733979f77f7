#include "base/memory.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <cstring>
#include <ctime>
#include <limits>
#include <mutex>
#include <span>
#include <thread>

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
std::atomic<bool> is_limit_chosen = false;
std::atomic<std::uint64_t> in_memory = 0;

constexpr std::size_t whole_pages(std::size_t bytes) { return (bytes + page - 1) / page * page; }

std::uint64_t number_after(const std::string& text, std::string_view label) {
  const std::size_t at = text.find(label);
  return at == std::string::npos ? 0 : std::strtoull(text.c_str() + at + label.size(), nullptr, 10);
}

/// Each is half as large as all before it, so there is room for any disk.
std::array<std::span<char>, 64> segments;
std::atomic<std::size_t> segment_count = 0;
int sizes_file = -1;

/// Dropping a shared mapping's pages loses nothing, so it needs no word with the threads that use them.
void give_back_pages(int /*signal*/) {
  const int saved = errno;
  std::array<char, 128> sizes{};
  const char* end = sizes.data() + std::max<ssize_t>(pread(sizes_file, sizes.data(), sizes.size() - 1, 0), 0);
  std::uint64_t resident = 0;
  std::from_chars(std::min<const char*>(std::find(sizes.cbegin(), end, ' ') + 1, end), end, resident);
  for (std::size_t i = 0; resident * page > limit / 2 && i < segment_count; ++i)
    madvise(segments[i].data(), segments[i].size(), MADV_DONTNEED);
  errno = saved;
}

/// A thread looks most often. It falls behind when it is kept from a core, and then a timer of CPU time stands in.
void start_watching() {
  sizes_file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  struct sigaction action{};
  action.sa_handler = give_back_pages;
  action.sa_flags = SA_RESTART;
  sigaction(SIGVTALRM, &action, nullptr);
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGVTALRM;
  timer_t timer{};
  const itimerspec period{{0, 1'000'000}, {0, 1'000'000}};
  if (timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) == 0) timer_settime(timer, 0, &period, nullptr);
  static const std::jthread watcher([](const std::stop_token& stop) {
    for (; !stop.stop_requested(); usleep(500)) give_back_pages(0);
  });
}

class SpillFile {
 public:
  void* allocate(std::size_t bytes) {
    const auto [data, offset] = reserve(bytes);
    // Writing to a hole in a full disk would be SIGBUS. Small writes also keep the kernel from caching the file in
    // pages of megabytes, of which a pass over all locations would bring in one for each column.
    static std::array<char, 128U << 10U> zeros;
    for (std::size_t done = 0; done < bytes;) {
      const ssize_t count =
          pwrite(file_.get(), zeros.data(), std::min(zeros.size(), bytes - done), static_cast<off_t>(offset + done));
      if (count < 0 && errno != EINTR) fail();
      done += std::max<ssize_t>(count, 0);
    }
    return data;
  }

 private:
  std::pair<char*, std::size_t> reserve(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (!file_) open_file();
    if (bytes > last_.size() - used_) add_segment(std::max({bytes, segment_bytes, length_ / 2}));
    const std::size_t start = std::exchange(used_, used_ + bytes);
    return {last_.data() + start, length_ - last_.size() + start};
  }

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
    start_watching();
  }

  void add_segment(std::size_t bytes) {
    void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), static_cast<off_t>(length_));
    if (data == MAP_FAILED) fail();
    last_ = segments[segment_count] = {static_cast<char*>(data), bytes};
    ++segment_count;
    length_ += bytes;
    used_ = 0;
  }

  std::mutex mutex_;
  std::string folder_;
  Descriptor file_;
  std::span<char> last_;
  std::size_t length_ = 0;
  std::size_t used_ = 0;  ///< Of the last segment.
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

void limit_memory(std::uint64_t bytes, bool is_chosen) {
  limit = bytes;
  is_limit_chosen = is_chosen;
}

std::uint64_t memory_limit() { return limit; }
bool is_memory_limit_chosen() { return is_limit_chosen; }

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

}  // namespace culprit
