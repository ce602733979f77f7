#include "formats/recording/mpi/dependencies.hpp"

#include <algorithm>
#include <deque>

#include "base/sort.hpp"

namespace culprit::formats::mpi {
namespace {

using trace::Action;
using trace::WaitKind;
using wire::MessageRow;
using wire::Role;

/// A shorter call has not waited for another rank to enter MPI, and a shorter time between calls is no absence.
constexpr Ns moment = 20 * microsecond;
/// A rank stayed in MPI until a wait ended if it left at most this long before, or this many times less than the wait.
constexpr Ns longest_early_exit = 2 * moment;
constexpr Ns wait_over_early_exit = 10;
/// Over shared memory, Open MPI sends only this much at once. A larger message that takes this long may have stood
/// still.
constexpr std::uint64_t least_eager_limit = 4096;
constexpr Ns shortest_stall = 10 * moment;

/// Most libraries move data only inside a call, so a rank can wait for another to enter MPI at all.
struct Visit {
  Ns begin;
  Ns end;
  Row first;
};

class Finder {
 public:
  Finder(const Job& job, const std::vector<MessageRow>& rows, const std::vector<Ns>& begins)
      : job_(job), rows_(rows), begins_(begins) {
    list_visits();
  }

  void add(const Message& message) {
    const auto& [group, send, receive, bytes, flags] = message;
    if (receive.ended != no_row) {
      link(send.begun, receive.ended, WaitKind::late_sender, group);
      // A partitioned send may hold back even a small message until its next call.
      const bool may_stall = bytes > least_eager_limit && length_of(receive.ended) > shortest_stall;
      const bool needs_sender =
          bytes > most_eager_bytes || may_stall || (flags & wire::message_flags::partitioned) != 0;
      const Row resumed = needs_sender ? entry_during(receive.ended, rows_[send.begun].process, false) : no_row;
      if (resumed != no_row && begins_[resumed] > begins_[send.begun] && send.ended != no_row &&
          begins_[resumed] <= rows_[send.ended].end_ns())
        link(resumed, receive.ended, WaitKind::late_sender, group, send.begun);
    }
    if (receive.begun == no_row || send.ended == no_row || (flags & wire::message_flags::buffered) != 0) return;
    const bool needs_receiver = bytes > most_eager_bytes || (flags & wire::message_flags::synchronous) != 0;
    const bool saw_post = begins_[receive.begun] > begins_[send.ended] && length_of(send.ended) > moment;
    if (needs_receiver || saw_post) link(receive.begun, send.ended, WaitKind::late_receiver, group);
    const Row entry = entry_during(send.ended, rows_[receive.begun].process, bytes <= most_eager_bytes);
    if (entry != no_row && (receive.ended == no_row || begins_[entry] <= rows_[receive.ended].end_ns()))
      link(entry, send.ended, WaitKind::late_receiver, group,
           begins_[receive.begun] < begins_[entry] ? receive.begun : no_row);
  }

  void add(const Collective& collective, std::uint32_t number) {
    if (collective.participants.size() < 2) return;
    switch (collective.role) {
      case Role::one_to_all:
      case Role::all_to_one: return add_rooted(collective, number);
      case Role::scan: return add_scan(collective);
      case Role::neighbours: return add_neighbours(collective);
      case Role::prepare:
        return add_late_arrivals(collective,
                                 [](const Participant&, const Participant&) { return WaitKind::all_to_all; });
      case Role::init:
      case Role::finalize: return add_meeting(collective, number, WaitKind::start_stop);
      case Role::barrier: return add_meeting(collective, number, WaitKind::barrier);
      case Role::fence: return add_meeting(collective, number, WaitKind::one_sided);
      default: return add_meeting(collective, number, WaitKind::all_to_all);
    }
  }

  void add_epochs(const Traffic& traffic) {
    std::map<std::pair<std::uint32_t, GroupId>, Window> windows;
    for (Row i = 0; i < rows_.size(); ++i) {
      const MessageRow& row = rows_[traffic.origin_of(i)];
      if (row.role < Role::expose || row.role > Role::remote) continue;
      const Membership own = job_.membership(row.process, row.handle, row.time_ns);
      if (own.group) add_epoch_call(i, row, own, windows[{row.process, own.group}]);
    }
    for (const auto& [key, epochs] : epochs_) {
      for (std::size_t i = 0; i < std::min(epochs.exposures.size(), epochs.accesses.size()); ++i) {
        // A library may wait for the target at either end of the access.
        for (const Row origin : {epochs.accesses[i].begun, epochs.accesses[i].ended})
          link(epochs.exposures[i].begun, origin, WaitKind::one_sided, std::get<0>(key));
        link(epochs.accesses[i].ended, epochs.exposures[i].ended, WaitKind::one_sided, std::get<0>(key));
      }
    }
  }

