#pragma once

// Another process, and its memory.

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "record/proc.hpp"

namespace culprit::live {

using record::Area;
using record::command_of;
using record::page_bytes;
using record::status_of;
using record::threads_of;

/// The process has ended, or has become another program.
struct Gone : Error {
  explicit Gone(pid_t id);
};

/// One program in one process. After an exec its memory reads as gone.
class Process {
 public:
  /// Throws an Error, with the command that would work, if the system does not let us in.
  explicit Process(pid_t id);

  [[nodiscard]] pid_t id() const { return id_; }
  [[nodiscard]] bool is_alive() const;
  /// By which to ask /proc, since the main one may have ended.
  [[nodiscard]] pid_t living_thread() const;
  [[nodiscard]] std::vector<Area> areas() const { return record::areas_of(living_thread()); }

  /// When Culprit last let its threads go after a stop, which makes each of them run for a moment.
  [[nodiscard]] Ns last_stop() const { return last_stop_; }
  void note_stop(Ns time) const { last_stop_ = time; }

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
  [[nodiscard]] Descriptor open_memory(int access) const;
  [[nodiscard]] std::string read_start() const;

  pid_t id_;
  std::string start_;  ///< What the kernel told the program at its start, which an exec changes.
  Descriptor memory_;
  mutable Descriptor writable_;  ///< Opened by the first write.
  mutable Ns last_stop_ = 0;
  std::uint64_t mapped_ = 0;  ///< An address that stays readable.
};

/// Whether it has yet to exec after a vfork. Until then its memory is its parent's.
bool borrows_memory(pid_t process);

/// The Error for a refused ptrace, from errno.
[[noreturn]] void refuse_tracing(pid_t process);

}  // namespace culprit::live
