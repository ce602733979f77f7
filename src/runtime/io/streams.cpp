// Buffered I/O. libc's own reads and writes do not come through our wrappers, so the stream calls are timed, but only
// when the buffer may not be enough. The buffer is read without its lock: a wrong guess only times a call or misses
// one.

#include <sys/types.h>

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <optional>

#include "runtime/plain_wrapper.hpp"

namespace culprit::runtime {
namespace {

/// A line or a formatted text is taken to be shorter than this.
constexpr std::size_t usual_text = 256;

bool holds(const FILE* stream, std::size_t bytes) {
  return stream->_IO_read_end - stream->_IO_read_ptr >= static_cast<std::ptrdiff_t>(bytes);
}

bool has_room(const FILE* stream, std::size_t bytes) {
  return stream->_IO_write_end - stream->_IO_write_ptr >= static_cast<std::ptrdiff_t>(bytes);
}

bool is_flushed(const FILE* stream) { return stream != nullptr && stream->_IO_write_ptr == stream->_IO_write_base; }

bool is_locked_by_another(const FILE* stream) {
  struct Lock {
    int word, depth;
    pthread_t owner;
  };
  const auto* lock = stream != nullptr ? static_cast<const volatile Lock*>(stream->_lock) : nullptr;
  return lock != nullptr && lock->word != 0 && lock->owner != pthread_self();
}

std::uint64_t descriptor_of(const FILE* stream) { return stream != nullptr ? stream->_fileno : -1; }

/// A wait for the stream's lock is not timed, or it would pass for I/O. The launcher sees it. The lock is asked about
/// again after our bookkeeping, in which a thread that has just been woken has time to take it.
template <class Real>
[[gnu::always_inline]] inline auto use_stream(const Origin& origin, Op op, const FILE* stream, Real real) {
  using Result = std::optional<decltype(real())>;
  const auto attempt = [&](const Call& /*call*/) { return is_locked_by_another(stream) ? Result() : real(); };
  const Result result =
      is_locked_by_another(stream) ? Result() : observe(wire::io, origin, {op, descriptor_of(stream)}, attempt);
  return result ? *result : real();
}

}  // namespace

#define WRAP_STREAM(op, file, buffered, result, name, parameters, arguments)        \
  CULPRIT_WRAP(result, name, CULPRIT_UNPACK parameters) {                           \
    const auto real = [&] { return CULPRIT_REAL(name)(CULPRIT_UNPACK arguments); }; \
    return (buffered) ? real() : use_stream(CULPRIT_HERE, op, file, real);          \
  }
#define WRAP_INPUT(bytes, ...) WRAP_STREAM(Op::read, in, holds(in, bytes), __VA_ARGS__)
#define WRAP_OUTPUT(file, bytes, ...) WRAP_STREAM(Op::write, file, has_room(file, bytes), __VA_ARGS__)

/// A variadic function, passed on to its va_list form.
#define WRAP_FORMAT(file, name, list_name, parameters, arguments)                                               \
  WRAP_OUTPUT(file, usual_text, int, list_name, (CULPRIT_UNPACK parameters, va_list values),                    \
              (CULPRIT_UNPACK arguments, values))                                                               \
  CULPRIT_WRAP(int, name, CULPRIT_UNPACK parameters, ...) {                                                     \
    va_list values;                                                                                             \
    va_start(values, format);                                                                                   \
    const auto print = [&] { return CULPRIT_REAL(list_name)(CULPRIT_UNPACK arguments, values); };               \
    const int result = has_room(file, usual_text) ? print() : use_stream(CULPRIT_HERE, Op::write, file, print); \
    va_end(values);                                                                                             \
    return result;                                                                                              \
  }

// clang-format off
WRAP_INPUT(size * count, size_t, fread, (void* data, size_t size, size_t count, FILE* in), (data, size, count, in))
WRAP_INPUT(size * count, size_t, fread_unlocked, (void* data, size_t size, size_t count, FILE* in),
           (data, size, count, in))
WRAP_INPUT(size * count, size_t, __fread_chk, (void* data, size_t room, size_t size, size_t count, FILE* in),
           (data, room, size, count, in))
WRAP_INPUT(usual_text, char*, fgets, (char* text, int size, FILE* in), (text, size, in))
WRAP_INPUT(usual_text, char*, fgets_unlocked, (char* text, int size, FILE* in), (text, size, in))
WRAP_INPUT(usual_text, char*, __fgets_chk, (char* text, size_t room, int size, FILE* in), (text, room, size, in))
WRAP_INPUT(usual_text, ssize_t, getline, (char** text, size_t* size, FILE* in), (text, size, in))
WRAP_INPUT(usual_text, ssize_t, getdelim, (char** text, size_t* size, int end, FILE* in), (text, size, end, in))
WRAP_INPUT(usual_text, ssize_t, __getdelim, (char** text, size_t* size, int end, FILE* in), (text, size, end, in))
WRAP_INPUT(1, int, fgetc, (FILE* in), (in))
WRAP_INPUT(1, int, getc, (FILE* in), (in))
WRAP_INPUT(1, int, __uflow, (FILE* in), (in))

WRAP_OUTPUT(out, size * count, size_t, fwrite, (const void* data, size_t size, size_t count, FILE* out),
            (data, size, count, out))
WRAP_OUTPUT(out, size * count, size_t, fwrite_unlocked, (const void* data, size_t size, size_t count, FILE* out),
            (data, size, count, out))
WRAP_OUTPUT(out, usual_text, int, fputs, (const char* text, FILE* out), (text, out))
WRAP_OUTPUT(stdout, usual_text, int, puts, (const char* text), (text))
WRAP_STREAM(Op::write, out, is_flushed(out), int, fflush, (FILE* out), (out))
WRAP_STREAM(Op::write, out, is_flushed(out), int, fflush_unlocked, (FILE* out), (out))

WRAP_FORMAT(out, fprintf, vfprintf, (FILE* out, const char* format), (out, format))
WRAP_FORMAT(out, __fprintf_chk, __vfprintf_chk, (FILE* out, int level, const char* format), (out, level, format))
WRAP_FORMAT(stdout, printf, vprintf, (const char* format), (format))
WRAP_FORMAT(stdout, __printf_chk, __vprintf_chk, (int level, const char* format), (level, format))
// clang-format on

}  // namespace culprit::runtime
