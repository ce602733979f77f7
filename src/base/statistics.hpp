#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/sort.hpp"

namespace culprit {

/// The key with the largest value, the first of equals, or a default key if there is none.
template <class Map>
typename Map::key_type heaviest(const Map& weights) {
  const auto best = std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; });
  return best == weights.end() ? typename Map::key_type{} : best->first;
}

/// The entries, largest value first. Equals keep the map's order.
template <class Map>
auto ranked(const Map& weights) {
  std::vector<std::pair<typename Map::key_type, typename Map::mapped_type>> rows(weights.begin(), weights.end());
  rank_by(rows, &decltype(rows)::value_type::second);
  return rows;
}

template <class Map>
typename Map::mapped_type total(const Map& weights) {
  typename Map::mapped_type sum{};
  for (const auto& entry : weights) sum += entry.second;
  return sum;
}

template <class Map>
void add_all(Map& sums, const Map& more) {
  for (const auto& [key, value] : more) sums[key] += value;
}

/// The lower of the middle values, or a default value if there are none.
template <class Value>
Value median(std::vector<Value> values) {
  if (values.empty()) return {};
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

/// The value for `key`, or a default value.
template <class Map>
typename Map::mapped_type value_at(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? typename Map::mapped_type{} : found->second;
}

/// The least value that at least this share of them do not exceed. There must be one.
template <class Value>
Value quantile(std::vector<Value> values, double share) {
  const auto rank = static_cast<std::ptrdiff_t>(std::ceil(share * static_cast<double>(values.size())));
  const auto at = values.begin() + std::clamp<std::ptrdiff_t>(rank - 1, 0, std::ssize(values) - 1);
  std::ranges::nth_element(values, at);
  return *at;
}

}  // namespace culprit
