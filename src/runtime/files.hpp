#pragma once

// What a descriptor refers to. A pipe, a socket, an eventfd and a process's signals also have channels: numbers that
// are equal at both ends, in whichever process, so that a reader can learn at the rendezvous who wrote.

#include <cstdint>

#include "runtime/thread.hpp"

namespace culprit::runtime {

struct File {
  std::uint64_t identity = 0;  ///< Equal in every process, or 0 if the descriptor is not open.
  std::uint64_t in = 0;        ///< The channels that it reads from and writes to, or 0.
  std::uint64_t out = 0;
  wire::ObjectKind kind = wire::ObjectKind::file;
};

/// Stands in for a descriptor, in the calls that wait for a signal.
inline constexpr int own_signals = -2;

/// Asks the kernel, and records the file's kind and name once. A regular file is known by its path too, since a new
/// one is often given the inode of one that was deleted.
File identify_file(Thread& thread, int descriptor);

/// The same from memory, if it was asked lately. Only what has a channel has its identity.
File recall_file(Thread& thread, int descriptor, std::int64_t time_ns);

/// For a lock, which belongs to the inode by whatever name it was opened.
std::uint64_t identify_locked_file(Thread& thread, int descriptor);

/// The channel of the signals that go to a process.
constexpr std::uint64_t signals_of(std::uint32_t process) {
  return std::uint64_t{1} << 63U | std::uint64_t{process} << 32U | 0x7FFF'FFFFU;
}

// The kernel cannot be asked later what these wrappers know.

/// `kind` says which side this is.
void note_connection(Thread& thread, int descriptor, wire::ObjectKind kind);
void note_socket_pair(Thread& thread, int one, int other);
/// For an eventfd or a signalfd, all of which share one inode.
void note_event(int descriptor, wire::ObjectKind kind);
/// Returns the channel that it wrote to, if that is known.
std::uint64_t note_closing(int descriptor);

}  // namespace culprit::runtime
