#include "formats/recording/waits/channels.hpp"

#include <ranges>

#include "base/statistics.hpp"
#include "symbols/known.hpp"

namespace culprit::formats {
namespace {

using trace::Action;
using trace::Call;
using trace::LocationId;
using trace::ObjectKind;
using trace::ObjectType;
using wire::Op;
using Kind = wire::ObjectKind;

/// What a pipe call costs when it does not wait.
constexpr Ns pipe_call_ns = 15 * microsecond;
/// A socket has room for far more than a pipe. A smaller and quicker write than these has waited for none.
constexpr std::uint64_t least_waiting_bytes = 16384;
constexpr Ns shortest_wait_for_room = 2 * millisecond;

bool takes_input(const wire::CallRow& row) {
  return row.op == Op::read || row.op == Op::accept || row.op == Op::signal_wait ||
         (row.op == Op::poll && row.value == 0);
}

bool is_socket(Kind kind) { return kind == Kind::socket || wire::has_address(kind); }

ObjectType type_of(Kind kind) {
  if (is_socket(kind)) return ObjectType::socket;
  if (kind == Kind::signals) return ObjectType::signal;
  if (kind == Kind::event) return ObjectType::event;
  return kind == Kind::pipe ? ObjectType::pipe : ObjectType::file;
}

Call notice_at_start(const Call& call, trace::ObjectId object) {
  return {.begin = call.begin,
          .end = call.begin,
          .action = Action::notify,
          .object = object,
          .stack = call.stack,
          .bytes = call.bytes,
          .implied = true};
}

}  // namespace

Channels::Channels(const Import& import, ObjectOf object_of)
    : object_of_(std::move(object_of)), is_attached_(import.manifest.is_attached) {
  for (const wire::ObjectRow& row : import.rows.objects) {
    // An attached client may never be seen in a read.
    const LocationId client =
        row.kind == Kind::connected ? import.threads.find(row.process, import.clock.end) : LocationId();
    if (client) import.trace.processes[import.trace.locations[client].process].is_client = true;
    if (row.module != 0 || row.process != 0) continue;
    // A process that has inherited a socket knows less of it than the one that made it.
    const wire::ObjectRow*& known = files_[row.object];
    if (known == nullptr ||
        (is_socket(row.kind) ? std::pair(row.kind, row.other_end) >= std::pair(known->kind, known->other_end) : true))
      known = &row;
    if (wire::has_address(row.kind)) files_.try_emplace(row.other_end, &row);
    if (row.kind == Kind::accepted) accepted_.insert(row.object);
  }
  for (const wire::CallRow& row : import.rows.calls) {
    if (row.op == Op::accept) accepted_.insert(row.object);
  }
  for (const wire::CallRow& row : import.rows.calls) {
    const LocationId id = import.threads.find(row.thread, row.time_ns);
    if (id && wire::uses_descriptor(row.op)) note_use(row, id, import.trace);
    // An attached program's waits are known only by their stacks.
    if (id && is_attached_ &&
        symbols::has_role(import.trace.code.name_of(import.stack(row.stack)), symbols::Role::accepts))
      import.trace.processes[import.trace.locations[id].process].accepts_clients = true;
  }
}

void Channels::note_use(const wire::CallRow& row, LocationId id, trace::Trace& trace) {
  const auto note = [&](std::uint64_t number, LocationId Channel::* side) {
    Channel& channel = channels_[number];
    channel.has_several |= channel.*side && channel.*side != id;
    channel.*side = id;
  };
  if (takes_input(row)) note(channel_of(row.object, true), &Channel::reader);
  if (row.op == Op::write) note(channel_of(row.object, false), &Channel::writer);
  if (row.op == Op::connect) note(row.value, &Channel::writer);
  if (row.op == Op::signal_send) note(row.object, &Channel::writer);

  const wire::ObjectRow* file = file_of(row.object);
  const Kind kind = file != nullptr ? file->kind : Kind::file;
  const bool is_accepted = accepted_.contains(row.object);
  trace::Process& process = trace.processes[trace.locations[id].process];
  process.accepts_clients |= row.op == Op::accept || is_accepted || kind == Kind::listener;
  process.is_client |=
      row.op == Op::read && !is_accepted && is_socket(kind) && (kind != Kind::socket || file->other_end == 0);
}

const wire::ObjectRow* Channels::file_of(std::uint64_t object) const { return value_at(files_, object); }

std::uint64_t Channels::channel_of(std::uint64_t object, bool is_input) const {
  const wire::ObjectRow* file = file_of(object);
  if (file == nullptr || file->other_end == 0) return object;
  if (file->kind == Kind::socket) return is_input ? object : file->other_end;
  return is_input ? file->other_end : file->other_end ^ 1U;
}

bool Channels::has_both_ends(const wire::CallRow& row, std::uint64_t channel) const {
  const wire::ObjectRow* file = file_of(row.object);
  if (file == nullptr || file->kind == Kind::file || file->kind == Kind::terminal || row.op == Op::other_io)
    return false;
  // Every wait that was seen from outside names its peer, if it has one.
  if (is_attached_) return row.peer != 0 || row.duration_ns == 0;
  // The other end's calls may all be folded under another connection's name.
  if (wire::is_connection(file->kind)) return files_.contains(file->other_end ^ 1U);
  if (file->kind == Kind::socket && file->other_end == 0) return false;
  const Channel ends = value_at(channels_, channel);
  return row.peer != 0 || (ends.reader && ends.writer && (ends.reader != ends.writer || ends.has_several));
}

/// A server that waits for its client's next request is idle, like a program that waits for its user. One that has made
/// a connection, or asked something through it, waits for a service.
bool Channels::waits_for_outside(const wire::CallRow& row) const {
  const wire::ObjectRow* file = file_of(row.object);
  if (row.op != Op::read && row.op != Op::poll) return takes_input(row);
  if (file == nullptr) return row.op == Op::poll;
  if (!takes_input(row) || file->kind == Kind::connected) return false;
  if (accepted_.contains(row.object) || file->kind == Kind::listener) return true;
  if (is_socket(file->kind)) return row.op == Op::poll || !value_at(channels_, channel_of(row.object, false)).writer;
  return row.op == Op::poll || (file->kind != Kind::file && file->kind != Kind::pipe);
}

trace::ObjectId Channels::io_object(std::uint64_t object, bool is_read) const {
  const wire::ObjectRow* file = file_of(object);
  if (file == nullptr) return {};
  const bool is_typed_at = file->kind == Kind::terminal && is_read;
  return object_of_(object, ObjectKind::file, is_typed_at ? ObjectType::terminal : type_of(file->kind), 0);
}

void Channels::add(const wire::CallRow& row, LocationId id, Call call, std::vector<Call>& calls) {
  if (row.op == Op::signal_send) {
    call.action = Action::notify;
    call.object = object_of_(row.object, ObjectKind::condition, ObjectType::signal, 1);
    return calls.push_back(call);
  }
  if (row.op == Op::connect && !call.folded && !call.failed && file_of(row.value) != nullptr)
    calls.push_back(notice_at_start(call, object_of_(row.value, ObjectKind::condition, ObjectType::socket, 1)));
  const wire::ObjectRow* file = file_of(row.object);
  const bool is_linked = row.op != Op::connect && has_both_ends(row, channel_of(row.object, takes_input(row)));
  // A wait for a pipe that never ends may be a part of a hang. A connection can always be closed from outside.
  if (is_linked && (!call.open_ended || (!wire::has_address(file->kind) && file->kind != Kind::signals)))
    return add_transfer(row, id, call, calls);
  const bool is_idle = waits_for_outside(row) || (is_linked && takes_input(row));
  // A read from a socket that was ready has only copied the data.
  const bool only_copies = row.op == Op::read && file != nullptr && is_socket(file->kind) && !call.open_ended &&
                           call.duration() < call.count * pipe_call_ns;
  call.action = is_idle && !only_copies ? Action::idle : Action::io;
  call.object = io_object(row.object, row.op == Op::read);
  call.failed &= row.op == Op::poll;
  calls.push_back(call);
}

void Channels::add_transfer(const wire::CallRow& row, LocationId id, Call call, std::vector<Call>& calls) {
  const Kind kind = file_of(row.object)->kind;
  const bool is_input = takes_input(row);
  const std::uint64_t through = channel_of(row.object, is_input);
  const auto side = [&](bool data) { return object_of_(through, ObjectKind::condition, type_of(kind), data ? 1 : 0); };
  const bool moves = row.op == Op::read || row.op == Op::write;
  const bool is_pipe = !wire::has_address(kind) && kind != Kind::signals;
  if (moves && is_socket(kind) && !call.folded) call.bytes = row.value;
  if (moves && !call.folded && !call.failed && kind != Kind::signals)
    calls.emplace_back(notice_at_start(call, side(!is_input))).moves_data = !is_input;
  if (moves && call.folded && is_pipe && !call.peer) {
    call.peer = is_input ? channels_[through].writer : channels_[through].reader;
    call.lag = call.peer == id ? 0 : std::max<Ns>(call.duration() - call.count * pipe_call_ns, 0);
  }
  const bool has_waited = call.peer && call.lag > 0;
  const bool may_wait_for_room =
      !call.folded && (call.bytes >= least_waiting_bytes || call.duration() >= shortest_wait_for_room);
  if ((call.failed && row.op != Op::signal_wait) ||
      (!is_pipe && !has_waited && (is_input ? call.folded : !may_wait_for_room))) {
    call.action = Action::io;
    call.object = io_object(row.object, is_input);
    call.failed = false;
    return calls.push_back(call);
  }
  call.action = Action::await;
  call.object = side(is_input);
  call.moves_data = (is_pipe && moves) || !has_waited;
  if (!is_input) call.bytes = 0;
  calls.push_back(call);
}

void renew_polls(std::vector<Call>& calls) {
  const Call* next = nullptr;
  for (Call& call : calls | std::views::reverse) {
    const bool has_timed_out = call.action == Action::idle && call.failed && !call.folded;
    if (has_timed_out && next != nullptr && next->stack == call.stack) {
      call.action = Action::await;
      call.object = next->object;
    }
    if (call.action > Action::release) next = call.action == Action::await && !call.folded ? &call : nullptr;
  }
}

}  // namespace culprit::formats
