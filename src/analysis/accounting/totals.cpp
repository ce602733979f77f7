#include "analysis/accounting/totals.hpp"
#include "base/sort.hpp"

namespace culprit::analysis {
namespace {

/// A thread that is woken and waits again within this has found nothing to do.
constexpr Ns longest_vain_wake = 5 * microsecond;
/// One that waits within this of handing work over has done none of its own meanwhile.
constexpr Ns longest_hand_over = 200 * microsecond;

/// A shape without what varies from one call at a site to the next.
auto likeness_of(const Call& call) {
  return std::tuple(call.stack, call.object, call.action, call.paradigm, call.rest, call.folded, call.contended,
                    call.shared, call.spins, call.synchronises, call.open_ended, call.implied, call.moves_data,
                    call.wakes_all);
}

/// Finds the total of each of a lane's calls.
class LaneTotals {
 public:
  explicit LaneTotals(const Lane& lane) : lane_(lane), places_(lane.calls.shapes.size()) {}

  CallTotal& of(std::size_t index, Activity activity, Transfer transfer) {
    // One shape has at most two kinds of total: small and large messages, or a pipe's transfers and its plain I/O.
    const CallRow& row = lane_.rows[index];
    std::uint32_t& place = places_[row.shape][transfer == Transfer::volume || activity == Activity::io ? 1 : 0];
    if (place > 0) return totals[place - 1];
    const auto [entry, is_new] =
        known_.try_emplace({likeness_of(lane_.calls.shapes[row.shape]), activity, transfer}, totals.size() + 1);
    if (is_new) {
      totals.push_back(
          {.location = lane_.id, .call = lane_.calls[index], .transfer = transfer, .time = {.activity = activity}});
      totals.back().call.bytes = 0;
    }
    place = entry->second;
    return totals[place - 1];
  }

  std::vector<CallTotal> totals;

 private:
  const Lane& lane_;
  std::vector<std::array<std::uint32_t, 2>> places_;  ///< By shape: places among the totals, plus one.
  std::map<std::tuple<decltype(likeness_of({})), Activity, Transfer>, std::uint32_t> known_;
};

struct BlockingUnderLock {
  ObjectId lock;
  StackId stack;
  Ns time = 0;
};

/// The time for which a hold kept others out, not counting what its holder spent waiting itself.
Ns time_held(const Lane& lane, const Hold& hold, std::map<std::pair<ObjectId, StackId>, Ns>& blocking) {
  Ns held = 0;
  for_each_segment(lane, lane.rows[hold.acquire_call].end, lane.rows[hold.release_call].begin,
                   [&](const Segment& segment) {
                     held += is_busy(segment.activity) || segment.activity == Activity::blocked ? segment.time : 0;
                     if (segment.activity == Activity::io || segment.activity == Activity::sleep)
                       blocking[{hold.lock, segment.stack}] += segment.time;
                   });
  return held;
}

/// The call before or after this one that is no taking or release of a lock, if the gaps on the way add up to less
/// than `reach`.
const Call* neighbour_of(const Lane& lane, std::size_t index, bool looks_ahead, Ns reach) {
  while (looks_ahead ? index + 1 < lane.rows.size() : index > 0) {
    const std::size_t later = looks_ahead ? ++index : index--;
    reach -= lane.rows[later].begin - lane.rows[later - 1].end;
    if (reach < 0 || lane.calls.shape(index).folded) break;
    if (lane.calls.shape(index).action > Action::release) return &lane.calls.shape(index);
  }
  return nullptr;
}

void note_neighbours(const Lane& lane, std::size_t index, const Wait& wait, CallTotal& total) {
  const Call* next = neighbour_of(lane, index, true, longest_vain_wake);
  total.renewed += next != nullptr && next->action == Action::await && next->object == total.call.object ? 1 : 0;
  const Call* last = neighbour_of(lane, index, false, longest_hand_over);
  total.waited_at_once += last != nullptr && last->action == Action::notify ? wait.until - wait.begin : 0;
}

std::vector<CallTotal> sum_calls(const Settings& settings, const Lane& lane,
                                 std::map<std::pair<ObjectId, StackId>, Ns>& blocking) {
  LaneTotals sums(lane);
  auto hold = lane.holds.begin();
  for_each_call(lane, 0, lane.rows.size(), [&](std::size_t i, const Wait* wait) {
    const CallRow& row = lane.rows[i];
    const Call& call = lane.calls.shapes[row.shape];
    const CallTime time = call_time(lane, i, wait == nullptr ? row.begin : wait->until, row.begin, row.end);
    const std::uint64_t bytes = call.bytes + row.bytes;
    CallTotal& total = sums.of(i, time.activity, transfer_of(settings, call, bytes, time.activity));
    total.call.end = row.end;
    total.call.bytes += bytes;
    total.count += call.count;
    total.held += call.held;
    if (wait != nullptr) (wait->is_idle || call.open_ended ? total.idle : total.waited) += wait->until - wait->begin;
    if (wait != nullptr && lane.has_cpu_times && call.action == Action::await && !call.folded)
      note_neighbours(lane, i, *wait, total);
    total.time.wait_cpu += time.wait_cpu;
    total.time.on_core += time.on_core;
    total.time.off_core += time.off_core;
    total.time.measuring += time.measuring;
    if (lane.has_cpu_times) total.sampled_sync += gap_time(lane, lane.gap_begin(i), row.begin).sync;
    if (hold == lane.holds.end() || hold->release_call != i) return;
    total.held += hold->is_shared ? 0 : time_held(lane, *hold, blocking);
    ++hold;
  });
  return std::move(sums.totals);
}

void sum_locks(const Trace& trace, const Settings& settings, Totals& totals) {
  for (const CallTotal& one : totals.calls) {
    const Call& call = one.call;
    if (call.action > Action::release) continue;
    LockTotals& lock = totals.locks[call.object];
    lock.waited += one.waited;
    lock.held += one.held;
    lock.holders[one.location] += one.held;
    lock.overhead += call.rest == Rest::usual ? one.own_time() : 0;
    lock.sampled += one.sampled_sync;
    lock.takings += call.action == Action::release ? one.count : 0;
    lock.is_folded |= call.folded;
    lock.spins |= call.spins;
    lock.has_readers |= call.shared;
  }
  for (auto& [id, lock] : totals.locks) {
    lock.is_contended = ratio(lock.waited, trace.duration) >= settings.least_cost;
    // A sample of the holds can say more than is possible.
    lock.held = std::min(lock.held, trace.duration);
  }
}

}  // namespace

Totals gather_totals(Partition& partition) {
  Totals totals;
  std::map<std::pair<ObjectId, StackId>, Ns> blocking;
  auto calls = feed_to<CallTotal>(partition.exchange, [&](const CallTotal& one) { totals.calls.push_back(one); });
  for (const Lane& lane : partition.lanes) {
    for (const CallTotal& one : sum_calls(partition.settings, lane, blocking)) calls.send(0, one);
  }
  calls.finish();
  sort_by(totals.calls, &CallTotal::location);
  Mail<BlockingUnderLock> mail(partition.exchange);
  for (const auto& [place, time] : blocking) mail.send_to_first({place.first, place.second, time});
  for (const BlockingUnderLock& one : mail.deliver()) totals.locks[one.lock].blocking[one.stack] += one.time;
  sum_locks(partition.trace, partition.settings, totals);
  return totals;
}

}  // namespace culprit::analysis
