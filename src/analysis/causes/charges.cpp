#include "analysis/causes/charges.hpp"

#include "analysis/causes/holds.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A piece, as its latecomer's partition sees it.
struct Charge {
  Piece piece;
  std::uint32_t number;  ///< Among the pieces of its waiter.
  GroupKey key;
  Amounts reference;  ///< Of the waiter's path.
  Ns limit;           ///< Only waits that ended before this can have caused it, so chains cannot loop.
  bool is_folded;
  bool is_teammate;
  WaitKind kind;
};

/// A piece's final cost, once all that passes back to its wait is known.
struct Settlement {
  LocationId latecomer;
  LocationId waiter;
  std::uint32_t number;
  Ns cost;
};

/// One number of one group, on its way to the first partition.
struct Entry {
  enum class Field : std::uint8_t { sums, late, early, latecomers, waiters, symptoms, objects, intervals, idle };
  GroupKey key;
  Field field;
  Item item;
  std::uint32_t index;
  std::array<Ns, 5> values;
};

class Charger {
 public:
  Charger(Partition& partition, const Teams& teams)
      : partition_(partition), teams_(teams), settlements_(partition.exchange) {
    for (const Lane& lane : partition.lanes) accounts_[lane.id].resize(lane.waits.size());
  }

  Charges run(const std::vector<Piece>& pieces) {
    std::vector<Charge> charges = describe(pieces);
    std::ranges::sort(charges, {}, [](const Charge& c) { return std::tie(c.piece.waiter, c.number); });
    for (const Charge& charge : charges) explain(charge);
    for (const auto& [interval, times] : late_intervals_) {
      const auto& [key, location, from, to] = interval;
      add_interval(partition_.lane(location), from, to, &groups_[key].late, times);
      groups_[key].intervals.emplace_back(from, to);
    }
    pass_back();
    return gather();
  }

 private:
  /// A wait, and the cost that later waits have passed back to it.
  struct Account {
    Ns passed = 0;
    std::uint32_t awaited = 0;  ///< Charges that may still pass some.
    std::vector<std::pair<const Piece*, std::uint32_t>> pieces;
  };
  /// How a charge's cost divides.
  struct Division {
    GroupKey key;
    LocationId latecomer;
    Ns excess;
    Ns waiting;
    std::vector<std::pair<std::size_t, Ns>> earlier;  ///< The latecomer's own waits, and how much of each counts.
  };

  std::vector<Charge> describe(const std::vector<Piece>& pieces) {
    Mail<Charge> mail(partition_.exchange);
    std::map<LocationId, std::uint32_t> numbers;
    for (const Piece& piece : pieces) {
      const Lane& lane = partition_.lane(piece.waiter);
      const Wait& wait = lane.waits[piece.wait];
      const bool is_lock = wait.object && partition_.trace.objects[wait.object].kind == ObjectKind::lock;
      const bool is_folded = wait.call != Wait::no_call && lane.timeline.calls[wait.call].folded;
      const GroupKey key{is_lock ? wait.object : ObjectId(), piece.stack, teams_.id_of[piece.latecomer],
                         teams_.id_of[piece.waiter], are_across_ranks(partition_.trace, piece.waiter, piece.latecomer)};
      Group& group = groups_[key];
      const Amounts reference =
          is_lock ? Amounts() : add_interval(lane, piece.from, is_folded ? piece.to : wait.begin, &group.early);
      group.waiters[piece.waiter] += piece.cost;
      group.symptoms[wait.stack] += piece.cost;
      if (wait.object) group.objects[wait.object] += piece.cost;
      group.count += wait.call == Wait::no_call ? 1 : lane.timeline.calls[wait.call].count;
      if (is_folded) group.folded += piece.cost;
      const std::uint32_t number = numbers[piece.waiter]++;
      accounts_[piece.waiter][piece.wait].pieces.emplace_back(&piece, number);
      mail.send(piece.latecomer, {piece, number, key, reference, std::min(piece.to + 1, wait.until), is_folded,
                                  key.late_team == key.waiting_team, wait.kind});
    }
    return mail.deliver();
  }

  Holds& holds_of(const Lane& lane, ObjectId lock) {
    const auto [calls, is_new] = lock_calls_.try_emplace(lane.id);
    for (std::size_t i = 0; is_new && i < lane.timeline.calls.size(); ++i) {
      if (lane.timeline.calls[i].action <= Action::release) calls->second[lane.timeline.calls[i].object].push_back(i);
    }
    return holds_.try_emplace({lane.id, lock}, partition_.trace.code, lane, calls->second[lock]).first->second;
  }