  std::vector<HandoffEnd> take() {
    std::ranges::sort(found_, {}, &HandoffEnd::order);
    found_.erase(std::unique(found_.begin(), found_.end()), found_.end());
    return std::move(found_);
  }

 private:
  struct Epochs {
    std::deque<Part> exposures;
    std::deque<Part> accesses;
  };
  /// One process's open epochs on one window.
  struct Window {
    std::vector<Part*> exposures;
    std::vector<Part*> accesses;
    std::uint32_t last_target = 0;
  };

  void list_visits() {
    for (Row i = 0; i < rows_.size(); ++i) {
      std::vector<Visit>& visits = visits_[rows_[i].process];
      if (!visits.empty() && rows_[i - 1].thread == rows_[i].thread && begins_[i] - visits.back().end <= moment) {
        visits.back().end = rows_[i].end_ns();
      } else {
        visits.push_back({begins_[i], rows_[i].end_ns(), i});
      }
    }
    for (auto& [process, visits] : visits_) sort_by(visits, &Visit::begin);
  }

  [[nodiscard]] Ns length_of(Row row) const { return rows_[row].end_ns() - begins_[row]; }

  /// The call with which `process` last entered MPI while `waiter` was in its own. Unless the waiter had little left to
  /// do, the process must have stayed until about its end.
  [[nodiscard]] Row entry_during(Row waiter, std::uint32_t process, bool has_little_left) const {
    const auto visits =
        length_of(waiter) > moment && process != rows_[waiter].process ? visits_.find(process) : visits_.end();
    if (visits == visits_.end()) return no_row;
    const Ns end = rows_[waiter].end_ns();
    const auto after = std::ranges::upper_bound(visits->second, end, {}, &Visit::begin);
    if (after == visits->second.begin()) return no_row;
    const Visit& visit = *std::prev(after);
    const bool stayed = end - visit.end <= std::max(longest_early_exit, length_of(waiter) / wait_over_early_exit);
    return visit.begin > begins_[waiter] && (stayed || has_little_left) ? visit.first : no_row;
  }

  void link(Row from, Row to, WaitKind kind, GroupId group, Row stalled = no_row) {
    if (from == no_row || to == no_row || rows_[from].thread == rows_[to].thread || begins_[from] > rows_[to].end_ns())
      return;
    found_.push_back({call_of(rows_, from), Action::notify, kind, group, rows_[from].process, from, stalled});
    found_.push_back({call_of(rows_, to), Action::await, kind, group, rows_[from].process, from, stalled});
  }

  void share(Row row, Action action, WaitKind kind, const Participant& participant, std::uint32_t number) {
    if (row != no_row) found_.push_back({call_of(rows_, row), action, kind, participant.membership.group, 0, number});
  }

  void add_meeting(const Collective& collective, std::uint32_t number, WaitKind kind) {
    for (const Participant& one : collective.participants) {
      share(one.begun, one.begun == one.ended ? Action::meet : Action::notify, kind, one, number);
      if (one.begun != one.ended) share(one.ended, Action::await, kind, one, number);
    }
  }

  /// A library passes data along a tree, so a member also waits for whoever it saw arrive last.
  template <class KindOf>
  void add_late_arrivals(const Collective& collective, KindOf kind_of) {
    std::vector<const Participant*> arrivals;
    for (const Participant& one : collective.participants) {
      if (one.root != wire::no_rank) arrivals.push_back(&one);
    }
    const auto time_of = [&](const Participant* one) { return begins_[one->begun]; };
    sort_by(arrivals, time_of);
    for (const Participant* one : arrivals) {
      if (one->ended == no_row || length_of(one->ended) <= moment) continue;
      const auto after = std::ranges::upper_bound(arrivals, rows_[one->ended].end_ns(), {}, time_of);
      if (after == arrivals.begin() || time_of(*std::prev(after)) <= begins_[one->ended]) continue;
      link((*std::prev(after))->begun, one->ended, kind_of(*one, **std::prev(after)), one->membership.group);
    }
  }

