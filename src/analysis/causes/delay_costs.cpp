#include "analysis/causes/delay_costs.hpp"

#include "analysis/causes/chains.hpp"
#include "analysis/causes/prefix_sums.hpp"
#include "analysis/causes/sections.hpp"
#include "base/flat_map.hpp"

namespace culprit::analysis {
namespace {

using Interval = std::pair<Ns, Ns>;

/// A root works alone between a gather and a broadcast if that stretch explains this share of the wait for it.
constexpr double least_root_share = 0.8;

/// A share, as its latecomer's partition sees it.
struct DelayCost {
  WaitShare part;  ///< Its `wait` counts from the start of the slab.
  Ns before = 0;
  Amounts reference;  ///< Of the waiter's path.
  Ns limit = 0;       ///< Only waits that ended by then can have caused it.
  ObjectId lock;
  std::uint32_t lines = 0;  ///< Of the waiter's path, where regions were instrumented.
  bool is_folded = false;
  WaitKind kind = WaitKind::idle;
};

/// Sums for one waiter at one place. They join their group at the end.
struct Symptom {
  Group* group = nullptr;
  Ns cost = 0;
  Ns count = 0;
  Ns folded = 0;
};

/// And for one latecomer.
struct Side {
  GroupKey key;
  LocationId latecomer;
  Group* group = nullptr;
  std::uint32_t group_number = 0;
  Ns cost = 0;
  Interval extent{std::numeric_limits<Ns>::max(), 0};
};

/// And for one item of a group.
struct ItemSums {
  Group* group = nullptr;
  Item item;
  Ns late = 0;
  Ns early = 0;
  Ns blamed = 0;
};

/// A delay cost that waits for its final cost.
struct Pending {
  std::uint32_t side;
  std::uint32_t excesses_end;
  Ns excess;
  double early_share;
};

class CostAssigner {
 public:
  CostAssigner(Partition& partition, const Teams& teams, const std::vector<Window>& windows)
      : partition_(partition), trace_(partition.trace), teams_(teams), windows_(windows) {}

  DelayCosts run(const std::vector<Ns>& slabs) {
    for (std::size_t slab = slabs.size() - 1; slab-- > 0;) {
      chains_.open_slab(slabs[slab]);
      for (const Lane& lane : partition_.lanes) describe(lane);
      line_mail_.deliver_into(early_lines_);
      const Ledger::Line* lines = early_lines_.data();
      delay_mail_.deliver([&](const DelayCost& delay, std::size_t /*sender*/) {
        explain(delay, {std::exchange(lines, lines + delay.lines), delay.lines});
      });
      close_slab(chains_.settle());
    }
    add_sums();
    return {gather_groups(partition_.exchange, groups_), chains_.idle()};
  }

 private:
  [[nodiscard]] GroupKey key_of_share(const WaitShare& part, ObjectId lock) const {
    return {lock, part.stack, teams_.id_of[part.latecomer], teams_.id_of[part.waiter],
            are_across_ranks(trace_, part.waiter, part.latecomer)};
  }

  /// Paths are compared region by region, since two threads can reach the same work through different callers.
  Amounts add_path(const Lane& lane, Ns from, Ns to) {
    return prefix_sums_[partition_.index_of(lane.id)].walk(
        lane, from, to, [&](Activity activity, StackId stack, Ns time) {
          path_.add(key_of(trace_.code.frame_id(stack).index, activity), {activity, stack}, time);
        });
  }

  void describe(const Lane& lane) {
    const auto [first, last] = chains_.waits_of(lane.id);
    const WaitShare* next = std::ranges::lower_bound(lane.shares, first, {}, &WaitShare::wait);
    for (std::uint32_t i = first; i < last; ++i) {
      const Wait& wait = lane.waits[i];
      if (wait.is_idle) continue;
      if (!wait.is_cut)
        describe(lane, wait,
                 {{lane.id, i - first, wait.peer, wait.peer_stack, wait.since, wait.until, wait.until - wait.begin}});
      for (Ns before = 0; next != lane.shares.end() && next->wait == i; before += (next++)->cost) {
        DelayCost delay{*next, before};
        delay.part.wait -= first;
        describe(lane, wait, delay);
      }
    }
  }

