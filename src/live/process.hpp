#pragma once

// What /proc says about another process, and its memory.

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"

namespace culprit::live {

inline constexpr std::uint64_t page_bytes = 4096;

/// The process has ended, or has become another program.
struct Gone : Error {
  explicit Gone(pid_t id);
};

struct Area {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t offset = 0;
  std::uint64_t inode = 0;
  bool is_writable = false;
  bool is_code = false;
  bool is_shared = false;
  std::string path;

  bool operator==(const Area&) const = default;
};

/// One program in one process. After an exec its memory reads as gone.
class Process {
 public:
  /// Throws an Error, with the command that would work, if the system does not let us in.
  explicit Process(pid_t id);

  [[nodiscard]] pid_t id() const { return id_; }
  [[nodiscard]] bool is_alive() const;
  /// The folder in /proc of a thread that lives. The main one may have ended.
  [[nodiscard]] Path folder() const;
  [[nodiscard]] std::vector<Area> areas() const;

  /// As many of the bytes as are mapped.
  [[nodiscard]] std::string read(std::uint64_t address, std::size_t count) const;
  /// Writes even where the program cannot, and stops nothing.
  void write(std::uint64_t address, std::string_view bytes) const;

  /// Zero where nothing is mapped.
  template <class Value>
  [[nodiscard]] Value get(std::uint64_t address) const {
    Value value{};
    read(address, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  template <class Value>
  [[nodiscard]] std::vector<Value> get(std::uint64_t address, std::size_t count) const {
    std::vector<Value> values(count);
    read(address, count * sizeof(Value)).copy(reinterpret_cast<char*>(values.data()), count * sizeof(Value));
    return values;
  }
  template <class Value>
  void put(std::uint64_t address, const Value& value) const {
    write(address, {reinterpret_cast<const char*>(&value), sizeof value});
  }

 private:
  pid_t id_;
  Descriptor memory_;
  std::uint64_t mapped_ = 0;  ///< An address that stays readable.
};

/// In order of creation.
std::vector<pid_t> threads_of(pid_t process);
/// The process and its descendants, without this process and its own.
std::vector<pid_t> family_of(pid_t root);
/// A line of the thread's status, such as "TracerPid".
std::string status_of(pid_t thread, std::string_view field);
std::vector<std::string> command_of(pid_t process);
std::optional<int> number_in_environment(pid_t process, std::string_view variable);

/// The Error for a refused ptrace, from errno.
[[noreturn]] void refuse_tracing(pid_t process);

}  // namespace culprit::live
