#include "analysis/causes/groups.hpp"

#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// One number of one group, on its way to the first partition.
struct Entry {
  enum class Field : std::uint8_t { sums, late, early, blamed, latecomers, waiters, symptoms, objects, intervals };
  GroupKey key;
  Field field;
  Item item;
  std::uint32_t index;
  std::array<Ns, 6> values;
};

}  // namespace

void Group::merge(const Group& other) {
  cost += other.cost;
  direct += other.direct;
  folded += other.folded;
  count += other.count;
  alone += other.alone;
  matched += other.matched;
  add_all(late, other.late);
  add_all(early, other.early);
  add_all(blamed, other.blamed);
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

std::map<GroupKey, Group> gather_groups(Exchange& exchange, const std::map<GroupKey, Group>& groups) {
  using enum Entry::Field;
  Mail<Entry> mail(exchange);
  for (const auto& [group_key, group] : groups) {
    const GroupKey& key = group_key;
    const auto send_each = [&](Entry::Field field, const auto& sums) {
      for (const auto& [id, time] : sums) mail.send_to_first({key, field, {}, id.index, {time}});
    };
    mail.send_to_first(
        {key, sums, {}, 0, {group.cost, group.direct, group.folded, group.count, group.alone, group.matched}});
    for (const auto& [item, time] : group.late) mail.send_to_first({key, late, item, 0, {time}});
    for (const auto& [item, time] : group.early) mail.send_to_first({key, early, item, 0, {time}});
    for (const auto& [item, time] : group.blamed) mail.send_to_first({key, blamed, item, 0, {time}});
    send_each(latecomers, group.latecomers);
    send_each(waiters, group.waiters);
    send_each(symptoms, group.symptoms);
    send_each(objects, group.objects);
    for (const auto& [from, to] : unite(group.intervals)) mail.send_to_first({key, intervals, {}, 0, {from, to}});
  }

  std::map<GroupKey, Group> all;
  for (const Entry& entry : mail.deliver()) {
    const auto& values = entry.values;
    const Ns value = values[0];
    Group& group = all[entry.key];
    switch (entry.field) {
      case late: group.late[entry.item] += value; break;
      case early: group.early[entry.item] += value; break;
      case blamed: group.blamed[entry.item] += value; break;
      case latecomers: group.latecomers[LocationId(entry.index)] += value; break;
      case waiters: group.waiters[LocationId(entry.index)] += value; break;
      case symptoms: group.symptoms[StackId(entry.index)] += value; break;
      case objects: group.objects[ObjectId(entry.index)] += value; break;
      case intervals: group.intervals.emplace_back(values[0], values[1]); break;
      default: group.merge({values[0], values[1], values[2], values[3], values[4], values[5]}); break;
    }
  }
  for (auto& [key, group] : all) group.intervals = unite(std::move(group.intervals));
  return all;
}

}  // namespace culprit::analysis
