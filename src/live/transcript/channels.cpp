#include "live/transcript/channels.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/syscall.h>

#include <cinttypes>

#include "base/statistics.hpp"
#include "base/text.hpp"

namespace culprit::live {
namespace {

constexpr Ns shortest_survey_interval = 100 * millisecond;
/// Surveys take at most one part in this many of Culprit's time, however many connections there are.
constexpr Ns time_over_surveys = 50;
constexpr std::uint64_t most_polled = 4096;
constexpr std::string_view event_name = "anon_inode:[eventfd]";

bool writes(long call) {
  return call == SYS_write || call == SYS_writev || call == SYS_sendto || call == SYS_sendmsg || call == SYS_sendfile;
}

std::string socket_name(std::uint64_t inode) { return fmt::format("socket:[{}]", inode); }

/// 0 if the name is no socket's.
std::uint64_t socket_inode(const std::string& name) {
  std::uint64_t inode = 0;
  return std::sscanf(name.c_str(), "socket:[%" SCNu64 "]", &inode) == 1 ? inode : 0;
}

/// What follows the key, on each line of a descriptor's description that has it.
std::vector<int> numbers_in_description(pid_t process, std::uint64_t descriptor, std::string_view key) {
  const std::string text = read_file(fmt::format("/proc/{}/fdinfo/{}", process, descriptor)).value_or("");
  std::vector<int> numbers;
  for (const std::string_view line : lines_of(text)) {
    if (line.starts_with(key))
      numbers.push_back(static_cast<int>(std::strtol(std::string(line.substr(key.size())).c_str(), nullptr, 10)));
  }
  return numbers;
}

/// Those of the call that the thread is blocked in. Of a poll, those that it wants to read.
std::vector<int> descriptors_in(const Process& process, const Sighting& sighting) {
  const auto [first, second] = std::pair(sighting.arguments[0], sighting.arguments[1]);
  std::vector<int> descriptors;
  switch (sighting.call) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2: return numbers_in_description(process.id(), first, "tfd:");
    case SYS_poll:
    case SYS_ppoll:
      for (const pollfd& one : process.get<pollfd>(first, std::min(second, most_polled))) {
        if ((one.events & POLLIN) != 0) descriptors.push_back(one.fd);
      }
      return descriptors;
    case SYS_select:
    case SYS_pselect6: {
      const auto wanted = process.get<fd_set>(second);
      for (int one = 0; one < std::min(static_cast<int>(first), FD_SETSIZE); ++one) {
        if (FD_ISSET(one, &wanted)) descriptors.push_back(one);
      }
      return descriptors;
    }
    default: break;
  }
  if (record::BlockedCall{sighting.call}.takes_descriptor()) descriptors.push_back(static_cast<int>(first));
  return descriptors;
}

}  // namespace

void Channels::survey(const std::vector<Subject*>& all) {
  namespace fs = std::filesystem;
  const Ns begin = monotonic_now();
  names_.clear();
  readers_.clear();
  writers_.clear();
  latest_.clear();
  bool has_new_socket = false;
  for (const Subject* subject : all) {
    const pid_t process = subject->process.id();
    std::error_code problem;
    for (fs::directory_iterator link(fmt::format("/proc/{}/fd", process), problem); link != fs::directory_iterator();
         link.increment(problem)) {
      std::string name = fs::read_symlink(link->path(), problem);
      const int descriptor = std::stoi(link->path().filename());
      if (name == event_name) {
        for (const int id : numbers_in_description(process, descriptor, "eventfd-id:")) name += std::to_string(id);
      }
      if (name == event_name || !starts_with_any(name, {"socket:", "pipe:", event_name})) continue;
      // The link's own permissions say how the descriptor was opened.
      const fs::perms access = link->symlink_status(problem).permissions();
      if ((access & fs::perms::owner_read) != fs::perms::none) readers_[name].insert(process);
      if ((access & fs::perms::owner_write) != fs::perms::none) writers_[name].insert(process);
      has_new_socket |= socket_inode(name) != 0 && !sockets_.contains(socket_inode(name));
      names_[{process, descriptor}] = std::move(name);
    }
  }
  if (has_new_socket) sockets_ = sockets_seen_by(all.front()->process.id());
  // The others, such as those for datagrams, must not seem new each time.
  for (const auto& [descriptor, name] : names_) sockets_.try_emplace(socket_inode(name));
  const Ns now = monotonic_now();
  next_survey_ = now + std::max(shortest_survey_interval, (now - begin) * time_over_surveys);
}

