#include "trace/storage.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.hpp"

namespace culprit::trace {
namespace {

class FileBacked : public std::pmr::memory_resource {
 public:
  explicit FileBacked(Path folder) : folder_(std::move(folder)) {}

 private:
  /// A process has few mappings to spare, so small columns stay on the heap.
  static constexpr std::size_t smallest_file = 256U << 10U;

  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    if (bytes < smallest_file) return std::pmr::new_delete_resource()->allocate(bytes, alignment);
    std::string name = folder_ / "culprit-column-XXXXXX";
    const Descriptor file(mkostemp(name.data(), O_CLOEXEC));
    if (file && unlink(name.c_str()) == 0 && (errno = posix_fallocate(file.get(), 0, static_cast<off_t>(bytes))) == 0) {
      void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
      if (memory != MAP_FAILED) return memory;
    }
    throw Error(fmt::format("cannot keep a large trace in {}: {}. Free some space, or set TMPDIR.", folder_.string(),
                            system_cause()));
  }

  void do_deallocate(void* memory, std::size_t bytes, std::size_t alignment) override {
    if (bytes < smallest_file) return std::pmr::new_delete_resource()->deallocate(memory, bytes, alignment);
    munmap(memory, bytes);
  }

  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  Path folder_;
};

}  // namespace

std::shared_ptr<std::pmr::memory_resource> file_backed_storage(const Path& folder) {
  return std::make_shared<FileBacked>(folder);
}

}  // namespace culprit::trace
