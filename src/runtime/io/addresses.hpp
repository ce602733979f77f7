#pragma once

// Numbers that the two ends of a connection arrive at, each by itself. For TCP they come from the two addresses. The
// client of a Unix socket has none, so there they come from the path, the client's process, and a count of its
// connections, which are accepted in the order in which they were made.

#include <sys/socket.h>

#include <cstdint>

#include "wire/ops.hpp"

namespace culprit::runtime {

struct Endpoint {
  std::uint64_t channel = 0;  ///< As wire::ObjectKind has it, or 0 if the socket has none.
  bool listens = false;
  sockaddr_storage address{};  ///< The server's, or the peer's if the sides are not known.
};

/// `side` says whether the socket has just been accepted or connected.
Endpoint endpoint_of(int descriptor, wire::ObjectKind side);

/// The channel of a socket that listens at this address. Only the first `bytes` are read.
std::uint64_t listener_at(const void* address, unsigned bytes);

}  // namespace culprit::runtime
