// Carnival's simplification. A worker that waits for a coordinator, which is itself waiting for another worker, really
// waits for that worker. Comparing those two cancels what they have in common, which comparing with the coordinator
// would not.

#include "analysis/waits/sync_points.hpp"

#include "analysis/waits/waits.hpp"

namespace culprit::analysis {
namespace {

/// A coordinator that goes on to its next wait within this many wake-ups has done no work in between.
constexpr Ns wakes_between_waits = 4;

/// Asks the releaser of a wait what it was doing.
struct Query {
  WaitShare whole;
  Ns begin;
  Ns since_teammates;
  bool is_slot;
};

class Answer {
 public:
  Answer(const Query& query, std::vector<WaitShare>& shares)
      : query_(query), shares_(shares), own_(query.whole), done_(query.begin) {}

  /// The coordinator waited from `begin` to `until` for `worker`, or only checked that it had finished.
  void relay(const Call& call, Ns until, LocationId worker, StackId stack, Ns brief) {
    const bool continues = relayed_ && call.begin - done_ <= brief;
    if (!continues) close_own(call.begin, call.stack);
    const Ns cost = std::max<Ns>(until - done_, 0);
    if (continues) {
      shares_.back().cost += cost;
    } else if (until > call.begin && cost > 0) {
      shares_.push_back(query_.whole);
      shares_.back().cost = cost;
    }
    if (until > call.begin && cost > 0) {
      // Each waiter is set against the last to arrive.
      WaitShare& part = shares_.back();
      part = {part.waiter, part.wait, worker, stack, query_.since_teammates, until, part.cost};
      relayed_ = true;
    }
    done_ = std::max(done_, until);
    own_.from = std::max(own_.from, until);
  }

  void close_own(Ns to, StackId stack) {
    relayed_ = false;
    if (to <= done_) return;
    shares_.push_back({own_.waiter, own_.wait, own_.latecomer, stack, std::min(own_.from, done_), to, to - done_});
    done_ = to;
  }