  void describe(const Lane& lane, const Wait& wait, DelayCost delay) {
    const WaitShare& part = delay.part;
    const Call* call = wait.call == no_call ? nullptr : &lane.calls.shape(wait.call);
    if (wait.is_cut && wait.object && trace_.objects[wait.object].kind == ObjectKind::lock) delay.lock = wait.object;
    delay.is_folded = call != nullptr && call->folded;
    delay.kind = wait.kind;
    delay.limit = std::min(part.to, wait.until);
    const GroupKey key = key_of_share(part, delay.lock);
    Symptom& symptom = symptoms_[{word_of(lane.id.index, wait.stack.index), word_of(wait.object.index, key.stack.index),
                                  word_of(key.late_team.index, key.across_ranks ? 1 : 0)}];
    if (symptom.group == nullptr) symptom.group = &groups_[key];
    symptom.cost += part.cost;
    symptom.count += call == nullptr ? 1 : call->count;
    symptom.folded += delay.is_folded ? part.cost : 0;

    const std::size_t owner = partition_.owner_of(part.latecomer);
    if (!delay.lock && trace_.is_instrumented) {
      path_.clear();
      delay.reference = add_path(lane, part.from, wait.begin);
      delay.lines = static_cast<std::uint32_t>(path_.lines().size());
      for (const Ledger::Line& line : path_.lines()) line_mail_.send(owner, line);
    } else if (!delay.lock) {
      delay.reference = add_interval(lane, part.from, delay.is_folded ? part.to : wait.begin, &symptom.group->early);
    }
    delay_mail_.send(owner, delay);
  }

  LockSections& sections_of(const Lane& lane, ObjectId lock) {
    const auto [calls, is_new] = lock_calls_.try_emplace(lane.id);
    for (std::size_t i = 0; is_new && i < lane.rows.size(); ++i) {
      if (lane.calls.shape(i).action <= Action::release) calls->second[lane.calls.shape(i).object].push_back(i);
    }
    return holds_.try_emplace({lane.id, lock}, trace_.code, lane, calls->second[lock]).first->second;
  }

  /// Whether the latecomer was outside any parallel region, or a root between gathering and broadcasting.
  [[nodiscard]] bool is_serial(const Lane& lane, const DelayCost& delay) const {
    if (delay.kind != WaitKind::late_broadcast) return delay.kind == WaitKind::idle;
    for (std::size_t i = lane.call_after(delay.part.to - 1); i-- > 0 && lane.rows[i].end >= delay.part.from;) {
      const Call& call = lane.calls.shape(i);
      if (call.paradigm != Paradigm::mpi) continue;
      return call.action == Action::await && trace_.objects[call.object].wait == WaitKind::early_reduce &&
             delay.part.to - lane.rows[i].end >= scaled(delay.part.cost, least_root_share);
    }
    return false;
  }

  std::uint32_t side_of(const DelayCost& delay) {
    const GroupKey key = key_of_share(delay.part, delay.lock);
    const LocationId latecomer = delay.part.latecomer;
    const auto [entry, is_new] =
        side_numbers_.try_emplace({word_of(latecomer.index, key.stack.index),
                                   word_of(key.lock.index, key.waiting_team.index * 2 + (key.across_ranks ? 1 : 0))},
                                  sides_.size());
    if (is_new)
      sides_.push_back(
          {key, latecomer, &groups_[key], group_numbers_.try_emplace(key, group_numbers_.size()).first->second});
    return entry->second;
  }

  void note_interval(Side& side, const Interval& interval) {
    side.extent = {std::min(side.extent.first, interval.first), std::max(side.extent.second, interval.second)};
    const auto window = std::ranges::lower_bound(windows_, interval.first, {}, &Window::to);
    if (window == windows_.end() || window->from > interval.second) return;
    std::vector<Interval>& all = side.group->intervals;
    if (all.empty() || interval.first > all.back().second || interval.second < all.back().first)
      all.push_back(interval);
    all.back() = {std::min(all.back().first, interval.first), std::max(all.back().second, interval.second)};
  }

