#include "formats/recording/mpi/traffic.hpp"

#include <algorithm>
#include <deque>
#include <numeric>
#include <set>
#include <span>

#include "base/flat_map.hpp"

namespace culprit::formats::mpi {
namespace {

using wire::MessageRow;
using wire::Role;

bool is_nonblocking(const MessageRow& row) { return (row.flags & wire::message_flags::nonblocking) != 0; }

/// Whether nobody can leave before all have arrived.
bool holds_everyone(Role role) { return role == Role::barrier || role == Role::all_to_all; }

/// One end of a message. MPI matches those with equal keys in the order in which they were begun.
struct End {
  Membership membership;
  std::uint32_t sender;
  std::uint32_t receiver;
  int tag;
  Part part;
  std::uint64_t bytes = 0;
  std::uint8_t flags = 0;
  bool has_any_source = false;
  bool is_probe = false;
  bool is_void = false;
  std::int64_t stretch = 0;

  [[nodiscard]] auto key() const { return std::tie(membership.group, sender, receiver, tag, stretch); }
};

struct Request {
  enum class Kind : std::uint8_t { send, receive, collective, other } kind;
  std::size_t index;
};

class Matcher {
 public:
  Matcher(const Job& job, const std::vector<MessageRow>& rows, const Stretches& stretches)
      : job_(job), rows_(rows), stretches_(stretches) {}

  Traffic match() {
    // Another thread can be given a request's handle before the call that freed it has returned.
    std::vector<Row> order(rows_.size());
    std::iota(order.begin(), order.end(), 0);
    const auto place = [&](Row i) {
      return std::pair(rows_[i].process, is_nonblocking(rows_[i]) ? rows_[i].end_ns() : rows_[i].time_ns);
    };
    if (!std::ranges::is_sorted(order, {}, place)) std::ranges::stable_sort(order, {}, place);
    for (const Row i : order) read(i);
    note_open_requests();
    match_messages();
    match_collectives();
    return std::move(traffic_);
  }

 private:
  void read(Row i) {
    const MessageRow& row = rows_[i];
    const auto membership = [&] { return job_.membership(row.process, row.handle, row.time_ns); };
    switch (row.role) {
      case Role::send:
      case Role::receive:
      case Role::probe: return add_end(i, row.role, membership(), row.peer, row.tag, row.bytes, row.flags);
      case Role::start: return start_persistent(i);
      case Role::complete:
      case Role::cancelled:
      case Role::freed: return complete(i);
      case Role::init:
      case Role::finalize:
      case Role::barrier:
      case Role::all_to_all:
      case Role::one_to_all:
      case Role::all_to_one:
      case Role::scan:
      case Role::neighbours:
      case Role::fence: return attend(i, membership());
      case Role::collective_io:
        if (!is_nonblocking(row)) return attend(i, membership());
        [[fallthrough]];
      case Role::io:
      case Role::remote:
        if (is_nonblocking(row)) open(row, {Request::Kind::other, i});
        return;
      default: return;
    }
  }

  /// A library may give one handle to all the sends that it completes at once.
  void open(const MessageRow& row, Request request) {
    std::deque<Request>& queue = requests_[word_of(row.process, row.request)];
    if (stretches_ && request.kind != Request::Kind::send) queue.clear();
    queue.push_back(request);
  }

  void add_end(Row i, Role role, Membership membership, int peer, int tag, std::uint64_t bytes, std::uint8_t flags) {
    const MessageRow& row = rows_[i];
    if (peer == wire::no_rank) return;
    const bool is_send = role == Role::send;
    const bool is_deferred = is_nonblocking(row) || row.role == Role::start;
    const std::uint32_t other = job_.partner(membership, peer);
    std::vector<End>& ends = is_send ? sends_ : receives_;
    ends.push_back({membership,
                    is_send ? row.process : other,
                    is_send ? other : row.process,
                    tag,
                    {i, is_deferred || never_returned(row) ? no_row : i},
                    bytes,
                    flags,
                    peer == wire::any,
                    role == Role::probe});
    if (is_deferred) open(row, {is_send ? Request::Kind::send : Request::Kind::receive, ends.size() - 1});
    if (never_returned(row)) traffic_.needs[i] = {membership.group, other, is_send};
  }

  void start_persistent(Row i) {
    const wire::DefinitionRow* made = job_.persistent(rows_[i].process, rows_[i].request, rows_[i].time_ns);
    if (made == nullptr) return;
    add_end(i, made->what == wire::Definition::sending ? Role::send : Role::receive,
            job_.membership(made->process, made->parent, made->time_ns), made->rank, made->tag, made->members,
            made->flags);
  }

