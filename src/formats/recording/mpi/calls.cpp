// From MPI's calls to the actions of the model.

#include <fmt/format.h>

#include <set>
#include <span>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "formats/recording/import.hpp"
#include "formats/recording/mpi/dependencies.hpp"
#include "formats/recording/mpi/polling.hpp"
#include "formats/recording/mpi/unrecorded.hpp"
#include "formats/recording/waits/sources.hpp"
#include "wire/mpi_functions.hpp"

namespace culprit::formats::mpi {
namespace {

using trace::Action;
using trace::Call;
using trace::LocationId;
using trace::ObjectId;
using trace::ObjectKind;
using trace::WaitKind;
using wire::MessageRow;
using wire::Role;

/// A loop that only polls for longer than this is waiting, even if it ends with no success. So may be a call whose
/// other side is unknown.
constexpr Ns longest_look = 100 * microsecond;

class CallMaker {
 public:
  CallMaker(Import& import, CallLists& calls)
      : import_(import),
        job_(import.job),
        traffic_(import.traffic),
        rows_(import.run.messages),
        calls_(calls),
        polling_(join_polls(import, calls)),
        bytes_(rows_.size()) {}

  void make() {
    for (Row i = 0; i < rows_.size(); ++i) {
      if (rows_[i].role != Role::polls && rows_[i].role != Role::partner) bytes_[call_of(rows_, i)] += rows_[i].bytes;
      if (rows_[i].role == Role::unlock) unlocks_[lock_of(rows_[i])].insert(rows_[i].time_ns);
    }
    find_messages_under_way();
    count_bytes();
    const std::vector<HandoffEnd> dependencies = find_dependencies(job_, traffic_, rows_, polling_.begins);
    auto next = dependencies.begin();
    for (Row i = 0; i < rows_.size(); ++i) {
      const auto first = next;
      while (next != dependencies.end() && next->call == i) ++next;
      if (call_of(rows_, i) == i) add(i, {first, next});
    }
  }

 private:
  [[nodiscard]] LocationId location_of(const MessageRow& row) const {
    return import_.threads.find(row.thread, row.time_ns);
  }

  void find_messages_under_way() {
    for (const Message& message : traffic_.messages) {
      // A partitioned message is matched before its partitions are ready.
      if (message.receive.begun == no_row || (message.flags & wire::message_flags::partitioned) != 0) continue;
      for (const Part& part : {message.send, message.receive}) {
        if (part.ended == no_row) under_way_.insert(part.begun);
      }
    }
  }

  void count_bytes() {
    // One-sided data may move only in the call that ends its epoch or flushes it.
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint64_t> unflushed;
    for (Row i = 0; i < rows_.size(); ++i) {
      if (rows_[i].role < Role::fence || rows_[i].role > Role::remote) continue;
      std::uint64_t& bytes = unflushed[{rows_[i].process, rows_[i].handle}];
      bytes += rows_[i].bytes;
      if (rows_[i].bytes == 0) bytes_[i] = std::exchange(bytes, 0);
    }
    for (const Message& message : traffic_.messages) {
      if (message.receive.begun == no_row) continue;
      if (message.receive.ended != no_row) bytes_[call_of(rows_, message.receive.ended)] += message.bytes;
      if (message.send.ended != no_row && message.send.ended != message.send.begun)
        bytes_[call_of(rows_, message.send.ended)] += message.bytes;
    }
    for (const Collective& collective : traffic_.collectives) {
      std::uint64_t most = 0;
      Ns last = 0;
      for (const Participant& one : collective.participants) {
        most = std::max({most, one.bytes, bytes_[one.begun]});
        last = std::max(last, rows_[one.begun].time_ns);
      }
      for (const Participant& one : collective.participants) {
        if (one.ended != no_row) bytes_[call_of(rows_, one.ended)] = most;
        if (collective.role == Role::init || collective.role == Role::finalize ||
            collective.role == Role::collective_io)
          last_arrivals_[one.begun] = last;
      }
    }
  }

