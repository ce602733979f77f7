#include "studies/devices.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/sort.hpp"

namespace culprit::studies {

std::vector<diagnosis::DeviceChange> compare_devices(const diagnosis::Diagnosis& before,
                                                     const diagnosis::Diagnosis& after, double least_share) {
  using diagnosis::DeviceChange;
  if (before.devices.empty() || after.devices.empty()) return {};
  std::map<std::pair<bool, std::string>, DeviceChange> all;
  for (const auto& [side, seconds] : {std::pair(&before, &DeviceChange::before_s), {&after, &DeviceChange::after_s}}) {
    const double parts = static_cast<double>(side->devices.size()) *
                         (side->steps && before.steps && after.steps ? side->steps->count : 1);
    for (const diagnosis::Device& device : side->devices) {
      for (const bool is_gap : {false, true}) {
        for (const diagnosis::NamedTime& one : is_gap ? device.idle : device.work)
          all.try_emplace({is_gap, one.name}, DeviceChange{is_gap, one.name}).first->second.*seconds +=
              one.seconds / parts;
      }
    }
  }
  all.erase({true, "warm-up"});
  double whole = 0;
  for (const auto& [key, one] : all) whole += std::min(one.before_s, one.after_s);
  const auto size_of = [](const DeviceChange& one) { return std::abs(one.after_s - one.before_s); };
  std::vector<DeviceChange> changes;
  for (const auto& [key, one] : all) {
    if (size_of(one) > least_share * whole) changes.push_back(one);
  }
  rank_by(changes, size_of);
  return changes;
}

}  // namespace culprit::studies
