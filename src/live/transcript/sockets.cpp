#include "live/transcript/sockets.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cinttypes>
#include <cstring>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"

namespace culprit::live {
namespace {

using Sockets = std::map<std::uint64_t, Socket>;

/// From /proc's form, "0100007F:1F90", in which each 32-bit word of the host is a number. An IPv4 address reads the
/// same at both ends, even if one has it through IPv6.
std::string tcp_address(const std::string& text) {
  constexpr std::size_t word_digits = 8;
  constexpr int hexadecimal = 16;
  const std::size_t colon = std::min(text.find(':'), 4 * word_digits);
  in6_addr host{};
  for (std::size_t i = 0; i < colon / word_digits; ++i)
    host.s6_addr32[i] = std::strtoul(text.substr(i * word_digits, word_digits).c_str(), nullptr, hexadecimal);
  const unsigned long port = std::strtoul(text.c_str() + std::min(colon + 1, text.size()), nullptr, hexadecimal);
  std::array<char, INET6_ADDRSTRLEN> name{};
  if (colon > word_digits && !IN6_IS_ADDR_V4MAPPED(&host))
    return fmt::format("[{}]:{}", inet_ntop(AF_INET6, &host, name.data(), name.size()), port);
  return fmt::format("{}:{}",
                     inet_ntop(AF_INET, &host.s6_addr32[colon > word_digits ? 3 : 0], name.data(), name.size()), port);
}

std::string port_of(const std::string& address) { return address.substr(address.rfind(':')); }

void add_tcp_sockets(pid_t process, Sockets& sockets) {
  std::map<std::pair<std::string, std::string>, std::uint64_t> connections;  // By own address and the peer's.
  std::set<std::string> open_ports;
  for (const char* table : {"tcp", "tcp6"}) {
    const std::string text = read_file(fmt::format("/proc/{}/net/{}", process, table)).value_or("");
    for (const std::string_view line : lines_of(text)) {
      std::array<char, 64> own{};
      std::array<char, 64> other{};
      unsigned state = 0;
      std::uint64_t inode = 0;
      if (std::sscanf(std::string(line).c_str(), "%*d: %63s %63s %x %*s %*s %*s %*s %*s %" SCNu64, own.data(),
                      other.data(), &state, &inode) != 4 ||
          inode == 0)
        continue;
      const std::string address = tcp_address(own.data());
      if (state != TCP_LISTEN) {
        connections[{address, tcp_address(other.data())}] = inode;
        continue;
      }
      open_ports.insert(port_of(address));
      sockets[inode] = {wire::ObjectKind::listener, 0, address};
    }
  }
  for (const auto& [addresses, inode] : connections) {
    const auto& [own, other] = addresses;
    const auto peer = connections.find({other, own});
    const bool is_accepted = open_ports.contains(port_of(own));
    sockets[inode] = {is_accepted ? wire::ObjectKind::accepted : wire::ObjectKind::connected,
                      peer != connections.end() ? peer->second : 0, is_accepted ? own : other};
  }
}

/// One answer of the kernel's: a socket, and then its attributes. Only the side that listens has a name.
void add_unix_socket(std::string_view answer, Sockets& sockets) {
  unix_diag_msg message{};
  answer.copy(reinterpret_cast<char*>(&message), sizeof message);
  if (message.udiag_type == SOCK_DGRAM) return;
  Socket& socket = sockets[message.udiag_ino];
  rtattr attribute{};
  for (std::size_t at = sizeof message; at + sizeof attribute <= answer.size(); at += RTA_ALIGN(attribute.rta_len)) {
    answer.copy(reinterpret_cast<char*>(&attribute), sizeof attribute, at);
    if (attribute.rta_len <= sizeof attribute) return;
    const std::string_view value = answer.substr(at + sizeof attribute, attribute.rta_len - sizeof attribute);
    if (attribute.rta_type == UNIX_DIAG_PEER) value.copy(reinterpret_cast<char*>(&socket.peer), sizeof(std::uint32_t));
    if (attribute.rta_type != UNIX_DIAG_NAME || value.empty()) continue;
    socket.kind = message.udiag_state == TCP_LISTEN ? wire::ObjectKind::listener : wire::ObjectKind::accepted;
    socket.address = value[0] == '\0' ? fmt::format("@{}", value.substr(1)) : value.substr(0, value.find('\0'));
  }
}

/// /proc does not give a Unix socket's peer. Netlink talks to the kernel alone.
void add_unix_sockets(Sockets& sockets) {
  const Descriptor kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  const struct {
    nlmsghdr header;
    unix_diag_req body;
  } question{{sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
             {.sdiag_family = AF_UNIX, .udiag_states = ~0U, .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER}};
  if (!kernel || send(kernel.get(), &question, sizeof question, 0) < 0) return;
  std::string buffer(32U << 10U, '\0');
  for (ssize_t length = 0; (length = recv(kernel.get(), buffer.data(), buffer.size(), 0)) > 0;) {
    const std::string_view answers(buffer.data(), length);
    nlmsghdr header{};
    for (std::size_t at = 0; at + sizeof header <= answers.size(); at += NLMSG_ALIGN(header.nlmsg_len)) {
      answers.copy(reinterpret_cast<char*>(&header), sizeof header, at);
      if (header.nlmsg_type != SOCK_DIAG_BY_FAMILY || header.nlmsg_len < sizeof header) return;
      add_unix_socket(answers.substr(at + sizeof header, header.nlmsg_len - sizeof header), sockets);
    }
  }
}

}  // namespace

Sockets sockets_seen_by(pid_t process) {
  Sockets sockets;
  add_unix_sockets(sockets);
  for (auto& [inode, socket] : sockets) {
    const auto peer = sockets.find(socket.peer);
    if (socket.kind != wire::ObjectKind::socket || peer == sockets.end() ||
        peer->second.kind != wire::ObjectKind::accepted)
      continue;
    socket.kind = wire::ObjectKind::connected;
    socket.address = peer->second.address;
  }
  add_tcp_sockets(process, sockets);
  return sockets;
}

}  // namespace culprit::live