  ObjectId object(GroupId id, ObjectKind kind, WaitKind wait, std::uint32_t part) {
    const auto [entry, is_new] = objects_.try_emplace({id, kind, wait, part});
    if (!is_new) return entry->second;
    trace::Object made{.kind = kind, .name = "communicator", .type = trace::ObjectType::communicator, .wait = wait};
    if (const Group* group = id ? &job_.groups[id] : nullptr) {
      if (group->what == wire::Definition::window)
        made.type = kind == ObjectKind::lock ? trace::ObjectType::window_lock : trace::ObjectType::window;
      if (group->what == wire::Definition::file) made.type = trace::ObjectType::file;
      made.is_named = group->what == wire::Definition::world || !group->name.empty();
      made.name = fmt::format("{} of {} ranks", name_of(made.type), Ns{group->sizes[0]} + group->sizes[1]);
      if (made.is_named) made.name = group->name.empty() ? "MPI_COMM_WORLD" : printable(group->name);
    }
    return entry->second = import_.trace.objects.add(std::move(made));
  }

  /// Transfers that stand still have an object for each call that begins them, so that a fix can name their waits.
  ObjectId handoff_of(const HandoffEnd& end) {
    const ObjectId usual = object(end.group, ObjectKind::handoff, end.kind, end.source);
    if (end.stalled == no_row) return usual;
    const MessageRow& row = rows_[call_of(rows_, end.stalled)];
    trace::Object stalled = import_.trace.objects[usual];
    stalled.stalled_call = import_.stack_in(import_.stack(row.stack), wire::mpi_names[row.function]);
    ObjectId& id = stalled_objects_[{usual, stalled.stalled_call}];
    return id = id ? id : import_.trace.objects.add(stalled);
  }

  [[nodiscard]] GroupId group_of(const MessageRow& row) const {
    return job_.membership(row.process, row.handle, row.time_ns).group;
  }
  ObjectId lock_of(const MessageRow& row) {
    return object(group_of(row), ObjectKind::lock, WaitKind::one_sided, row.peer);
  }

  static Call instant(const Call& call, Ns time, Action action, ObjectId object, std::uint32_t generation = 0) {
    return {.begin = time,
            .end = time,
            .action = action,
            .object = object,
            .stack = call.stack,
            .generation = generation,
            .implied = true,
            .paradigm = trace::Paradigm::mpi};
  }

  void add(Row i, std::span<const HandoffEnd> dependencies) {
    const MessageRow& row = rows_[i];
    const LocationId id = location_of(row);
    const Clock& clock = import_.clock;
    Call call{clock(polling_.begins[i]), clock(row.end_ns()), Action::overhead};
    if (!id || (call.duration() == 0 && !clock.spans(row.time_ns))) return;
    call.stack = import_.stack_in(import_.stack(row.stack), wire::mpi_names[row.function]);
    call.paradigm = trace::Paradigm::mpi;
    call.count = static_cast<std::uint32_t>(clock.rescale(row.time_ns, polling_.counts[i]));
    call.bytes = bytes_[i] * clock.rescale(row.time_ns, 1);

    std::vector<Call>& calls = calls_[id];
    const std::size_t before = calls.size();
    for (const HandoffEnd& one : dependencies) {
      calls.push_back(instant(call, call.begin, one.action, handoff_of(one), one.generation + 1));
    }
    if (row.role == Role::polls) return polling_.counts[i] > 0 ? add_polls(i, call, calls) : void();
    if (never_returned(row) && row.role != Role::local && row.role != Role::io) return add_stuck(i, call, calls);
    const bool awaits = calls.size() > before && is_extra_wait(import_.trace, calls.back());
    if (!awaits && traffic_.unexplained.contains(i) && call.duration() > longest_look) {
      call.action = Action::idle;
      call.rest = trace::Rest::unknown;
      calls.push_back(call);
      return;
    }
    if (row.role == Role::unlock)
      calls.insert(calls.begin() + static_cast<std::ptrdiff_t>(before),
                   instant(call, call.begin, Action::release, lock_of(row)));
    if (row.role == Role::lock && add_lock(row, call, awaits, calls)) return;
    const Call rest = rest_of(i, call);
    if (calls.size() > before && (awaits || rest.action == Action::overhead) &&
        calls.back().action != Action::release) {
      // The last of its dependencies becomes the call itself.
      std::tie(call.action, call.object, call.generation) =
          std::tuple(calls.back().action, calls.back().object, calls.back().generation);
      if (rest.action != Action::overhead && last_arrivals_.contains(i))
        call.end = std::clamp(clock(last_arrivals_[i]), call.begin, call.end);
      calls.back() = call;
      if (call.end < rest.end) calls.emplace_back(rest).begin = call.end;
      if (call.end < rest.end) calls.back().count = 0;
    } else {
      calls.push_back(rest);
    }
    if (row.role == Role::lock) {
      calls.push_back(instant(call, call.end, Action::acquire, lock_of(row)));
      calls.back().shared = (row.flags & wire::message_flags::shared) != 0;
    }
  }

