#include "runtime/io/addresses.hpp"

#include <netinet/in.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <algorithm>

#include "runtime/calls.hpp"

namespace culprit::runtime {
namespace {

using wire::ObjectKind;

std::uint64_t hash_of(const void* bytes, std::size_t count) {
  return wire::hash_text(static_cast<const char*>(bytes), count);
}

/// The top two bits mark kinds of identity, and the lowest is the direction.
std::uint64_t channel_of(std::uint64_t one, std::uint64_t other, bool is_reversed = false) {
  const std::array both{one, other};
  return hash_of(both.data(), sizeof both) >> 3U << 1U | (is_reversed ? 1 : 0);
}

bool is_internet(const sockaddr_storage& address) {
  return address.ss_family == AF_INET || address.ss_family == AF_INET6;
}

/// Both families keep it in the same place.
std::uint16_t port_of(const sockaddr_storage& address) {
  return reinterpret_cast<const sockaddr_in&>(address).sin_port;
}

/// An IPv6 socket sees an IPv4 peer's address as the last four bytes of its own kind.
std::uint64_t number_of(const sockaddr_storage& address) {
  const std::uint32_t host = address.ss_family == AF_INET
                                 ? reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr
                                 : reinterpret_cast<const sockaddr_in6&>(address).sin6_addr.s6_addr32[3];
  return std::uint64_t{host} << 16U | port_of(address);
}

/// An abstract name starts with a zero. 0 if the socket has no name.
std::uint64_t hash_of_path(const sockaddr_storage& address) {
  const auto& path = reinterpret_cast<const sockaddr_un&>(address).sun_path;
  const std::size_t length = std::find(path + 1, std::end(path), '\0') - path;
  return path[0] == '\0' && length == 1 ? 0 : hash_of(path, length);
}

std::uint64_t listener_at(const sockaddr_storage& address) {
  if (is_internet(address)) return channel_of(AF_INET, port_of(address));
  return address.ss_family == AF_UNIX ? channel_of(AF_UNIX, hash_of_path(address)) : 0;
}

bool read_address(long call, int descriptor, sockaddr_storage& address) {
  socklen_t bytes = sizeof address;
  return raw_syscall(call, descriptor, &address, &bytes) == 0;
}

template <class Value>
Value socket_option(int descriptor, int name) {
  Value value{};
  socklen_t bytes = sizeof value;
  raw_syscall(SYS_getsockopt, descriptor, SOL_SOCKET, name, &value, &bytes);
  return value;
}

std::uint64_t next_unix_channel(int descriptor, const sockaddr_storage& server, bool is_server) {
  const std::uint32_t client =
      is_server ? socket_option<ucred>(descriptor, SO_PEERCRED).pid : runtime.process->id.load();
  const std::uint64_t route = channel_of(hash_of_path(server), client);
  wire::Rendezvous& counts = rendezvous_of(route, true);
  return channel_of(route, (is_server ? counts.accepted : counts.connected)++, is_server);
}

}  // namespace

Endpoint endpoint_of(int descriptor, ObjectKind side) {
  sockaddr_storage own{};
  sockaddr_storage peer{};
  if (!read_address(SYS_getsockname, descriptor, own)) return {};
  if (!read_address(SYS_getpeername, descriptor, peer)) {
    // This one tells of a connection that is still being made.
    socklen_t bytes = own.ss_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    const bool is_connecting = side == ObjectKind::connected && is_internet(own) &&
                               raw_syscall(SYS_getsockopt, descriptor, SOL_SOCKET, SO_PEERNAME, &peer, &bytes) == 0;
    if (!is_connecting)
      return socket_option<int>(descriptor, SO_ACCEPTCONN) != 0 ? Endpoint{listener_at(own), true, own} : Endpoint();
  }
  const sockaddr_storage& server = side == ObjectKind::accepted ? own : peer;
  if (is_internet(own)) {
    const auto [low, high] = std::minmax({number_of(own), number_of(peer)});
    return {channel_of(low, high, low == number_of(own)), false, server};
  }
  if (own.ss_family != AF_UNIX || side == ObjectKind::connection) return {};
  return {next_unix_channel(descriptor, server, side == ObjectKind::accepted), false, server};
}

std::uint64_t listener_at(const void* address, unsigned bytes) {
  sockaddr_storage copy{};
  copy_bytes(&copy, address, std::min<std::size_t>(bytes, sizeof copy));
  return listener_at(copy);
}

}  // namespace culprit::runtime