  void complete(Row i) {
    const MessageRow& row = rows_[i];
    const auto found = requests_.find(word_of(row.process, row.request));
    if (found == requests_.end() || found->second.empty()) return;
    const Request request = found->second.front();
    if (never_returned(row)) {
      traffic_.needs[i] = need_of(request);
      return;
    }
    found->second.pop_front();
    const Row ended = row.role == Role::complete ? i : no_row;
    if (request.kind == Request::Kind::other) {
      if (ended != no_row) traffic_.other_requests[i] = static_cast<Row>(request.index);
    } else if (request.kind == Request::Kind::collective) {
      attendees_[request.index].ended = ended;
    } else {
      End& end = (request.kind == Request::Kind::send ? sends_ : receives_)[request.index];
      end.part.ended = ended;
      end.is_void = row.role == Role::cancelled;
      if (end.has_any_source && ended != no_row) end.sender = job_.partner(end.membership, row.peer);
      if (end.tag == wire::any && ended != no_row) end.tag = row.tag;
    }
  }

  [[nodiscard]] Need need_of(Request request) const {
    if (request.kind == Request::Kind::send)
      return {sends_[request.index].membership.group, sends_[request.index].receiver, true};
    if (request.kind == Request::Kind::receive)
      return {receives_[request.index].membership.group, receives_[request.index].sender};
    return {request.kind == Request::Kind::collective ? attendees_[request.index].membership.group : GroupId()};
  }

  void note_open_requests() {
    for (const End& send : sends_) {
      if (send.part.ended == no_row && !send.is_void)
        traffic_.open_requests[send.sender] = {send.membership.group, send.receiver, true};
    }
  }

  void attend(Row i, Membership membership) {
    if (!membership.group) return;
    attendees_.push_back({{i, is_nonblocking(rows_[i]) || never_returned(rows_[i]) ? no_row : i}, membership});
    if (is_nonblocking(rows_[i])) open(rows_[i], {Request::Kind::collective, attendees_.size() - 1});
  }

  [[nodiscard]] Ns end_of(const Part& part) const {
    return part.ended != no_row ? rows_[part.ended].end_ns() : std::numeric_limits<Ns>::max();
  }

  void match_messages() {
    for (std::vector<End>* ends : {&sends_, &receives_}) {
      std::erase_if(*ends, [](const End& end) { return end.is_void; });
      for (End& end : *ends) {
        const bool by_end = ends == &receives_ && end.part.ended != no_row;
        if (stretches_) end.stretch = stretches_(by_end ? end_of(end.part) : rows_[end.part.begun].time_ns);
      }
      std::ranges::stable_sort(*ends, {}, &End::key);
    }
    traffic_.unmatched_sends = traffic_.sends = std::ssize(sends_);
    for (auto first = receives_.begin(); first != receives_.end();) {
      const auto last = std::find_if(first, receives_.end(), [&](const End& end) { return end.key() != first->key(); });
      const auto sends = std::ranges::equal_range(sends_, first->key(), {}, &End::key);
      match_channel(first->membership.group ? std::span(sends) : std::span<End>(), {first, last});
      first = last;
    }
  }

  /// Where a stretch begins, some receives have lost their sends: the fewest that let no receive end before its send.
  [[nodiscard]] std::size_t count_orphans(std::span<const End> sends, std::span<const End> receives) const {
    std::size_t orphans = 0;
    std::size_t sent = 0;
    std::size_t received = 0;
    Ns reached = 0;
    for (const End& receive : receives) {
      if (receive.is_probe || receive.part.ended == no_row) continue;
      reached = std::max(reached, end_of(receive.part));
      while (sent < sends.size() && rows_[sends[sent].part.begun].time_ns <= reached) ++sent;
      if (++received > sent) orphans = std::max(orphans, received - sent);
    }
    return orphans;
  }

