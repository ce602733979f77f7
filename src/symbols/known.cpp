#include "symbols/known.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace culprit::symbols {
namespace {

enum class Match : std::uint8_t { whole, start, anywhere };

struct KnownFunctions {
  Role role;
  Match match;
  std::vector<std::string_view> names;
};

const std::vector<KnownFunctions>& known_functions() {
  using enum Match;
  using enum Role;
  static const std::vector<KnownFunctions> table{
      {language, whole, {"_start", "_init", "_fini"}},
      {language,
       start,
       {"std::", "__gnu_cxx::", "__gthread_", "__libc_", "__cxxabiv1::", "tbb::", "__asan", "__tsan", "__sanitizer",
        "__interceptor_", "runtime.", "culprit_mark_", "__culprit_MOD_"}},
      {culprits, anywhere, {"culprit::runtime::", "__gmon_start__"}},
      {allocates, anywhere, {"::allocate"}},
      {rust_library,
       start,
       {"core::", "alloc::", "rayon::", "rayon_core::", "crossbeam_", "parking_lot", "hashbrown::", "__rust"}},
      {shows_rust, anywhere, {"std::rt::", "std::sys::", "core::ops::function::"}},
      {threading, start, {"pthread_", "sem_", "cnd_", "mtx_"}},
      {openmp_entry, start, {"GOMP_", "omp_"}},
      {mpi_interface, start, {"MPI_", "MPIX_"}},
      {mpi_profiling, start, {"PMPI_", "PMPIX_"}},
      {mpi_local,
       start,
       {"MPI_Type_", "MPI_Pack", "MPI_Unpack", "MPI_Group_", "MPI_Op_", "MPI_Info_", "MPI_Get_count", "MPI_Get_address",
        "MPI_Comm_rank", "MPI_Comm_size", "MPI_Comm_get_attr", "MPI_Cart_rank", "MPI_Cart_coords", "MPI_Cart_shift",
        "MPI_Initialized", "MPI_Finalized"}},
      {mpi_internal, start, {"MPIR_", "MPIDI_"}},

      {synchronises,
       anywhere,
       {"pthread_mutex_", "pthread_cond_", "pthread_rwlock_", "pthread_spin_", "sem_post", "sem_wait", "mtx_", "cnd_",
        "std::barrier", "std::latch", "_semaphore", "__atomic_wait", "__atomic_notify", "lock_contended", "lll_lock"}},
      {mutex, anywhere, {"pthread_mutex_", "mtx_", "lll_lock"}},
      {contended_lock, anywhere, {"lock_contended", "read_contended", "write_contended", "lock_slow"}},
      {contended_in_libc, anywhere, {"lll_lock_wait", "lll_lock_wake", "lll_unlock_wake"}},
      {spin_lock, anywhere, {"spin"}},
      {spins_for_lock, anywhere, {"pthread_spin_wait"}},
      {read_write_lock, anywhere, {"pthread_rwlock_"}},
      {condition, anywhere, {"pthread_cond_", "cnd_"}},
      {semaphore_wait, anywhere, {"sem_wait"}},
      {barrier_wait, anywhere, {"pthread_barrier_wait"}},
      {futex_barrier, anywhere, {"barrier", "atomic_wait"}},
      {spinning_barrier, anywhere, {"std::barrier", "std::latch", "__tree_barrier"}},
      {sleeps, anywhere, {"sleep"}},
      {polls, anywhere, {"poll"}},
      {accepts, start, {"accept"}},
      {has_deadline, anywhere, {"timed", "clock"}},
      {passes_messages, anywhere, {"MPI_", "mpi_send", "mpi_recv"}},
      {meets_all_ranks, anywhere, {"MPI_Barrier", "MPI_All"}},
      {tries, anywhere, {"trywait", "try_acquire"}},
      {awaits_future, anywhere, {"future", "Future"}},
      {maps_memory, whole, {"mmap", "mmap64", "munmap"}},
      {takes_reference, anywhere, {"_M_add_ref", "__add_shared", "intrusive_ptr_add_ref", "Arc<"}},
      {drops_reference, anywhere, {"_M_release", "__release_shared", "intrusive_ptr_release"}},
      {takes_read_lock, anywhere, {"rdlock"}},
      {moves_bytes, whole, {"read", "write", "readv", "writev", "send", "fflush", "fflush_unlocked"}},
      {writes, start, {"write", "pwrite", "send"}},
      {flushes_file, whole, {"fsync", "fdatasync", "msync"}},
      {costly_to_repeat,
       anywhere,
       {"getpwuid", "getpwnam", "getgrgid", "getgrnam", "getaddrinfo", "gethostbyname", "regcomp", "iconv_open",
        "newlocale", "setlocale", "mprotect"}},
      {starts_program, whole, {"_dl_start", "dl_main", "_dl_init", "(start-up)"}},

      {locks_stream,
       anywhere,
       {"printf", "_IO_", "puts", "putc", "fwrite", "fread", "getc", "gets", "fflush", "flockfile", "getline",
        "getdelim", "scanf", "ostream", "syslog"}},
      {locks_random_state, whole, {"rand", "random", "srand", "srandom"}},
      {locks_arena, anywhere, {"alloc", "free", "memalign", "operator new", "operator delete"}},
      {locks_time_zone,
       anywhere,
       {"localtime", "gmtime", "mktime", "timegm", "timelocal", "ctime", "strftime", "tzset", "tz_convert"}},
      {locks_loader,
       anywhere,
       {"dlopen", "dlsym", "dlclose", "dladdr", "dl_iterate_phdr", "_Unwind_", "__cxa_throw", "backtrace"}},
      {openmp_takes_lock, anywhere, {"critical", "_lock", "atomic_"}},
      {openmp_is_timed,
       anywhere,
       {"parallel", "fork", "barrier", "loop_end", "sections_end", "taskwait", "taskgroup", "taskloop", "ordered_start",
        "__kmpc_ordered", "reduce", "copy", "doacross_wait"}},
      {openmp_schedules, anywhere, {"_next", "dispatch"}},
      {openmp_ordered, anywhere, {"ordered"}},
      {makes_task, whole, {"GOMP_task", "__kmpc_omp_task", "__kmpc_omp_task_alloc"}},
      {forks_region, start, {"GOMP_parallel", "__kmpc_fork_call"}},
      {runs_region, anywhere, {"run_share", "__kmp_invoke_microtask"}},

      {probed_barrier, whole, {"pthread_barrier_wait"}},
      {probed_openmp,
       whole,
       {"GOMP_parallel", "GOMP_barrier", "GOMP_task", "__kmpc_fork_call", "__kmpc_barrier", "__kmpc_omp_task"}},
      {probed_mpi,
       whole,
       {"PMPI_Recv", "PMPI_Sendrecv", "PMPI_Wait", "PMPI_Waitall", "PMPI_Barrier", "PMPI_Allreduce", "PMPI_Bcast"}},
      {probed_wait,
       whole,
       {"pthread_cond_wait", "pthread_cond_timedwait", "pthread_cond_clockwait", "sem_wait", "sem_timedwait"}},
      {probed_wake, whole, {"pthread_cond_signal", "sem_post"}},
      {probed_broadcast, whole, {"pthread_cond_broadcast"}},
      {probed_system_call, whole, {"syscall"}},

      {traced_mpi_may_wait,
       start,
       {"send",      "rsend",     "recv",       "mrecv",     "test",        "iprobe",       "improbe",
        "barrier",   "bcast",     "reduce",     "all",       "gather",      "scatter",      "scan",
        "exscan",    "neighbor_", "comm_split", "comm_dup",  "comm_create", "cart_create",  "cart_sub",
        "win_fence", "win_lock",  "win_unlock", "win_flush", "win_start",   "win_complete", "win_wait"}},
      // These wait for other ranks too, although tracers seldom say for which.
      {traced_mpi_may_wait,
       start,
       {"parrived", "request_get_status", "buffer_detach", "buffer_flush", "comm_spawn", "comm_accept", "comm_connect",
        "comm_join", "comm_disconnect", "comm_agree", "comm_shrink", "intercomm_", "graph_create", "dist_graph_create",
        "win_test"}},
      {traced_blocking, anywhere, {"wait", "join", "_lock", "rdlock", "wrlock", "timedlock"}},
      {traced_sleep, whole, {"sleep", "usleep", "nanosleep", "clock_nanosleep"}},
      {traced_openmp_lock, whole, {"omp_set_lock", "omp_set_nest_lock"}},
  };
  return table;
}

bool matches(std::string_view function, Match match, std::string_view name) {
  if (match == Match::whole) return function == name;
  return match == Match::start ? function.starts_with(name) : contains(function, name);
}

}  // namespace

bool has_role(std::string_view function, Role role) {
  return std::ranges::any_of(known_functions(), [&](const KnownFunctions& row) {
    return row.role == role &&
           std::ranges::any_of(row.names, [&](std::string_view name) { return matches(function, row.match, name); });
  });
}

std::vector<std::string_view> functions_with(Role role) {
  std::vector<std::string_view> names;
  for (const KnownFunctions& row : known_functions()) {
    if (row.role == role) names.insert(names.end(), row.names.begin(), row.names.end());
  }
  return names;
}

}  // namespace culprit::symbols
