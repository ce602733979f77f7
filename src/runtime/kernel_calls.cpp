// Calls that can stay long in the kernel without blocking. They are not recorded. They only give a thread that makes no
// other call the chance to start a timer, which then finds its time in the kernel (timer.hpp).

#include "runtime/binding/wrapper.hpp"
#include "runtime/timer.hpp"

namespace culprit::runtime {

// The calling convention passes up to six integers or pointers to any of them as it does to this.
#define WRAP_KERNEL_CALL(name)                                               \
  CULPRIT_WRAP(long, name, long a, long b, long c, long d, long e, long f) { \
    watch_kernel_time();                                                     \
    return CULPRIT_REAL(name)(a, b, c, d, e, f);                             \
  }
WRAP_KERNEL_CALL(getrandom)
WRAP_KERNEL_CALL(fallocate)
WRAP_KERNEL_CALL(posix_fallocate)
WRAP_KERNEL_CALL(ftruncate)
WRAP_KERNEL_CALL(unlink)
WRAP_KERNEL_CALL(splice)
WRAP_KERNEL_CALL(ioctl)

}  // namespace culprit::runtime