  /// Whether the latecomer was outside any parallel region, or a root between gathering and broadcasting.
  [[nodiscard]] bool is_serial(const Lane& lane, const Charge& charge) const {
    if (charge.kind != WaitKind::late_broadcast) return charge.kind == WaitKind::idle;
    for (std::size_t i = lane.call_after(charge.piece.to - 1);
         i-- > 0 && lane.timeline.calls[i].end >= charge.piece.from;) {
      const Call& call = lane.timeline.calls[i];
      if (call.paradigm != Paradigm::mpi) continue;
      return call.action == Action::await && partition_.trace.objects[call.object].wait == WaitKind::early_reduce &&
             (charge.piece.to - call.end) * 5 >= charge.piece.cost * 4;
    }
    return false;
  }

  void explain(const Charge& charge) {
    const Piece& piece = charge.piece;
    const Lane& lane = partition_.lane(piece.latecomer);
    Group& group = groups_[charge.key];
    std::vector<std::pair<Ns, Ns>> intervals{{piece.from, piece.to}};
    if (charge.key.lock) {
      Holds& holds = holds_of(lane, charge.key.lock);
      intervals = charge.is_folded ? decltype(intervals)() : holds.within(piece.from, piece.to);
      if (intervals.empty()) {
        holds.add_by_position(piece.from, piece.to, group.late);
        group.intervals.emplace_back(piece.from, piece.to);
      }
    }

    Division division{charge.key, lane.id, 0, 0};
    Ns busy = 0;
    for (const auto& [from, to] : intervals) {
      ++late_intervals_[{charge.key, lane.id, from, to}];
      const Amounts amounts = add_interval(lane, from, to, nullptr);
      division.excess += amounts.active;
      busy += amounts.busy;
      for (std::size_t i = lane.wait_after(from); i < lane.waits.size() && lane.waits[i].begin < to; ++i) {
        if (lane.waits[i].until >= charge.limit || lane.waits[i].call == Wait::no_call) continue;
        division.earlier.emplace_back(i, overlap(lane.waits[i].begin, lane.waits[i].until, from, to));
        division.waiting += division.earlier.back().second;
        ++accounts_[lane.id][i].awaited;
      }
    }
    const Ns difference = std::max<Ns>(division.excess - charge.reference.active, 0);
    if (charge.is_teammate) {
      division.excess = difference;
      division.waiting = std::max<Ns>(division.waiting - (charge.is_folded ? 0 : charge.reference.waiting), 0);
    }
    const Ns kept = piece.cost - portion(piece.cost, division.waiting, division.excess + division.waiting);
    const Ns direct = charge.is_folded ? std::min(kept, difference) : kept;
    group.direct += direct;
    if (is_serial(lane, charge) || ratio(charge.reference.busy, busy) < partition_.settings.no_share)
      group.alone += direct;
    divisions_[{piece.waiter, charge.number}] = std::move(division);
  }

  /// Sends a wait's whole cost on to its pieces.
  void settle(LocationId id, std::size_t index, std::vector<Settlement>& local) {
    const Wait& wait = partition_.lane(id).waits[index];
    const Account& account = accounts_[id][index];
    Ns own = wait.until - wait.begin;
    Ns left = own + account.passed;
    for (const auto& [piece, number] : account.pieces) {
      const Settlement settlement{piece->latecomer, id, number, portion(left, piece->cost, own)};
      left -= settlement.cost;
      own -= piece->cost;
      if (partition_.owns(piece->latecomer)) {
        local.push_back(settlement);
      } else {
        settlements_.send(piece->latecomer, settlement);
        has_sent_ = true;
      }
    }
    idle_ += left;
  }

  void divide(const Settlement& settlement, std::vector<Settlement>& local) {
    const Division& division = divisions_.at({settlement.waiter, settlement.number});
    Ns passed = portion(settlement.cost, division.waiting, division.excess + division.waiting);
    Group& group = groups_[division.key];
    group.cost += settlement.cost - passed;
    group.latecomers[division.latecomer] += settlement.cost - passed;
    Ns weight = 0;
    for (const auto& [index, time] : division.earlier) weight += time;
    for (const auto& [index, time] : division.earlier) {
      Account& account = accounts_[division.latecomer][index];
      const Ns share = portion(passed, time, weight);
      account.passed += share;
      passed -= share;
      weight -= time;
      if (--account.awaited == 0) settle(division.latecomer, index, local);
    }
  }

