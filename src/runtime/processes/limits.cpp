#include "runtime/processes/limits.hpp"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>

#include "runtime/binding/wrapper.hpp"
#include "runtime/process.hpp"
#include "runtime/x86_64.hpp"

namespace culprit::runtime {
namespace {

/// The runtime's own code and data, an MPI's shim, and a signal stack.
constexpr rlim_t image_bytes = 2U << 20U;
/// Of a limit that cannot be raised, the arena may take one part in this many, and the threads' states as much again.
constexpr rlim_t affordable_parts = 32;

bool counts_mappings(int resource) { return resource == RLIMIT_AS || resource == RLIMIT_DATA; }

/// One kind of limit. A raised value is listed in the arena, so that a child can tell it from one that a program set.
class Limit {
 public:
  Limit(wire::ArenaHeader& header, int resource)
      : header_(header),
        tag_(resource == RLIMIT_DATA ? std::uint64_t{1} << 63U : 0),
        own_bytes_(image_bytes + sizeof(Process) + header.capacity * sizeof(Thread) +
                   (resource == RLIMIT_AS ? wire::ArenaHeader::bytes_for(header.capacity) : 0)) {}

  [[nodiscard]] bool is_raised(rlim_t real) const {
    const auto is_it = [&](const std::atomic<std::uint64_t>& entry) { return entry == (real ^ tag_); };
    return real != 0 && std::ranges::any_of(header_.raised_limits, is_it);
  }

  [[nodiscard]] rlimit as_programs(const rlimit& real) const {
    const auto lowered = [&](rlim_t value) { return is_raised(value) ? value - own_bytes_ : value; };
    return {lowered(real.rlim_cur), lowered(real.rlim_max)};
  }

  /// What to ask of the kernel, where the hard limit is now `real_hard`.
  [[nodiscard]] rlimit as_real(const rlimit& wanted, rlim_t real_hard) const {
    if (wanted.rlim_cur > wanted.rlim_max) return wanted;
    // Asking for a higher hard limit needs privilege, with us as without us.
    const bool asks_for_more = wanted.rlim_max > as_programs({0, real_hard}).rlim_max;
    const rlim_t hard = raised(wanted.rlim_max, asks_for_more ? RLIM_INFINITY : real_hard);
    return {raised(wanted.rlim_cur, hard), hard};
  }

  /// The value as it is, if a raised one would pass `most`.
  [[nodiscard]] rlim_t raised(rlim_t value, rlim_t most) const {
    if (value >= RLIM_INFINITY / 2 || value + own_bytes_ > most) return value;
    const std::uint64_t listed = (value + own_bytes_) ^ tag_;
    auto& list = header_.raised_limits;
    const auto takes_it = [&](std::atomic<std::uint64_t>& entry) {
      std::uint64_t found = 0;
      return entry.compare_exchange_strong(found, listed) || found == listed;
    };
    if (std::ranges::none_of(list, takes_it)) list[listed * 0x9E3779B97F4A7C15 >> 58U] = listed;
    return value + own_bytes_;
  }

 private:
  wire::ArenaHeader& header_;
  std::uint64_t tag_;
  rlim_t own_bytes_;
};

/// A child has the runtime's mappings too. Of any other process we know nothing.
bool has_runtime(pid_t process) {
  siginfo_t unused{};
  return process == 0 || process == raw_syscall(SYS_getpid) ||
         raw_syscall(SYS_waitid, P_PID, process, &unused, WEXITED | WNOHANG | WNOWAIT, 0) == 0;
}

/// `real(wanted, old)` makes the program's call.
template <class Real>
int translate(pid_t process, int resource, const rlimit* wanted, rlimit* old, Real real) {
  if (runtime.arena == nullptr || !counts_mappings(resource) || !has_runtime(process)) return real(wanted, old);
  const Limit limit(*runtime.arena, resource);
  rlimit asked{};
  if (wanted != nullptr) {
    raw_syscall(SYS_prlimit64, process, resource, 0, &asked);
    asked = limit.as_real(*wanted, asked.rlim_max);
  }
  const int result = real(wanted != nullptr ? &asked : nullptr, old);
  if (result == 0 && old != nullptr) *old = limit.as_programs(*old);
  return result;
}

}  // namespace

#define WRAP_LIMITS(suffix)                                                                                           \
  CULPRIT_WRAP(int, getrlimit##suffix, int resource, rlimit* old) {                                                   \
    return translate(0, resource, nullptr, old,                                                                       \
                     [=](const rlimit*, rlimit* found) { return CULPRIT_REAL(getrlimit##suffix)(resource, found); }); \
  }                                                                                                                   \
  CULPRIT_WRAP(int, setrlimit##suffix, int resource, const rlimit* wanted) {                                          \
    return translate(0, resource, wanted, nullptr,                                                                    \
                     [=](const rlimit* asked, rlimit*) { return CULPRIT_REAL(setrlimit##suffix)(resource, asked); }); \
  }                                                                                                                   \
  CULPRIT_WRAP(int, prlimit##suffix, pid_t process, int resource, const rlimit* wanted, rlimit* old) {                \
    return translate(process, resource, wanted, old, [=](const rlimit* asked, rlimit* found) {                        \
      return CULPRIT_REAL(prlimit##suffix)(process, resource, asked, found);                                          \
    });                                                                                                               \
  }

WRAP_LIMITS()
WRAP_LIMITS(64)

std::uint32_t make_room_within_limits(wire::ArenaHeader& header) {
  rlim_t slots = header.capacity;
  for (const int resource : {RLIMIT_AS, RLIMIT_DATA}) {
    const Limit limit(header, resource);
    rlimit real{RLIM_INFINITY, RLIM_INFINITY};
    raw_syscall(SYS_prlimit64, 0, resource, 0, &real);
    if (real.rlim_cur == RLIM_INFINITY || limit.is_raised(real.rlim_cur)) continue;
    const rlimit roomy{limit.raised(real.rlim_cur, real.rlim_max), real.rlim_max};
    if (roomy.rlim_cur != real.rlim_cur && raw_syscall(SYS_prlimit64, 0, resource, &roomy, 0) == 0) continue;
    // The launcher has sized the arena for a hard limit of its own, but cannot foresee one that a static program sets.
    const rlim_t affordable = real.rlim_cur / affordable_parts;
    if (resource == RLIMIT_AS && header.capacity * wire::chunk_bytes > affordable) return 0;
    slots = std::min(slots, affordable / sizeof(Thread));
  }
  return slots;
}

}  // namespace culprit::runtime