  /// What a call does once it has waited: I/O, or starting and stopping the library, are no transfers.
  Call rest_of(Row i, Call call) {
    const MessageRow& row = rows_[traffic_.origin_of(i)];
    if (row.role == Role::io || row.role == Role::collective_io) {
      const GroupId file = group_of(row);
      call.action = Action::io;
      if (file && job_.groups[file].what == wire::Definition::file) call.object = object(file, ObjectKind::file, {}, 0);
    } else if (row.role == Role::init || row.role == Role::finalize) {
      call.action = Action::idle;
      call.object = object(group_of(row), ObjectKind::handoff, WaitKind::start_stop, 0);
    }
    return call;
  }

  /// True if the lock was contended, and the call is a wait for it.
  bool add_lock(const MessageRow& row, Call call, bool awaits, std::vector<Call>& calls) {
    const std::set<Ns>& unlocks = unlocks_[lock_of(row)];
    const auto unlock = unlocks.upper_bound(row.time_ns);
    if (unlock == unlocks.end() || *unlock >= row.end_ns()) return false;
    while (awaits && !calls.empty() && is_extra_wait(import_.trace, calls.back())) calls.pop_back();
    call.action = Action::acquire;
    call.object = lock_of(row);
    call.contended = true;
    call.shared = (row.flags & wire::message_flags::shared) != 0;
    calls.push_back(call);
    return true;
  }

  void add_polls(Row i, Call call, std::vector<Call>& calls) {
    const MessageRow& row = rows_[i];
    call.count += std::max(row.tag, 1) - 1;
    if (polling_.begins[i] < row.time_ns) return add_stuck(i, call, calls);
    const Ns inside = std::min(time_inside(row), call.duration());
    if (is_most_of(inside, call.duration()) && inside > longest_look) {
      call.action = Action::idle;
    } else {
      call.folded = true;
      call.from = std::exchange(call.begin, call.end - inside);
      call.to = call.end;
    }
    calls.push_back(call);
  }

  /// Whether a call that never returned may have been about to: its message was under way, all members had entered its
  /// collective, or it may have waited for a rank that was not recorded.
  [[nodiscard]] bool may_end_unaided(const MessageRow& row, const Need& need) const {
    if (need.process != 0) return under_way_.contains(need.begun);
    const auto lacks_ranks = [&](GroupId world) {
      return std::ssize(job_.groups[world].members[0]) < job_.groups[world].sizes[0];
    };
    const bool needs_message =
        row.role == Role::receive || row.role == Role::probe || row.role == Role::complete || row.role == Role::polls;
    return !needs_message || std::ranges::any_of(job_.worlds, lacks_ranks);
  }

  void add_stuck(Row i, Call call, std::vector<Call>& calls) {
    const MessageRow& row = rows_[i];
    const bool by_request =
        !traffic_.needs.contains(i) || (row.role == Role::complete && traffic_.needs.at(i).process == 0);
    Need need = by_request ? value_at(traffic_.open_requests, row.process) : traffic_.needs.at(i);
    if (row.role >= Role::expose && row.role <= Role::remote) need = {group_of(row)};
    call.action = Action::await;
    call.open_ended = true;
    call.object =
        object(need.group, ObjectKind::handoff, need.is_send ? WaitKind::late_receiver : WaitKind::late_sender, 0);
    call.may_end_unaided = may_end_unaided(row, need);
    if (need.process != 0) call.peer = import_.threads.find(need.process, row.time_ns);
    calls.push_back(call);
  }

  Import& import_;
  const Job& job_;
  const Traffic& traffic_;
  const std::vector<MessageRow>& rows_;
  CallLists& calls_;
  Polling polling_;
  std::vector<std::uint64_t> bytes_;
  std::unordered_map<Row, Ns> last_arrivals_;
  std::unordered_set<Row> under_way_;  ///< The calls that began an end of a matched message, which never completed.
  std::map<ObjectId, std::set<Ns>> unlocks_;
  std::map<std::tuple<GroupId, ObjectKind, WaitKind, std::uint32_t>, ObjectId> objects_;
  std::map<std::pair<ObjectId, trace::StackId>, ObjectId> stalled_objects_;
};

}  // namespace

void import_calls(Import& import, CallLists& calls) {
  CallMaker(import, calls).make();
  import_unrecorded(import, calls);
}

}  // namespace culprit::formats::mpi
