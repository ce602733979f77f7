// Wrappers that follow a program into its children (here and environment.hpp), and that keep the runtime's own mappings
// from counting against the program's limits (limits.hpp and memory_locks.cpp).
//
// Starting, replacing, ending and waiting for processes. vfork cannot be wrapped; its child is seen at its exec.

#include <sys/types.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>

#include "runtime/plain_wrapper.hpp"
#include "runtime/processes/environment.hpp"

namespace culprit::runtime {
namespace {

template <class Exec>
int replace_image(const char* program, char* const* environment, Exec exec) {
  if (Thread* thread = in_own_process() ? recorder_for(wire::all_families) : nullptr) {
    const Bookkeeping guard(*thread);
    flush_folds(*thread);
  }
  return with_environment(program, environment, exec);
}

/// Collects the arguments of an execl form, which end at a null pointer, and passes them to `exec`.
template <class Exec>
int with_arguments(const char* first, va_list rest, Exec exec) {
  va_list counting;
  va_copy(counting, rest);
  std::size_t count = 0;
  for (const char* word = first; word != nullptr; word = va_arg(counting, const char*)) ++count;
  va_end(counting);
  auto** arguments = static_cast<const char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = first;
  for (std::size_t i = 1; i <= count; ++i) arguments[i] = va_arg(rest, const char*);
  return exec(const_cast<char* const*>(arguments));
}

/// `real` returns the id of the child that ended, 0 if none has, or -1.
template <class Wait>
[[gnu::always_inline]] inline pid_t wait_for_child(const Origin& origin, Wait real) {
  return observe(wire::lifetimes, origin, {Op::process_wait}, [&](Call& call) {
    const pid_t child = real();
    if (child > 0) call.value = child;
    if (child <= 0) call.flags |= wire::failed;
    return child;
  });
}

}  // namespace

CULPRIT_WRAP(pid_t, fork) {
  note_company();
  const pid_t child =
      observe(wire::lifetimes, CULPRIT_HERE, {.op = Op::process_create, .detail = Detail::alone}, [](Call& call) {
        const pid_t made = CULPRIT_REAL(fork)();
        if (made > 0) call.value = made;
        return made;
      });
  if (child == 0) recorder_for(wire::all_families);  // Starts the child's own record, and its timer.
  return child;
}

#define WRAP_SPAWN(name)                                                                                 \
  CULPRIT_WRAP(int, name, pid_t* child, const char* path, const void* actions, const void* attributes,   \
               char* const* arguments, char* const* environment) {                                       \
    return observe(wire::lifetimes, CULPRIT_HERE, {.op = Op::process_create, .detail = Detail::alone},   \
                   [&](Call& call) {                                                                     \
                     const int result = with_environment(path, environment, [&](char* const* restored) { \
                       return CULPRIT_REAL(name)(child, path, actions, attributes, arguments, restored); \
                     });                                                                                 \
                     if (result == 0 && child != nullptr) call.value = *child;                           \
                     return result;                                                                      \
                   });                                                                                   \
  }

WRAP_SPAWN(posix_spawn)
WRAP_SPAWN(posix_spawnp)

#define WRAP_EXEC(name, Program, path)                                                                             \
  CULPRIT_WRAP(int, name, Program program, char* const* arguments, char* const* environment) {                     \
    return replace_image(path, environment,                                                                        \
                         [&](char* const* restored) { return CULPRIT_REAL(name)(program, arguments, restored); }); \
  }

WRAP_EXEC(execve, const char*, program)
WRAP_EXEC(execvpe, const char*, program)
WRAP_EXEC(fexecve, int, nullptr)

CULPRIT_WRAP(int, execv, const char* path, char* const* arguments) { return wrap_execve(path, arguments, environ); }
CULPRIT_WRAP(int, execvp, const char* file, char* const* arguments) { return wrap_execvpe(file, arguments, environ); }

#define WRAP_EXEC_LIST(name, exec, environment)                                                                     \
  CULPRIT_WRAP(int, name, const char* program, const char* first, ...) {                                            \
    va_list rest;                                                                                                   \
    va_start(rest, first);                                                                                          \
    const int result =                                                                                              \
        with_arguments(first, rest, [&](char* const* arguments) { return exec(program, arguments, environment); }); \
    va_end(rest);                                                                                                   \
    return result;                                                                                                  \
  }

WRAP_EXEC_LIST(execl, wrap_execve, environ)
WRAP_EXEC_LIST(execlp, wrap_execvpe, environ)
WRAP_EXEC_LIST(execle, wrap_execve, va_arg(rest, char* const*))

#define WRAP_EXIT(name)                  \
  CULPRIT_WRAP(void, name, int status) { \
    end_process();                       \
    CULPRIT_REAL(name)(status);          \
  }

WRAP_EXIT(_exit)
WRAP_EXIT(_Exit)

#define WRAP_WAIT(name, parameters, arguments)                                                         \
  CULPRIT_WRAP(pid_t, name, CULPRIT_UNPACK parameters) {                                               \
    return wait_for_child(CULPRIT_HERE, [&] { return CULPRIT_REAL(name)(CULPRIT_UNPACK arguments); }); \
  }

// clang-format off
WRAP_WAIT(wait, (int* status), (status))
WRAP_WAIT(waitpid, (pid_t which, int* status, int options), (which, status, options))
WRAP_WAIT(wait3, (int* status, int options, void* usage), (status, options, usage))
WRAP_WAIT(wait4, (pid_t which, int* status, int options, void* usage), (which, status, options, usage))

#define WRAP_ANY_WAIT(...) CULPRIT_WRAP_PLAIN(wire::lifetimes, Op::process_wait, 0, int, __VA_ARGS__)

WRAP_ANY_WAIT(waitid, (int type, id_t which, void* info, int options), (type, which, info, options))
WRAP_ANY_WAIT(system, (const char* command), (command))
WRAP_ANY_WAIT(pclose, (FILE* stream), (stream))
// clang-format on

}  // namespace culprit::runtime
