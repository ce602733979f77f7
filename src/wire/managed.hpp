#pragma once

// Managed frames are those of a language's own runtime, which no binary describes. Each place in such code has a key,
// which serves as its address in a module that stands for the language.

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "wire/records.hpp"

namespace culprit::wire {

enum class Language : std::uint32_t { python, java, generated };

/// The paths of those modules. The last is for what a perf map or a jitdump file names.
inline constexpr std::array<const char*, 3> language_modules{"[python]", "[java]", "[generated]"};

inline constexpr std::size_t most_managed_frames = 128;
inline constexpr std::size_t longest_function_name = 160;
inline constexpr std::size_t longest_file_name = 400;

/// Set in a key if native code has called that frame.
inline constexpr std::uint64_t entry_frame = 1;

/// Never 0, and without `entry_frame`.
constexpr std::uint64_t frame_key(std::initializer_list<std::uint64_t> parts) {
  std::uint64_t hash = 0;
  for (const std::uint64_t part : parts) hash = (hash ^ hash >> 29U ^ part) * 0x9E3779B97F4A7C15;
  return (hash >> 4U | 1U) << 1U;
}

/// Followed by the function's name and its file, each with a zero after it.
struct FrameNameRecord {
  static constexpr RecordKind kind = RecordKind::frame_name;
  std::uint64_t key;
  Language language;
  std::int32_t line;
};

/// Followed by the keys of frames, innermost first. It defines `key` as the stack `native_key` with those. If both are
/// 0, the frames are those of the next sample in the chunk.
struct ManagedStackRecord {
  static constexpr RecordKind kind = RecordKind::managed_stack;
  std::uint32_t key;
  std::uint32_t native_key;
  Language language;
  std::uint32_t count;
};

}  // namespace culprit::wire
