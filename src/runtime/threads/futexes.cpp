// The futexes under std::barrier, latches, futures, Rust and TBB, which all call syscall().

#include <linux/futex.h>
#include <sys/syscall.h>

#include <cerrno>

#include "runtime/calls.hpp"

namespace culprit::runtime {
namespace {

Op op_of(long command) {
  switch (static_cast<int>(command) & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET: return Op::futex_wait;
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
    case FUTEX_WAKE_OP:
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE: return Op::futex_wake;
    default: return Op::none;
  }
}

}  // namespace

// syscall() is variadic, but the calling convention passes integers to it as it does to this.
CULPRIT_WRAP(long, syscall, long number, long a, long b, long c, long d, long e, long f) {
  const Op op = number == SYS_futex ? op_of(b) : Op::none;
  if (op == Op::none) return CULPRIT_REAL(syscall)(number, a, b, c, d, e, f);
  const std::uint16_t flags = op == Op::futex_wait && d != 0 ? wire::has_deadline : 0;
  return observe(wire::handoffs, CULPRIT_HERE,
                 {op, static_cast<std::uint64_t>(a), static_cast<std::uint32_t>(c), flags}, [&](Call& call) {
                   const long result = CULPRIT_REAL(syscall)(number, a, b, c, d, e, f);
                   if (result < 0 && errno != EAGAIN) call.flags |= wire::failed;
                   return result;
                 });
}

}  // namespace culprit::runtime
