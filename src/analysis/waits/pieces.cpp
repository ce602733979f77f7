// Carnival's simplification. A worker that waits for a coordinator, which is itself waiting for another worker, really
// waits for that worker. Comparing those two cancels what they have in common, which comparing with the coordinator
// would not.

#include "analysis/waits/waits.hpp"

namespace culprit::analysis {
namespace {

/// Asks the releaser of a wait what it was doing.
struct Query {
  Piece whole;
  Ns begin;
  Ns since_teammates;
  bool is_seat;
};

/// When the two last synchronised before `time`.
Ns last_contact(const Trace& trace, const Lane& lane, LocationId peer, Ns time) {
  const auto after = std::ranges::upper_bound(lane.contacts, Contact{lane.id, peer, time});
  if (after != lane.contacts.begin() && std::prev(after)->peer == peer) return std::prev(after)->time;
  return time <= lane.location.begin ? trace.locations[peer].begin
                                     : std::max(lane.location.created, trace.locations[peer].created);
}

/// For each call, and for the end: when the location last set off together with the other ranks, or with its threads.
std::vector<Ns> team_starts(const Lane& lane, bool with_ranks) {
  std::vector<Ns> starts{lane.location.created};
  for (std::size_t i = 0; i < lane.links.size(); ++i) {
    const Call& call = lane.timeline.calls[i];
    const Link& link = lane.links[i];
    const bool was_woken =
        call.action == Action::await && lane.parts[i].waited > 0 && call.paradigm == Paradigm::threads;
    const bool sets_off = call.action == Action::meet || link.is_rendezvous || was_woken;
    // What is left of MPI_Init after the last arrival is nobody's work.
    if (with_ranks && call.paradigm == Paradigm::mpi && call.action == Action::idle && call.object) {
      starts.push_back(call.end);
      continue;
    }
    starts.push_back(sets_off && with_ranks == (call.paradigm == Paradigm::mpi) ? call.begin + lane.parts[i].waited
                                                                                : starts.back());
  }
  return starts;
}

class Answer {
 public:
  Answer(const Query& query, std::vector<Piece>& pieces)
      : query_(query), pieces_(pieces), own_(query.whole), done_(query.begin) {}

  /// The coordinator waited from `begin` to `until` for `worker`, or only checked that it had finished.
  void relay(const Call& call, Ns until, LocationId worker, StackId stack, Ns brief) {
    const bool continues = relayed_ && call.begin - done_ <= brief;
    if (!continues) close_own(call.begin, call.stack);
    const Ns cost = std::max<Ns>(until - done_, 0);
    if (continues) {
      pieces_.back().cost += cost;
    } else if (until > call.begin && cost > 0) {
      pieces_.push_back(query_.whole);
      pieces_.back().cost = cost;
    }
    if (until > call.begin && cost > 0) {
      // Each waiter is set against the last to arrive.
      Piece& piece = pieces_.back();
      piece = {piece.waiter, piece.wait, worker, stack, query_.since_teammates, until, piece.cost};
      relayed_ = true;
    }
    done_ = std::max(done_, until);
    own_.from = std::max(own_.from, until);
  }

  void close_own(Ns to, StackId stack) {
    relayed_ = false;
    if (to <= done_) return;
    pieces_.push_back({own_.waiter, own_.wait, own_.latecomer, stack, std::min(own_.from, done_), to, to - done_});
    done_ = to;
  }

