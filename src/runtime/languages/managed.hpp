#pragma once

// The frames of a language's own runtime. Only the thread itself can read them at the moment of a sample or a call, so
// a process that has one is sampled by the timer. There is a file for each runtime.

#include <ucontext.h>

#include <span>

#include "runtime/binding/module.hpp"
#include "runtime/stacks.hpp"
#include "wire/managed.hpp"

namespace culprit::runtime::languages {

/// Where the names of frames go: into a sample's own chunk, or else the thread's.
struct Sink {
  Thread& thread;
  wire::Chunk* chunk = nullptr;
  std::uint32_t offset = 0;

  /// False if there is no room for it.
  bool add(const wire::FrameNameRecord& record, std::span<const char> texts);
};

using Keys = std::span<std::uint64_t, wire::most_managed_frames>;

/// Gives the calling thread's frames, innermost first, and returns how many. `context` is null outside a signal
/// handler.
using Walk = std::size_t (*)(Sink& sink, const ucontext_t* context, Keys keys);

struct Engine {
  wire::Language language;
  std::atomic<Walk> walk;  ///< Null while the process has none.
  const void* code;        ///< An address in its library, if that can be unloaded.
};
extern constinit Engine engine;

inline bool has_engine() { return engine.walk.load(std::memory_order_acquire) != nullptr; }

/// A process has one at most: the first.
void start_engine(wire::Language language, Walk walk);

/// Around a dlclose, which may take the engine away. The first returns what the second needs.
Walk pause_engine();
void resume_engine(Walk walk);

/// Whether the frame's name has been recorded lately.
bool is_named(std::uint64_t key);
void note_named(std::uint64_t key);

/// Writes the frames for the sample that follows in the chunk, and returns the offset after them.
std::uint32_t add_to_sample(Thread& thread, wire::Chunk& chunk, const ucontext_t& context);

/// The key of that native stack with the thread's frames, or else the same key.
std::uint32_t add_to_stack(Thread& thread, const Origin& origin, std::uint32_t native_key, Need need);

// Each recognises its own module as it is loaded, and ignores any other.
void notice_cpython(const Module& module);
void notice_jvm(const Module& module);
void notice_node(const Module& module);

/// Has Node describe its code. It must come after the libraries' start-up, and before the program's.
void prepare_node(std::span<char* const> arguments);
/// The path of a file that the program opens, or where that description is to go instead.
const char* diverted(const char* path);

}  // namespace culprit::runtime::languages