  void match_channel(std::span<const End> sends, std::span<End> receives) {
    // Receives from several threads have no order, so the one that ended first is taken to have had the first message.
    const auto thread_of = [&](const End& end) { return rows_[end.part.begun].thread; };
    if (std::ranges::any_of(receives, [&](const End& end) { return thread_of(end) != thread_of(receives.front()); }))
      std::ranges::stable_sort(receives, {}, [&](const End& end) { return end_of(end.part); });
    std::size_t orphans = stretches_ ? count_orphans(sends, receives) : 0;
    std::size_t next = 0;
    for (const End& receive : receives) {
      if (orphans > 0 || next == sends.size()) {
        orphans -= orphans > 0 && !receive.is_probe ? 1 : 0;
        traffic_.unmatched_receives += receive.part.ended != no_row && !receive.is_probe ? 1 : 0;
        if (receive.part.ended == no_row)
          traffic_.open_requests[receive.receiver] = {receive.membership.group, receive.sender};
        continue;
      }
      const End& send = sends[next];
      traffic_.messages.push_back({send.membership.group,
                                   send.part,
                                   {receive.is_probe ? no_row : receive.part.begun, receive.part.ended},
                                   send.bytes,
                                   send.flags});
      next += receive.is_probe ? 0 : 1;
    }
    traffic_.unmatched_sends -= static_cast<std::int64_t>(next);
  }

  /// All members call a group's collectives in the same order.
  void match_collectives() {
    std::map<std::pair<GroupId, std::int64_t>, std::map<std::uint32_t, std::deque<Attendee>>> series;
    for (const Attendee& attendee : attendees_) {
      const MessageRow& row = rows_[attendee.begun];
      series[{attendee.membership.group, stretches_ ? stretches_(row.end_ns()) : 0}][row.process].push_back(attendee);
    }
    for (auto& [key, members] : series) {
      while (!members.empty()) take_collective(key.first, members);
    }
  }

  void take_collective(GroupId group, std::map<std::uint32_t, std::deque<Attendee>>& members) {
    const auto front_of = [&](const auto& member) -> const MessageRow& { return rows_[member.second.front().begun]; };
    const MessageRow& earliest =
        front_of(*std::ranges::min_element(members, {}, [&](const auto& member) { return front_of(member).end_ns(); }));
    Collective collective{earliest.role};
    for (auto member = members.begin(); member != members.end();) {
      const MessageRow& row = front_of(*member);
      // At the edge of a stretch, a member may be a call ahead.
      const bool is_ahead =
          stretches_ && (row.function != earliest.function ||
                         (holds_everyone(row.role) && !is_nonblocking(row) && row.time_ns > earliest.end_ns()));
      if (!is_ahead) {
        collective.attendees.push_back(member->second.front());
        member->second.pop_front();
      }
      member = member->second.empty() ? members.erase(member) : std::next(member);
    }
    note_absentee(group, collective);
    traffic_.collectives.push_back(std::move(collective));
  }

  void note_absentee(GroupId group, const Collective& collective) {
    if (std::ranges::none_of(collective.attendees, [](const Attendee& one) { return one.ended == no_row; })) return;
    std::set<std::uint32_t> absent;
    for (const auto& side : job_.groups[group].members) {
      for (const auto& [rank, process] : side) absent.insert(process);
    }
    // A member that is in another collective is as good as absent.
    for (const Attendee& attendee : collective.attendees) {
      if (attendee.ended != no_row) continue;
      const MessageRow& row = rows_[attendee.begun];
      const auto other = std::ranges::find_if(
          collective.attendees, [&](const Attendee& one) { return rows_[one.begun].function != row.function; });
      if (other != collective.attendees.end()) traffic_.needs[attendee.begun] = {group, rows_[other->begun].process};
    }
    for (const Attendee& attendee : collective.attendees) absent.erase(rows_[attendee.begun].process);
    for (const Attendee& attendee : collective.attendees) {
      const Need need{group, absent.empty() ? 0 : *absent.begin()};
      if (attendee.ended == no_row) traffic_.needs.try_emplace(attendee.begun, need);
      if (attendee.ended == no_row && !absent.empty())
        traffic_.open_requests.try_emplace(rows_[attendee.begun].process, need);
    }
  }

  const Job& job_;
  const std::vector<MessageRow>& rows_;
  const Stretches& stretches_;
  Traffic traffic_;
  std::vector<End> sends_;
  std::vector<End> receives_;
  std::vector<Attendee> attendees_;
  std::unordered_map<std::uint64_t, std::deque<Request>> requests_;
};

}  // namespace

Traffic match_traffic(const Job& job, std::vector<MessageRow>& rows, const Stretches& stretches) {
  const auto place = [](const MessageRow& row) { return std::tie(row.process, row.thread, row.time_ns); };
  if (!std::ranges::is_sorted(rows, {}, place)) std::ranges::stable_sort(rows, {}, place);
  return Matcher(job, rows, stretches).match();
}

}  // namespace culprit::formats::mpi