 private:
  const Query& query_;
  std::vector<WaitShare>& shares_;
  WaitShare own_;
  Ns done_;
  bool relayed_ = false;
};

/// Calls `visit(call, peer, peer's stack, time waited)` for the calls in an interval that depended on something.
template <class Visit>
void for_each_await(const Lane& lane, Ns from, Ns to, Visit visit) {
  const std::span<const Dependency> all = lane.dependencies_from(lane.call_after(from));
  for (std::size_t i = 0; i < all.size() && lane.rows[all[i].call].begin < to; ++i) {
    if (i + 1 < all.size() && all[i + 1].call == all[i].call) continue;
    const Call call = lane.calls[all[i].call];
    visit(call, all[i].peer, all[i].peer_stack, std::clamp<Ns>(all[i].released - call.begin, 0, call.duration()));
  }
}

void answer(Partition& partition, const Teams& teams, const Query& query, std::vector<WaitShare>& shares) {
  const Trace& trace = partition.trace;
  const WaitShare& whole = query.whole;
  const Lane& lane = partition.lane(whole.latecomer);
  const trace::Location& waiter = trace.locations[whole.waiter];
  const auto is_fellow = [&](LocationId other) {
    const trace::Location& location = trace.locations[other];
    return teams.same(other, whole.waiter) ||
           (query.is_slot && location.creator == lane.id && teams.of(other).is_working &&
            location.created < waiter.end && waiter.end <= query.begin);
  };
  Answer result(query, shares);
  const Ns brief = partition.settings.longest_wake() * wakes_between_waits;
  for_each_await(lane, query.begin, whole.to, [&](const Call& call, LocationId peer, StackId peer_stack, Ns waited) {
    if (call.action != Action::await || call.folded || call.paradigm != Paradigm::threads || !peer || !is_fellow(peer))
      return;
    const trace::Object& object = trace.objects[call.object];
    if (waited == 0 && object.kind != ObjectKind::end && object.wait != WaitKind::join) return;
    const Ns until = call.begin + (peer == whole.waiter ? 0 : waited);
    if (until <= whole.to) result.relay(call, until, peer, peer_stack, brief);
  });
  result.close_own(whole.to, whole.stack);
}

void cut_lock_wait(Lane& lane, const Wait& wait, WaitShare whole) {
  const auto known = std::ranges::equal_range(lane.lock_shares, wait.call, {}, &WaitShare::wait);
  for (WaitShare part : known) {
    part.wait = whole.wait;
    part.cost = std::min(part.cost, whole.cost);
    whole.cost -= part.cost;
    lane.shares.push_back(part);
  }
  if (!known.empty()) return;
  if (!whole.latecomer) whole.latecomer = lane.id;  // Its own use of the lock is the best evidence left.
  whole.stack = {};
  lane.shares.push_back(whole);
}

}  // namespace

void divide_waits(Partition& partition, const Teams& teams) {
  tell_peers(partition);
  Column<Query> queries;
  auto asked = feed_to<Query>(partition.exchange, [&](const Query& query) { queries.push_back(query); });
  SyncPoints sync_points(partition.trace);
  std::array<Column<Ns>, 2> all_starts;
  const Call slot;
  for (Lane& lane : partition.lanes) {
    sync_points.start(lane);
    list_team_starts(partition.trace, lane, all_starts);
    std::array<std::size_t, 2> hints{};
    auto own = lane.dependencies.begin();
    for (std::uint32_t index = 0; index < lane.waits.size(); ++index) {
      Wait& wait = lane.waits[index];
      if (wait.is_idle) continue;
      const Call& call = wait.call == no_call ? slot : lane.calls.shape(wait.call);
      WaitShare whole{lane.id,
                      index,
                      wait.peer,
                      wait.peer_stack,
                      call.folded ? call.from : wait.begin,
                      call.folded ? call.to : wait.until,
                      wait.until - wait.begin};
      wait.is_cut = true;
      if (call.action == Action::acquire) {
        cut_lock_wait(lane, wait, whole);
        continue;
      }
      if (call.folded) {
        lane.shares.push_back(whole);
        continue;
      }
      const std::size_t with = call.paradigm == Paradigm::mpi ? 1 : 0;
      const std::size_t after =
          search_from(all_starts[with], hints[with], [&](Ns start) { return start <= wait.begin; });
      const Ns since_teammates = after > 0 ? all_starts[with][after - 1] : wait.begin;
      for (; own != lane.dependencies.end() && own->call < wait.call && lane.rows[own->call].end <= wait.begin; ++own) {
        if (const std::optional<Ns> time = sync_time(partition.trace, lane, *own)) sync_points.add(own->peer, *time);
      }
      whole.from = std::min(sync_points.last_before(lane, wait.peer, wait.begin), wait.begin);
      if (teams.same(lane.id, wait.peer)) whole.from = std::max(whole.from, since_teammates);
      wait.since = whole.from;
      wait.is_cut = wait.kind != WaitKind::barrier && call.paradigm == Paradigm::threads;
      if (wait.is_cut) asked.send(partition.owner_of(wait.peer), {whole, wait.begin, since_teammates, &call == &slot});
    }
    lane.lock_shares = {};
  }
  asked.finish();

  auto replies = feed_to<WaitShare>(partition.exchange,
                                    [&](const WaitShare& part) { partition.lane(part.waiter).shares.push_back(part); });
  std::vector<WaitShare> parts;
  for (const Query& query : queries) {
    parts.clear();
    answer(partition, teams, query, parts);
    for (const WaitShare& part : parts) replies.send(partition.owner_of(part.waiter), part);
  }
  replies.finish();
  for (Lane& lane : partition.lanes)
    std::ranges::sort(lane.shares, {}, [](const WaitShare& p) { return std::tie(p.wait, p.to, p.stack, p.latecomer); });
}

}  // namespace culprit::analysis
