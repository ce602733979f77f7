#pragma once

// Which sockets of this host are connected to which, as `ss` learns it from the kernel.

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>

#include "wire/ops.hpp"

namespace culprit::live {

struct Socket {
  wire::ObjectKind kind = wire::ObjectKind::socket;
  std::uint64_t peer = 0;  ///< The inode of its other end, if that is on this host.
  std::string address;     ///< That of the side which listens.
};

/// The TCP and Unix stream sockets that the process could have, by inode. Unix ones are missing if it has a network
/// namespace of its own.
std::map<std::uint64_t, Socket> sockets_seen_by(pid_t process);

}  // namespace culprit::live
