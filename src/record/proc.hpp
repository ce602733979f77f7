#pragma once

// What /proc says about another process. One that has ended has nothing: no threads, no areas and empty texts.

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "wire/sealed.hpp"

namespace culprit::record {

inline constexpr std::uint64_t page_bytes = 4096;

/// One line of a process's map.
struct Area {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t offset = 0;
  std::uint64_t inode = 0;
  bool is_readable = false;
  bool is_writable = false;
  bool is_code = false;
  bool is_shared = false;
  std::string path;

  bool operator==(const Area&) const = default;
};

/// In order of address. Any living thread of the process will do.
std::vector<Area> areas_of(pid_t thread);
/// As its areas name it.
std::string executable_of(pid_t thread);

/// In order of creation.
std::vector<pid_t> threads_of(pid_t process);
/// The process and its descendants, without this process and its own.
std::vector<pid_t> family_of(pid_t root);

/// A line of the thread's status, such as "TracerPid".
std::string status_of(pid_t thread, std::string_view field);
/// The number that such a line starts with, or 0.
long number_in_status(pid_t thread, std::string_view field);
/// Also if it has yet to be waited for.
bool has_ended(pid_t thread);

/// How long ago it started, to a hundredth of a second.
std::int64_t age_of(pid_t process);

/// The names that a thread has in `ps` and `top`. Only a main thread has more than one.
std::vector<wire::NameRow> names_of(pid_t process, pid_t thread);

/// With its secrets masked.
std::vector<std::string> command_of(pid_t process);
std::optional<int> number_in_environment(pid_t process, std::string_view variable);

}  // namespace culprit::record