  void add_rooted(const Collective& collective, std::uint32_t number) {
    const bool spreads = collective.role == Role::one_to_all;
    const WaitKind kind = spreads ? WaitKind::late_broadcast : WaitKind::early_reduce;
    const auto is_root = [&](const Participant& one) {
      return one.root == (job_.groups[one.membership.group].is_inter ? wire::own_rank : one.membership.rank);
    };
    for (const Participant& one : collective.participants) {
      if (one.root == wire::no_rank) continue;
      const bool gives = is_root(one) == spreads;
      share(gives ? one.begun : one.ended, gives ? Action::notify : Action::await, kind, one, number);
    }
    add_late_arrivals(collective, [&](const Participant& waiter, const Participant& late) {
      return is_root(spreads ? waiter : late) ? WaitKind::late_receiver : kind;
    });
  }

  void add_scan(const Collective& collective) {
    std::vector<Participant> ordered = collective.participants;
    std::ranges::sort(ordered, {}, [](const Participant& one) { return one.membership.rank; });
    Row latest = no_row;
    for (const Participant& one : ordered) {
      link(latest, one.ended, WaitKind::early_scan, one.membership.group);
      if (latest == no_row || begins_[one.begun] > begins_[latest]) latest = one.begun;
    }
    add_late_arrivals(collective, [](const Participant& waiter, const Participant& late) {
      return late.membership.rank < waiter.membership.rank ? WaitKind::early_scan : WaitKind::late_receiver;
    });
  }

  template <class Visitor>
  void for_each_partner(Row row, Visitor visit) const {
    while (++row < rows_.size() && rows_[row].role == Role::partner) visit(rows_[row].peer);
  }

  void add_neighbours(const Collective& collective) {
    std::map<int, Row> arrivals;
    for (const Participant& one : collective.participants) arrivals[one.membership.rank] = one.begun;
    for (const Participant& one : collective.participants) {
      const auto await = [&](int rank) {
        if (arrivals.contains(rank)) link(arrivals[rank], one.ended, WaitKind::all_to_all, one.membership.group);
      };
      for_each_partner(one.begun, await);
      if (one.persistent != nullptr) std::ranges::for_each(one.persistent->sources, await);
    }
  }

  void add_epoch_call(Row i, const MessageRow& row, const Membership& own, Window& window) {
    if (row.role == Role::expose || row.role == Role::access) {
      const bool is_target = row.role == Role::expose;
      for_each_partner(i, [&](int rank) {
        const std::uint32_t other = job_.partner({job_.ranks.at(row.process).world}, rank);
        Epochs& epochs = epochs_[{own.group, is_target ? row.process : other, is_target ? other : row.process}];
        (is_target ? window.exposures : window.accesses)
            .push_back(&(is_target ? epochs.exposures : epochs.accesses).emplace_back(Part{i}));
      });
      return;
    }
    if (row.role == Role::end_exposure || row.role == Role::end_access) {
      for (Part* epoch : std::exchange(row.role == Role::end_access ? window.accesses : window.exposures, {}))
        epoch->ended = i;
      if (row.role == Role::end_exposure) return;
    }
    if (row.peer >= 0) window.last_target = job_.partner(own, row.peer);
    link(entry_during(i, window.last_target, false), i, WaitKind::one_sided, own.group);
  }

  const Job& job_;
  const std::vector<MessageRow>& rows_;
  const std::vector<Ns>& begins_;
  std::unordered_map<std::uint32_t, std::vector<Visit>> visits_;
  std::map<std::tuple<GroupId, std::uint32_t, std::uint32_t>, Epochs> epochs_;  ///< By window, target and origin.
  std::vector<HandoffEnd> found_;
};

}  // namespace

std::vector<HandoffEnd> find_dependencies(const Job& job, const Traffic& traffic, const std::vector<MessageRow>& rows,
                                          const std::vector<Ns>& begins) {
  Finder finder(job, rows, begins);
  for (const Message& message : traffic.messages) finder.add(message);
  for (std::uint32_t i = 0; i < traffic.collectives.size(); ++i) finder.add(traffic.collectives[i], i);
  finder.add_epochs(traffic);
  return finder.take();
}

}  // namespace culprit::formats::mpi