  /// Notes the latecomer's waits in the interval, and returns their time.
  Ns add_earlier_waits(const Lane& lane, Ns from, Ns to, Ns limit) {
    Run run{lane.id, 0, 0, std::max(from, lane.location.begin), std::min(to, lane.location.end)};
    Ns time = 0;
    for (run.first = run.last = lane.wait_after(run.from); run.last < lane.waits.size(); ++run.last) {
      const Wait& wait = lane.waits[run.last];
      if (wait.begin >= run.to || wait.until > limit) break;
      time += overlap(wait.begin, wait.until, run.from, run.to);
    }
    if (time > 0) earlier_.push_back(run);
    return time;
  }

  std::uint32_t sums_of(const Side& side, Item item) {
    const auto [entry, is_new] =
        item_numbers_.try_emplace(word_of(side.group_number, key_of(item.stack.index, item.activity)), items_.size());
    if (is_new) items_.push_back({side.group, item});
    return entry->second;
  }

  /// Where the times are exact there is no sampling noise to cancel, so each instance is clipped by itself.
  Ns clip(const Side& side, std::span<const Ledger::Line> early) {
    differences_.clear();
    for (const Ledger::Line& line : path_.lines()) differences_.push_back(line.time);
    for (const Ledger::Line& line : early) {
      if (const std::uint32_t place = path_.place_of(line.key); place > 0) differences_[place - 1] -= line.time;
      if (is_busy(line.item.activity)) items_[sums_of(side, line.item)].early += line.time;
    }
    Ns excess = 0;
    for (std::size_t i = 0; i < differences_.size(); ++i) {
      const Ledger::Line& line = path_.lines()[i];
      if (differences_[i] <= 0 && !is_busy(line.item.activity)) continue;
      const std::uint32_t sums = sums_of(side, line.item);
      items_[sums].late += is_busy(line.item.activity) ? line.time : 0;
      if (differences_[i] <= 0) continue;
      excesses_.emplace_back(sums, differences_[i]);
      excess += differences_[i];
    }
    return excess;
  }

  void list_intervals(const Lane& lane, const DelayCost& delay, Side& side) {
    const WaitShare& part = delay.part;
    intervals_.assign(delay.lock && delay.is_folded ? 0 : 1, {part.from, part.to});
    if (!delay.lock) return;
    LockSections& holds = sections_of(lane, delay.lock);
    if (!delay.is_folded) intervals_ = holds.within(part.from, part.to);
    if (!intervals_.empty()) return;
    holds.add_by_position(part.from, part.to, side.group->late);
    note_interval(side, {part.from, part.to});
  }

  void explain(const DelayCost& delay, std::span<const Ledger::Line> early) {
    const WaitShare& part = delay.part;
    const Lane& lane = partition_.lane(part.latecomer);
    const std::uint32_t side_number = side_of(delay);
    Side& side = sides_[side_number];
    list_intervals(lane, delay, side);
    path_.clear();
    earlier_.clear();
    Amounts late;
    for (const auto& [from, to] : intervals_) {
      note_interval(side, {from, to});
      if (!trace_.is_instrumented)
        ++late_intervals_[{side_number, static_cast<std::uint64_t>(from), static_cast<std::uint64_t>(to)}];
      const Amounts amounts = trace_.is_instrumented ? add_path(lane, from, to) : add_interval(lane, from, to, nullptr);
      late.active += amounts.active;
      late.busy += amounts.busy;
      if (amounts.waiting > 0) late.waiting += add_earlier_waits(lane, from, to, delay.limit);
    }
    const Ns difference = std::max<Ns>(late.active - delay.reference.active, 0);
    if (trace_.is_instrumented) {
      late.active = clip(side, early);
    } else if (side.key.late_team == side.key.waiting_team) {
      late.active = difference;
      late.waiting = std::max<Ns>(late.waiting - (delay.is_folded ? 0 : delay.reference.waiting), 0);
    }
    const double passes = ratio(late.waiting, late.active + late.waiting);
    const Ns kept = part.cost - scaled(part.cost, passes);
    const Ns direct = delay.is_folded ? std::min(kept, difference) : kept;
    side.group->direct += direct;
    if (is_serial(lane, delay) || ratio(delay.reference.busy, late.busy) < partition_.settings.no_share)
      side.group->alone += direct;
    chains_.add({part.waiter, part.wait, delay.before, part.cost, passes}, earlier_);
    pending_.push_back({side_number, static_cast<std::uint32_t>(excesses_.size()), late.active,
                        late.busy > 0 ? std::min(ratio(delay.reference.busy, late.busy), 1.0) : 1});
  }

