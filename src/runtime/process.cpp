#include "runtime/process.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstdlib>

#include "runtime/binding/binder.hpp"
#include "runtime/binding/wrapper.hpp"
#include "runtime/chunks.hpp"
#include "runtime/clock.hpp"
#include "runtime/languages/managed.hpp"
#include "runtime/modules.hpp"
#include "runtime/processes/brief.hpp"
#include "runtime/processes/environment.hpp"
#include "runtime/processes/limits.hpp"
#include "runtime/timer.hpp"
#include "runtime/x86_64.hpp"

[[gnu::weak, gnu::visibility("default")]] void thread_sanitizer() asm("__tsan_init");
[[gnu::weak, gnu::visibility("default")]] void memory_sanitizer() asm("__msan_init");

namespace culprit::runtime {

constinit Runtime runtime{};

namespace {

constinit std::atomic<bool> set_up_started{false};
constinit std::uint32_t first_process_id = 0;

/// srun and Hydra hand our variables to other hosts, where a shared file system may well show the arena.
bool is_launchers_host(std::uint64_t boot) {
  std::array<char, 64> text{};
  const long file = raw_syscall(SYS_openat, AT_FDCWD, wire::boot_file, O_RDONLY | O_CLOEXEC);
  if (file < 0) return true;
  const long length = raw_syscall(SYS_read, file, text.data(), text.size());
  raw_syscall(SYS_close, file);
  return length <= 0 || boot == 0 || wire::hash_text(text.data(), length) == boot;
}

/// The descriptor is closed again at once: a program may close, or count, descriptors that it does not own.
wire::ArenaHeader* map_arena_header(const char* path) {
  const long file = raw_syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
  if (file < 0) return nullptr;
  std::uint64_t magic = 0;
  std::uint64_t boot = 0;
  raw_syscall(SYS_pread64, file, &boot, sizeof boot, offsetof(wire::ArenaHeader, boot));
  raw_syscall(SYS_pread64, file, &magic, sizeof magic, 0);
  const long mapped =
      magic == wire::arena_magic && is_launchers_host(boot)
          ? raw_syscall(SYS_mmap, 0, sizeof(wire::ArenaHeader), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
          : -1;
  raw_syscall(SYS_close, file);
  if (mapped < 0) return nullptr;
  // Reading ahead would stall the first thread to touch a page.
  raw_syscall(SYS_madvise, mapped, sizeof(wire::ArenaHeader), MADV_RANDOM);
  raw_syscall(SYS_madvise, mapped, sizeof(wire::ArenaHeader), MADV_DONTDUMP);
  return reinterpret_cast<wire::ArenaHeader*>(mapped);
}

/// Extends the mapping over the chunks, if the process's limits allow it.
wire::ArenaHeader* map_arena(const char* path) {
  wire::ArenaHeader* header = map_arena_header(path);
  if (header == nullptr) return nullptr;
  runtime.slot_count = make_room_within_limits(*header);
  const std::size_t bytes = wire::ArenaHeader::bytes_for(header->capacity);
  const long mapped =
      runtime.slot_count > 0 ? raw_syscall(SYS_mremap, header, sizeof *header, bytes, MREMAP_MAYMOVE) : -1;
  if (mapped >= 0) return reinterpret_cast<wire::ArenaHeader*>(mapped);
  header->dropped.fetch_add(1, std::memory_order_relaxed);
  raw_syscall(SYS_munmap, header, sizeof *header);
  return nullptr;
}

Process* map_process(std::uint32_t slots) {
  const std::size_t bytes = sizeof(Process) + slots * sizeof(Thread);
  const long mapped =
      raw_syscall(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped < 0 || raw_syscall(SYS_madvise, mapped, bytes, MADV_WIPEONFORK) < 0) return nullptr;
  return reinterpret_cast<Process*>(mapped);
}

std::uint64_t allowed_cores() {
  std::array<std::uint64_t, 64> mask{};
  raw_syscall(SYS_sched_getaffinity, 0, sizeof mask, mask.data());
  std::uint64_t cores = 0;
  for (const std::uint64_t word : mask) cores += std::popcount(word);
  return cores;
}

/// What the calling thread has used so far.
struct Effort {
  std::int64_t cpu_ns;
  std::int64_t faults;
};

Effort read_effort() {
  timespec time{};
  rusage usage{};
  raw_syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
  raw_syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
  return {time.tv_sec * 1'000'000'000 + time.tv_nsec, usage.ru_minflt};
}

/// Adds what the set-up has taken since `before` to the launcher's sums.
void count_effort(Effort before) {
  const Effort after = read_effort();
  runtime.arena->starts.cpu_ns += after.cpu_ns - before.cpu_ns;
  runtime.arena->starts.faults += after.faults - before.faults;
  ++runtime.arena->starts.count;
}

void start_recording(const char* arena_path) {
  // Past any library that fakes time.
  runtime.clock = reinterpret_cast<decltype(runtime.clock)>(find_in_glibc("clock_gettime"));
  wire::ArenaHeader* arena = runtime.clock != nullptr ? map_arena(arena_path) : nullptr;
  if (arena == nullptr || (runtime.process = map_process(runtime.slot_count)) == nullptr) return;
  remember_environment(arena_path);
  first_process_id = runtime.last_process_id = runtime.process->id = raw_syscall(SYS_getpid);
  runtime.arena = arena;
  align_clock();

  const bool stand_down = !is_bound();
  if (!stand_down) install_timer_handler();
  prepare_threads();
  Thread* thread = adopt_thread();
  if (thread == nullptr) return;
  {
    const Bookkeeping guard(*thread);
    const auto parent = static_cast<std::uint32_t>(raw_syscall(SYS_getppid));
    append(*thread, wire::LifeRecord{wire::Life::image, parent, now(), allowed_cores()});
    if (stand_down) append(*thread, wire::LifeRecord{wire::Life::stood_down, 0, now()});
    report_modules(*thread);
  }
  if (!stand_down) runtime.families = arena->plan.families;
}

/// The linker's -z initfirst puts this before a sanitizer's start-up, which looks up the functions that it passes calls
/// to.
[[gnu::constructor]] void at_load() { set_up(); }

[[gnu::destructor]] void at_unload() {
  // After a fork, a thread that no longer exists may hold the loader's lock.
  Thread* thread = recorder_for(wire::all_families);
  if (thread != nullptr && runtime.process->id == first_process_id) {
    const Bookkeeping guard(*thread);
    report_modules(*thread);
  }
  end_process();
}

}  // namespace

// For a program in which no module's start-up code tells the binder.
CULPRIT_WRAP(int, __libc_start_main, void* main, int count, char** words, void* init, void* fini, void* at_exit,
             void* stack) {
  set_up();
  languages::prepare_node({words, static_cast<std::size_t>(count)});
  return CULPRIT_REAL(__libc_start_main)(main, count, words, init, fini, at_exit, stack);
}

bool must_stand_down() { return thread_sanitizer != nullptr || memory_sanitizer != nullptr; }

void set_up() {
  if (set_up_started.load(std::memory_order_relaxed)) return;
  // The first call binds, and a later one may start the recording, with other modules' start-up in between.
  static constinit Effort spent{};
  const Effort before = read_effort();
  bind_first_modules();
  if (environ == nullptr) {
    const Effort after = read_effort();
    spent = {spent.cpu_ns + after.cpu_ns - before.cpu_ns, spent.faults + after.faults - before.faults};
  }
  // libc's own constructor sets this, and may not have run yet.
  if (environ == nullptr || set_up_started.exchange(true)) return;
  const int saved = errno;
  if (const char* path = secure_getenv(wire::arena_variable)) start_recording(path);
  if (runtime.arena != nullptr) count_effort({before.cpu_ns - spent.cpu_ns, before.faults - spent.faults});
  errno = saved;
}

bool in_own_process() { return runtime.arena != nullptr && runtime.process->id == raw_syscall(SYS_getpid); }

void end_process() {
  if (!in_own_process()) return;
  judge_brevity();
  if (Thread* thread = recorder_for(wire::all_families)) record_end(*thread, wire::Life::process_end);
}

}  // namespace culprit::runtime
