#include "runtime/processes/environment.hpp"

#include <array>
#include <climits>
#include <cstring>

#include "runtime/binding/binder.hpp"
#include "runtime/process.hpp"

namespace culprit::runtime {
namespace {

constexpr const char* preload_variable = "LD_PRELOAD";
/// A larger copy could overflow a small stack. Such a child is then only sampled.
constexpr std::size_t most_bytes = 8192;

constinit std::array<char, PATH_MAX + 32> arena_entry{};
constinit const char* library_path = nullptr;

/// The value in "NAME=value", or null if the entry has another name.
const char* value_of(const char* entry, const char* name) {
  const std::size_t length = std::strlen(name);
  return std::strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1 : nullptr;
}

struct Survey {
  std::size_t entries = 0;
  const char* preload = "";
  bool has_arena = false;
  bool has_library = false;
};

Survey survey(char* const* environment) {
  Survey found;
  for (; environment != nullptr && environment[found.entries] != nullptr; ++found.entries) {
    if (const char* value = value_of(environment[found.entries], preload_variable)) found.preload = value;
    found.has_arena |= value_of(environment[found.entries], wire::arena_variable) != nullptr;
  }
  found.has_library = std::strstr(found.preload, library_path) != nullptr;
  return found;
}

}  // namespace

void remember_environment(const char* arena_path) {
  if (std::strlen(arena_path) >= PATH_MAX) return;
  stpcpy(stpcpy(stpcpy(arena_entry.data(), wire::arena_variable), "="), arena_path);
  library_path = runtime_path();
}

std::size_t restoration_bytes(char* const* environment) {
  if (library_path == nullptr || !following()) return 0;
  const Survey found = survey(environment);
  if (found.has_arena && found.has_library) return 0;
  const std::size_t bytes = (found.entries + 3) * sizeof(char*) + std::strlen(preload_variable) +
                            std::strlen(found.preload) + std::strlen(library_path) + 3;
  return bytes <= most_bytes ? bytes : 0;
}

std::size_t removal_bytes(char* const* environment) {
  if (library_path == nullptr) return 0;
  const Survey found = survey(environment);
  const std::size_t bytes = (found.entries + 1) * sizeof(char*);
  return std::strcmp(found.preload, library_path) == 0 && bytes <= most_bytes ? bytes : 0;
}

char* const* remove_runtime(char* const* environment, void* memory) {
  char** next = static_cast<char**>(memory);
  for (; *environment != nullptr; ++environment) {
    if (value_of(*environment, preload_variable) == nullptr) *next++ = *environment;
  }
  *next = nullptr;
  return static_cast<char**>(memory);
}

char* const* restore_environment(char* const* environment, void* memory) {
  const Survey found = survey(environment);
  char** const copy = static_cast<char**>(memory);
  char** next = copy;
  for (std::size_t i = 0; i < found.entries; ++i) {
    if (found.has_library || value_of(environment[i], preload_variable) == nullptr) *next++ = environment[i];
  }
  if (!found.has_arena) *next++ = arena_entry.data();
  if (!found.has_library) {
    char* text = reinterpret_cast<char*>(copy + found.entries + 3);
    *next++ = text;
    text = stpcpy(stpcpy(stpcpy(text, preload_variable), "="), found.preload);
    stpcpy(stpcpy(text, found.preload[0] != '\0' ? ":" : ""), library_path);
  }
  *next = nullptr;
  return copy;
}

}  // namespace culprit::runtime
