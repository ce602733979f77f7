#include "formats/recording/waits/channels.hpp"

#include "symbols/known.hpp"

namespace culprit::formats {
namespace {

using trace::Action;
using trace::Call;
using trace::LocationId;
using trace::ObjectKind;
using trace::ObjectType;
using wire::Op;

/// What a pipe call costs when it does not wait.
constexpr Ns pipe_call_ns = 15 * microsecond;

}  // namespace

Channels::Channels(const Import& import, ObjectOf object_of) : object_of_(std::move(object_of)) {
  trace::Trace& trace = import.trace;
  for (const wire::ObjectRow& row : import.rows.objects) {
    if (row.module == 0 && row.process == 0) files_[row.object] = &row;
  }
  for (const wire::CallRow& row : import.rows.calls) {
    const LocationId id = import.threads.find(row.thread, row.time_ns);
    if (row.op == Op::accept) accepted_.insert(row.object);
    if (row.op == Op::read) channels_[row.object].reader = id;
    if (row.op == Op::write) channels_[destination(row.object)].writer = id;
    // An attached program's waits are known only by their stacks.
    const bool accepts = row.op == Op::accept ||
                         (import.manifest.is_attached &&
                          symbols::has_role(trace.code.name_of(import.stack(row.stack)), symbols::Role::accepts));
    if (id && accepts) trace.processes[trace.locations[id].process].accepts_clients = true;
  }
  for (const wire::CallRow& row : import.rows.calls) {
    const wire::ObjectRow* file = row.op == Op::read ? file_of(row.object) : nullptr;
    if (file == nullptr || file->kind != wire::ObjectKind::socket || accepted_.contains(row.object)) continue;
    if (const LocationId id = import.threads.find(row.thread, row.time_ns))
      trace.processes[trace.locations[id].process].is_client = true;
  }
}

const wire::ObjectRow* Channels::file_of(std::uint64_t object) const {
  const auto found = files_.find(object);
  return found == files_.end() ? nullptr : found->second;
}

std::uint64_t Channels::destination(std::uint64_t object) const {
  const wire::ObjectRow* file = file_of(object);
  return file != nullptr && file->other_end != 0 ? file->other_end : object;
}

void Channels::add_io(const wire::CallRow& row, LocationId id, Call call, std::vector<Call>& calls) {
  const wire::ObjectRow* file = file_of(row.object);
  const wire::ObjectKind kind = file != nullptr ? file->kind : wire::ObjectKind::file;
  const bool is_read = row.op == Op::read;
  const std::uint64_t through = is_read ? row.object : destination(row.object);
  const Channel& channel = channels_[through];
  const bool can_link =
      kind == wire::ObjectKind::pipe || kind == wire::ObjectKind::event || (file != nullptr && file->other_end != 0);
  if (can_link && row.op != Op::other_io && channel.reader && channel.writer && channel.reader != channel.writer) {
    return add_transfer(id, call, through, is_read, calls);
  }
  // A server that waits for its client's next request is idle, like a program that waits for its user.
  const bool waits_for_outside = kind == wire::ObjectKind::terminal || kind == wire::ObjectKind::event ||
                                 accepted_.contains(row.object) ||
                                 (kind == wire::ObjectKind::socket && !channel.writer);
  call.action = is_read && waits_for_outside ? Action::idle : Action::io;
  if (file != nullptr) {
    const ObjectType type = kind == wire::ObjectKind::socket                ? ObjectType::socket
                            : kind == wire::ObjectKind::terminal && is_read ? ObjectType::terminal
                                                                            : ObjectType::file;
    call.object = object_of_(row.object, ObjectKind::file, kind == wire::ObjectKind::pipe ? ObjectType::pipe : type, 0);
  }
  calls.push_back(call);
}

void Channels::add_transfer(LocationId id, Call call, std::uint64_t through, bool is_read, std::vector<Call>& calls) {
  const auto side = [&](bool data) {
    return object_of_(through, ObjectKind::condition, ObjectType::pipe, data ? 1 : 0);
  };
  if (call.folded) {
    call.peer = is_read ? channels_[through].writer : channels_[through].reader;
    call.lag = call.peer == id ? 0 : std::max<Ns>(call.duration() - call.count * pipe_call_ns, 0);
  } else {
    calls.push_back({.begin = call.begin,
                     .end = call.begin,
                     .action = Action::notify,
                     .object = side(!is_read),
                     .stack = call.stack,
                     .implied = true});
  }
  call.action = Action::await;
  call.object = side(is_read);
  call.moves_data = true;
  calls.push_back(call);
}

}  // namespace culprit::formats