std::uint64_t Channels::note(const std::string& name) {
  wire::ObjectRow row = record::file_named(name);
  const std::uint64_t inode = socket_inode(name);
  const Socket socket = value_at(sockets_, inode);
  if (inode != 0) row.kind = socket.kind;
  if (inode != 0 && wire::has_address(socket.kind)) {
    // The two directions of a connection have numbers that differ in the lowest bit.
    const std::uint64_t lesser = socket.peer != 0 ? std::min(inode, socket.peer) : inode;
    row.other_end = record::file_named(fmt::format("connection {}", lesser)).object ^ (inode == lesser ? 0U : 1U);
    row.path = socket.address;
  } else if (socket.peer != 0) {
    row.other_end = record::file_named(socket_name(socket.peer)).object;
  }
  return objects_.try_emplace(row.object, row).first->first;
}

Awaited Channels::resolve(const Subject& subject, const Sighting& sighting) {
  const pid_t process = subject.process.id();
  Awaited awaited{.is_for_room = writes(sighting.call)};
  Awaited connections = awaited;
  bool listens = false;
  for (const int descriptor : descriptors_in(subject.process, sighting)) {
    const std::string name = value_at(names_, {process, descriptor});
    const Socket socket = value_at(sockets_, socket_inode(name));
    const std::string other = socket_inode(name) != 0 ? socket_name(socket.peer) : name;
    std::set<pid_t> holders = value_at(awaited.is_for_room ? readers_ : writers_, other);
    // A process may keep both ends of a pipe that only others write to.
    if (holders.size() > 1) holders.erase(process);
    listens |= socket.kind == wire::ObjectKind::listener;
    if (holders.empty() && socket.kind == wire::ObjectKind::accepted) {
      note(name);
      return {};
    }
    if (holders.empty() && socket.kind == wire::ObjectKind::connected) awaited.service = note(name);
    for (const pid_t holder : holders) {
      awaited.links.push_back({note(name), note(other), holder});
      if (socket.kind == wire::ObjectKind::accepted) clients_.insert(holder);
      if (wire::has_address(socket.kind)) connections.links.push_back(awaited.links.back());
    }
  }
  // A server's pipes and events are for its own housekeeping, and its next request may come from anywhere.
  if (listens) return connections;
  return awaited.service != 0 && connections.links.empty() ? Awaited{.service = awaited.service} : awaited;
}

const Awaited* Channels::awaited_by(const Subject& subject, const Sighting& sighting,
                                    const std::vector<Subject*>& all) {
  const bool is_on_file = sighting.object_name.starts_with('/');
  if (!sighting.is_blocked || is_on_file || (sighting.activity != Activity::io && sighting.activity != Activity::idle))
    return nullptr;
  if (monotonic_now() >= next_survey_) survey(all);
  const std::array call{static_cast<std::uint64_t>(sighting.call), sighting.arguments[0]};
  const auto [entry, is_new] = latest_.try_emplace(sighting.thread);
  auto& [last_call, found] = entry->second;
  if (std::exchange(last_call, call) == call && !is_new) return found;
  Awaited awaited = resolve(subject, sighting);
  return found = awaited.links.empty() && awaited.service == 0 ? nullptr : &*kept_.insert(std::move(awaited)).first;
}

}  // namespace culprit::live
