// flock, lockf and fcntl's record locks. All of a file's ranges count as one.

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

#include "runtime/files.hpp"
#include "runtime/transactions/attempts.hpp"

namespace culprit::runtime::transactions {
namespace {

enum class Wish : std::uint8_t { nothing, read, write, release };

/// Taking a free lock is never as slow.
constexpr std::int64_t longest_unhindered_ns = 30'000;

/// No connection's address is this small.
std::uint64_t handle_of(int descriptor) { return 16 + static_cast<std::uint64_t>(descriptor); }

template <class Real>
[[gnu::always_inline]] inline int lock_file(const Origin& origin, int descriptor, Wish wish, bool may_wait, Real real) {
  Thread* thread = wish != Wish::nothing ? recorder_for(wire::transactions) : nullptr;
  if (thread == nullptr || thread->transactions.call_site != 0) return real();
  if (wish == Wish::release) {
    release_file_lock(origin, descriptor);
    return real();
  }
  const std::int64_t from_ns = quick_now(*thread);
  const int result = real();
  const bool is_refused = result != 0 && (errno == EWOULDBLOCK || errno == EACCES || errno == EDEADLK);
  if (result != 0 && !is_refused) return result;
  const std::int64_t to_ns = quick_now(*thread);
  std::uint64_t object = 0;
  {
    const Bookkeeping guard(*thread);
    object = identify_locked_file(*thread, descriptor);
  }
  if (is_refused || (may_wait && to_ns - from_ns > longest_unhindered_ns))
    lose(*thread, origin, {System::file_lock, object, from_ns, to_ns, {is_refused ? 1U : 0U, 0}});
  if (is_refused) return result;
  end_run(*thread);
  announce(*thread, object);
  add_open(*thread, {object, handle_of(descriptor), to_ns, wish == Wish::read});
  return result;
}

Wish wish_of(int command, const void* argument) {
  if (command != F_SETLK && command != F_SETLKW && command != F_OFD_SETLK && command != F_OFD_SETLKW)
    return Wish::nothing;
  const int type = argument != nullptr ? static_cast<const struct flock*>(argument)->l_type : -1;
  return type == F_UNLCK ? Wish::release : type == F_RDLCK ? Wish::read : type == F_WRLCK ? Wish::write : Wish::nothing;
}

}  // namespace

void release_file_lock(const Origin& origin, int descriptor) {
  Open* open = this_thread != nullptr ? find_open(*this_thread, handle_of(descriptor)) : nullptr;
  if (open != nullptr && recorder_for(wire::transactions) != nullptr)
    commit(*this_thread, origin, System::file_lock, *open, quick_now(*this_thread));
}

CULPRIT_WRAP(int, flock, int descriptor, int operation) {
  const Wish wish = (operation & LOCK_UN) != 0 ? Wish::release : (operation & LOCK_SH) != 0 ? Wish::read : Wish::write;
  return lock_file(CULPRIT_HERE, descriptor, wish, (operation & LOCK_NB) == 0,
                   [&] { return CULPRIT_REAL(flock)(descriptor, operation); });
}

// The last argument is variadic, but the calling convention passes it as it does here.
#define WRAP_FCNTL(name)                                                                 \
  CULPRIT_WRAP(int, name, int descriptor, int command, void* argument) {                 \
    return lock_file(CULPRIT_HERE, descriptor, wish_of(command, argument),               \
                     command == F_SETLKW || command == F_OFD_SETLKW,                     \
                     [&] { return CULPRIT_REAL(name)(descriptor, command, argument); }); \
  }
WRAP_FCNTL(fcntl)
WRAP_FCNTL(fcntl64)

#define WRAP_LOCKF(name)                                                                                    \
  CULPRIT_WRAP(int, name, int descriptor, int command, off_t length) {                                      \
    const Wish wish = command == F_ULOCK ? Wish::release : command == F_TEST ? Wish::nothing : Wish::write; \
    return lock_file(CULPRIT_HERE, descriptor, wish, command == F_LOCK,                                     \
                     [&] { return CULPRIT_REAL(name)(descriptor, command, length); });                      \
  }
WRAP_LOCKF(lockf)
WRAP_LOCKF(lockf64)

}  // namespace culprit::runtime::transactions