  /// Each partition goes on until it needs a cost from another.
  void pass_back() {
    std::vector<Settlement> ready;
    for (const auto& [id, accounts] : accounts_) {
      for (std::size_t i = 0; i < accounts.size(); ++i) {
        if (accounts[i].awaited == 0) settle(id, i, ready);
      }
    }
    while (true) {
      while (!ready.empty()) {
        const Settlement next = ready.back();
        ready.pop_back();
        divide(next, ready);
      }
      if (!any(partition_.exchange, std::exchange(has_sent_, false))) return;
      ready = settlements_.deliver();
    }
  }

  Charges gather() {
    using enum Entry::Field;
    Mail<Entry> mail(partition_.exchange);
    mail.send_to_first({{}, idle, {}, 0, {idle_}});
    for (const auto& [group_key, group] : groups_) {
      const GroupKey& key = group_key;
      const auto send_each = [&](Entry::Field field, const auto& sums) {
        for (const auto& [id, time] : sums) mail.send_to_first({key, field, {}, id.index, {time}});
      };
      mail.send_to_first({key, sums, {}, 0, {group.cost, group.direct, group.folded, group.count, group.alone}});
      for (const auto& [item, time] : group.late) mail.send_to_first({key, late, item, 0, {time}});
      for (const auto& [item, time] : group.early) mail.send_to_first({key, early, item, 0, {time}});
      send_each(latecomers, group.latecomers);
      send_each(waiters, group.waiters);
      send_each(symptoms, group.symptoms);
      send_each(objects, group.objects);
      for (const auto& [from, to] : unite(group.intervals)) mail.send_to_first({key, intervals, {}, 0, {from, to}});
    }

    Charges charges;
    for (const Entry& entry : mail.deliver()) {
      const auto& values = entry.values;
      const Ns value = values[0];
      if (entry.field == idle) {
        charges.idle += value;
        continue;
      }
      Group& group = charges.groups[entry.key];
      switch (entry.field) {
        case late: group.late[entry.item] += value; break;
        case early: group.early[entry.item] += value; break;
        case latecomers: group.latecomers[LocationId(entry.index)] += value; break;
        case waiters: group.waiters[LocationId(entry.index)] += value; break;
        case symptoms: group.symptoms[StackId(entry.index)] += value; break;
        case objects: group.objects[ObjectId(entry.index)] += value; break;
        case intervals: group.intervals.emplace_back(values[0], values[1]); break;
        default: group.merge({values[0], values[1], values[2], values[3], values[4]}); break;
      }
    }
    for (auto& [key, group] : charges.groups) group.intervals = unite(std::move(group.intervals));
    return charges;
  }

  Partition& partition_;
  const Teams& teams_;
  std::map<GroupKey, Group> groups_;
  std::map<LocationId, std::vector<Account>> accounts_;
  std::map<std::pair<LocationId, std::uint32_t>, Division> divisions_;
  std::map<std::tuple<GroupKey, LocationId, Ns, Ns>, Ns> late_intervals_;  ///< Many waiters share one.
  std::map<LocationId, std::map<ObjectId, std::vector<std::size_t>>> lock_calls_;
  std::map<std::pair<LocationId, ObjectId>, Holds> holds_;
  Mail<Settlement> settlements_;
  bool has_sent_ = false;
  Ns idle_ = 0;
};

}  // namespace

void Group::merge(const Group& other) {
  cost += other.cost;
  direct += other.direct;
  folded += other.folded;
  count += other.count;
  alone += other.alone;
  add_all(late, other.late);
  add_all(early, other.early);
  add_all(latecomers, other.latecomers);
  add_all(waiters, other.waiters);
  add_all(symptoms, other.symptoms);
  add_all(objects, other.objects);
  intervals.insert(intervals.end(), other.intervals.begin(), other.intervals.end());
}

std::vector<std::pair<Ns, Ns>> unite(std::vector<std::pair<Ns, Ns>> intervals) {
  std::ranges::sort(intervals);
  std::vector<std::pair<Ns, Ns>> united;
  for (const auto& [from, to] : intervals) {
    if (united.empty() || from > united.back().second) united.emplace_back(from, to);
    united.back().second = std::max(united.back().second, to);
  }
  return united;
}

Charges charge_waits(Partition& partition, const Teams& teams, const std::vector<Piece>& pieces) {
  return Charger(partition, teams).run(pieces);
}

}  // namespace culprit::analysis