 private:
  const Query& query_;
  std::vector<Piece>& pieces_;
  Piece own_;
  Ns done_;
  bool relayed_ = false;
};

void answer(Partition& partition, const Teams& teams, const Query& query, std::vector<Piece>& pieces) {
  const Trace& trace = partition.trace;
  const Piece& whole = query.whole;
  const Lane& lane = partition.lane(whole.latecomer);
  const trace::Location& waiter = trace.locations[whole.waiter];
  const auto is_fellow = [&](LocationId other) {
    const trace::Location& location = trace.locations[other];
    return teams.same(other, whole.waiter) ||
           (query.is_seat && location.creator == lane.id && teams.of(other).is_working &&
            location.created < waiter.end && waiter.end <= query.begin);
  };
  Answer result(query, pieces);
  const Ns brief = scaled(second, partition.settings.longest_wake_s) * 4;
  for (std::size_t i = lane.call_after(query.begin); i < lane.links.size() && lane.timeline.calls[i].begin < whole.to;
       ++i) {
    const Call& call = lane.timeline.calls[i];
    const Link& link = lane.links[i];
    if (call.action != Action::await || call.folded || call.paradigm != Paradigm::threads || !link.peer ||
        !is_fellow(link.peer))
      continue;
    const Ns waited = link.peer == whole.waiter ? 0 : lane.parts[i].waited;
    if (lane.parts[i].waited == 0 && trace.objects[call.object].kind != ObjectKind::end) continue;
    if (call.begin + waited <= whole.to) result.relay(call, call.begin + waited, link.peer, link.peer_stack, brief);
  }
  result.close_own(whole.to, whole.stack);
}

void cut_lock_wait(const Lane& lane, const Wait& wait, Piece whole, std::vector<Piece>& pieces) {
  const auto known = std::ranges::equal_range(lane.lock_pieces, wait.call, {}, &Piece::wait);
  for (Piece piece : known) {
    piece.wait = whole.wait;
    pieces.push_back(piece);
  }
  if (!known.empty()) return;
  if (!whole.latecomer) whole.latecomer = lane.id;  // Its own use of the lock is the best evidence left.
  whole.stack = {};
  pieces.push_back(whole);
}

}  // namespace

std::vector<Piece> cut_pieces(Partition& partition, const Teams& teams) {
  std::vector<Piece> pieces;
  Mail<Query> queries(partition.exchange);
  for (const Lane& lane : partition.lanes) {
    const std::array all_starts{team_starts(lane, false), team_starts(lane, true)};
    for (std::uint32_t index = 0; index < lane.waits.size(); ++index) {
      const Wait& wait = lane.waits[index];
      if (wait.is_idle) continue;
      const Call* call = wait.call == Wait::no_call ? nullptr : &lane.timeline.calls[wait.call];
      const bool is_folded = call != nullptr && call->folded;
      Piece whole{lane.id,
                  index,
                  wait.peer,
                  wait.peer_stack,
                  is_folded ? call->from : wait.begin,
                  is_folded ? call->to : wait.until,
                  wait.until - wait.begin};
      if (call != nullptr && call->action == Action::acquire) {
        cut_lock_wait(lane, wait, whole, pieces);
        continue;
      }
      const Paradigm paradigm = call != nullptr ? call->paradigm : Paradigm::threads;
      const std::vector<Ns>& starts = all_starts[paradigm == Paradigm::mpi ? 1 : 0];
      const Ns since_teammates = std::min(call != nullptr ? starts[wait.call] : starts.back(), wait.begin);
      if (!is_folded) {
        whole.from = std::min(last_contact(partition.trace, lane, wait.peer, wait.begin), wait.begin);
        if (teams.same(lane.id, wait.peer)) whole.from = std::max(whole.from, since_teammates);
      }
      if (is_folded || wait.kind == WaitKind::barrier || paradigm != Paradigm::threads) {
        pieces.push_back(whole);
      } else {
        queries.send(wait.peer, {whole, wait.begin, since_teammates, call == nullptr});
      }
    }
  }

  Mail<Piece> replies(partition.exchange);
  for (const Query& query : queries.deliver()) {
    std::vector<Piece> parts;
    answer(partition, teams, query, parts);
    for (const Piece& part : parts) replies.send(part.waiter, part);
  }
  for (const Piece& piece : replies.deliver()) pieces.push_back(piece);
  std::ranges::sort(pieces, {}, [](const Piece& p) { return std::tie(p.waiter, p.wait, p.to, p.stack, p.latecomer); });
  return pieces;
}

}  // namespace culprit::analysis
