#pragma once

// What can be told from a command line without running it.

#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"

namespace culprit {

/// Shell text inside shell text is followed to this depth.
inline constexpr int deepest_shell_text = 4;

struct ShellWord {
  std::string text;                  ///< Without its quotes and backslashes.
  std::vector<std::size_t> offsets;  ///< Of each of its characters in the shell text.
  bool starts_command = false;       ///< It is the first, or follows a separator such as ';' or '|'.
};

/// Whether the word may be several words for a shell, as the argument of `sh -c` is.
bool may_be_shell_text(std::string_view word);

/// Splits at spaces, separators and redirections. Nothing is expanded.
std::vector<ShellWord> shell_words(std::string_view text);

/// Each part of the words that could be a path: a word, the value in `--name=VALUE`, `-xVALUE` or `@VALUE`, the items
/// of a list, and the same inside shell text. Most name no file.
std::vector<Path> possible_paths(const std::vector<std::string>& words);

/// Absolute and without links, as far as it exists.
Path resolved(const Path& path);

/// Whether the path is the folder or lies below it. Both must be resolved.
bool is_within(const Path& path, const Path& folder);

}  // namespace culprit
