#include "formats/recording/mpi/causality.hpp"

#include <algorithm>

#include "wire/mpi_functions.hpp"

namespace culprit::formats::mpi {
namespace {

/// No network takes longer than this for each byte, so a slower send was waiting for its receiver.
constexpr Ns slowest_byte = 10;
/// A send that takes this much longer than copying its bytes has waited for its receiver.
constexpr Ns longest_eager_send = millisecond;

using wire::MessageRow;

/// Damaged rows can depend on one another in a circle, which no delay resolves.
constexpr int most_rounds = 100;

/// With no data to move, a library may let a member leave early.
bool is_evidence(const Collective& collective, const std::vector<MessageRow>& rows) {
  const bool moves_data =
      std::ranges::all_of(collective.participants, [&](const Participant& one) { return one.bytes > 0; });
  const std::string_view name = wire::mpi_names[rows[collective.participants.front().begun].function];
  const bool is_irregular = name.ends_with('v') || name.ends_with('w') || name.ends_with("_scatter") ||
                            collective.participants.front().persistent != nullptr;  // Its name is MPI_Start.
  const bool is_inter =
      std::ranges::any_of(collective.participants, [](const Participant& one) { return one.membership.side != 0; });
  return !is_inter && (collective.role == wire::Role::barrier || collective.role == wire::Role::init ||
                       (collective.role == wire::Role::all_to_all && moves_data && !is_irregular));
}

/// A library may buffer even a large message, but not more slowly than 100 MB a second.
bool needed_receiver(const Message& message, const std::vector<MessageRow>& rows) {
  if (message.receive.begun == no_row || message.send.ended == no_row) return false;
  return (message.flags & wire::message_flags::synchronous) != 0 ||
         (message.bytes > most_eager_bytes && message.send.begun == message.send.ended &&
          rows[message.send.ended].duration_ns > longest_eager_send + slowest_byte * static_cast<Ns>(message.bytes));
}

Ns delay_until(std::vector<MessageRow>& rows, Row row, Ns time) {
  const Ns delay = time - rows[row].end_ns();
  if (delay <= 0) return 0;
  const Row first = call_of(rows, row);
  for (Row i = first; i < rows.size() && rows[i].thread == rows[row].thread; ++i) {
    const bool is_same_call = i == first || (continues(rows[i]) && rows[i].time_ns == rows[first].time_ns);
    if (!is_same_call && rows[i].time_ns >= time) break;
    const Ns end = std::max(rows[i].end_ns(), time);
    if (!is_same_call) rows[i].time_ns = time;
    rows[i].duration_ns = end - rows[i].time_ns;
  }
  return delay;
}

}  // namespace

std::vector<Precedence> find_precedences(const Traffic& traffic, const std::vector<MessageRow>& rows,
                                         const HostOf& host_of) {
  std::vector<Precedence> found;
  const auto add = [&](Row earlier, Row later) {
    if (later == no_row) return;
    const Precedence one{host_of(rows[earlier].process), rows[earlier].time_ns, host_of(rows[later].process),
                         rows[later].end_ns()};
    if (one.earlier_host != one.later_host) found.push_back(one);
  };
  for (const Message& message : traffic.messages) {
    add(message.send.begun, message.receive.ended);
    if (needed_receiver(message, rows)) add(message.receive.begun, message.send.ended);
  }
  for (const Collective& collective : traffic.collectives) {
    if (!is_evidence(collective, rows)) continue;
    // Each against the first and against its neighbour, which is enough and does not grow with the square.
    const std::vector<Participant>& all = collective.participants;
    for (std::size_t i = 1; i < all.size(); ++i) {
      for (const std::size_t other : {std::size_t{0}, i - 1}) {
        add(all[i].begun, all[other].ended);
        add(all[other].begun, all[i].ended);
      }
    }
  }
  return found;
}

std::vector<Ns> guess_offsets(std::size_t hosts, const std::vector<MessageRow>& rows, const HostOf& host_of) {
  std::map<std::size_t, Ns> first_exits;
  for (const MessageRow& row : rows) {
    if (row.role != wire::Role::init) continue;
    Ns& first = first_exits.try_emplace(host_of(row.process), row.end_ns()).first->second;
    first = std::min(first, row.end_ns());
  }
  std::vector<Ns> guesses(hosts);
  for (const auto& [host, time] : first_exits) guesses[host] = first_exits.contains(0) ? first_exits.at(0) - time : 0;
  return guesses;
}

Ns restore_causality(const Traffic& traffic, std::vector<MessageRow>& rows) {
  Ns largest = 0;
  for (int round = 0; round < most_rounds; ++round) {
    Ns delay = 0;
    for (const Message& message : traffic.messages) {
      if (message.receive.ended != no_row)
        delay = std::max(delay, delay_until(rows, message.receive.ended, rows[message.send.begun].time_ns));
    }
    for (const Collective& collective : traffic.collectives) {
      if (collective.role == wire::Role::init || !is_evidence(collective, rows)) continue;
      Ns last = 0;
      for (const Participant& one : collective.participants) last = std::max(last, rows[one.begun].time_ns);
      for (const Participant& one : collective.participants) {
        if (one.ended != no_row) delay = std::max(delay, delay_until(rows, one.ended, last));
      }
    }
    if (delay == 0) break;
    largest = std::max(largest, delay);
  }
  return largest;
}

}  // namespace culprit::formats::mpi