  void close_slab(const std::vector<Ns>& kept) {
    std::size_t next = 0;
    for (std::size_t i = 0; i < kept.size(); ++i) {
      sides_[pending_[i].side].cost += kept[i];
      sides_[pending_[i].side].group->matched += scaled(kept[i], pending_[i].early_share);
      for (Spreader spreader(kept[i], pending_[i].excess); next < pending_[i].excesses_end; ++next)
        items_[excesses_[next].first].blamed += spreader.take(excesses_[next].second);
    }
    pending_.clear();
    excesses_.clear();
    for (const auto& [key, times] : late_intervals_) {
      const Side& side = sides_[key[0]];
      add_interval(partition_.lane(side.latecomer), static_cast<Ns>(key[1]), static_cast<Ns>(key[2]), &side.group->late,
                   times);
    }
    late_intervals_.clear();
  }

  void add_sums() {
    for (const auto& [key, symptom] : symptoms_) {
      Group& group = *symptom.group;
      group.waiters[LocationId(key[0] >> 32U)] += symptom.cost;
      group.symptoms[StackId(key[0])] += symptom.cost;
      if (const ObjectId object(key[1] >> 32U); object) group.objects[object] += symptom.cost;
      group.count += symptom.count;
      group.folded += symptom.folded;
    }
    for (const Side& side : sides_) {
      side.group->cost += side.group->latecomers[side.latecomer] = side.cost;
      for (const Ns end : {side.extent.first, side.extent.second}) side.group->intervals.emplace_back(end, end);
    }
    for (const ItemSums& sums : items_) {
      if (sums.late > 0) sums.group->late[sums.item] += sums.late;
      if (sums.early > 0) sums.group->early[sums.item] += sums.early;
      if (sums.blamed > 0) sums.group->blamed[sums.item] += sums.blamed;
    }
  }

  Partition& partition_;
  const Trace& trace_;
  const Teams& teams_;
  const std::vector<Window>& windows_;
  Chains chains_{partition_};
  std::vector<PrefixSums> prefix_sums_{partition_.lanes.size()};
  Mail<DelayCost> delay_mail_{partition_.exchange};
  Mail<Ledger::Line> line_mail_{partition_.exchange};

  std::map<GroupKey, Group> groups_;
  std::map<GroupKey, std::uint32_t> group_numbers_;
  FlatMap<Words<3>, Symptom> symptoms_;
  FlatMap<Words<2>, std::uint32_t> side_numbers_;
  std::vector<Side> sides_;
  FlatMap<std::uint64_t, std::uint32_t> item_numbers_;
  std::vector<ItemSums> items_;
  std::map<LocationId, std::map<ObjectId, std::vector<std::size_t>>> lock_calls_;
  std::map<std::pair<LocationId, ObjectId>, LockSections> holds_;

  // For one slab.
  std::vector<Ledger::Line> early_lines_;
  std::vector<Pending> pending_;
  std::vector<std::pair<std::uint32_t, Ns>> excesses_;
  FlatMap<Words<3>, Ns> late_intervals_;  ///< Many waiters share one.

  // For one delay cost.
  Ledger path_{trace_.is_instrumented ? keys_for(trace_.code) : 0};
  std::vector<Interval> intervals_;
  std::vector<Run> earlier_;
  std::vector<Ns> differences_;
};

}  // namespace

DelayCosts assign_delay_costs(Partition& partition, const Teams& teams, const std::vector<Ns>& slabs,
                              const std::vector<Window>& windows) {
  return CostAssigner(partition, teams, windows).run(slabs);
}

}  // namespace culprit::analysis
