#include <sys/syscall.h>
#include <sys/uio.h>

#include "runtime/binding/libraries.hpp"
#include "runtime/languages/managed.hpp"
#include "runtime/process.hpp"
#include "runtime/x86_64.hpp"
#include "wire/cpython/frames.hpp"

namespace culprit::runtime::languages {
namespace {

/// Through the kernel, since the interpreter may free a thread's frames at any moment as it shuts down.
struct OwnMemory {
  long process = raw_syscall(SYS_getpid);

  bool read(std::uint64_t address, void* to, std::size_t size) const {
    const iovec local{to, size};
    const iovec remote{reinterpret_cast<void*>(address), size};
    return raw_syscall(SYS_process_vm_readv, process, &local, 1, &remote, 1, 0) == static_cast<long>(size);
  }
};
using PythonReader = wire::cpython::Reader<const OwnMemory>;

constinit wire::cpython::Layout layout;
/// PyGILState_GetThisThreadState, which only reads a thread's own variable.
using GetState = void* (*)();
constinit GetState own_thread_state = nullptr;

std::size_t walk_python(Sink& sink, const ucontext_t* /*context*/, Keys keys) {
  const auto state = reinterpret_cast<std::uint64_t>(own_thread_state());
  if (state == 0) return 0;
  const OwnMemory memory{runtime.process->id};
  PythonReader reader(layout, memory);
  return reader.walk(state, runtime.process->id, keys, [&](const PythonReader::Frame& frame) {
    if (is_named(frame.key)) return;
    std::array<char, wire::longest_function_name + 1 + wire::longest_file_name> texts;
    std::size_t length = reader.copy_text(frame.name, std::span(texts).first(wire::longest_function_name));
    if (length == 0) return;
    texts[length++] = '\0';
    length += reader.copy_text(frame.file, std::span(texts).subspan(length, wire::longest_file_name - 1));
    texts[length++] = '\0';
    if (sink.add({frame.key, wire::Language::python, reader.line_of(frame)}, std::span(texts).first(length)))
      note_named(frame.key);
  });
}

/// An executable that uses a library's variable has the copy that counts.
std::uint64_t address_in(const Module& module, const char* name) {
  void* address = real_definition(module, name);
  if (address == nullptr) return 0;
  for_each_module(0, [&](const Module& first, unsigned place) {
    if (place == 0 && first.defines(name)) address = real_definition(first, name);
  });
  return reinterpret_cast<std::uint64_t>(address);
}

}  // namespace

void notice_cpython(const Module& module) {
  if (has_engine() || !module.defines(wire::cpython::evaluator)) return;
  const OwnMemory memory;
  const auto found = wire::cpython::find_layout(memory, [&](const char* name) { return address_in(module, name); });
  void* function = real_definition(module, "PyGILState_GetThisThreadState");
  if (!found || function == nullptr) return;
  layout = *found;
  own_thread_state = reinterpret_cast<GetState>(function);
  engine.code = function;
  start_engine(wire::Language::python, walk_python);
}

}  // namespace culprit::runtime::languages
