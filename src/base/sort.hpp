#pragma once

#include <algorithm>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

namespace culprit {

/// Each key, and the position of its item.
template <class Key>
using PlacedKeys = std::vector<std::pair<Key, std::size_t>>;

template <class Key, class Order>
void sort_keys(PlacedKeys<Key>& keys, Order order) {
  std::stable_sort(keys.begin(), keys.end(), [&](const auto& a, const auto& b) { return order(a.first, b.first); });
}

/// A stable sort by `key_of`. It sorts the keys and then moves each item once, so the compiler makes one sort for each
/// type of key. With std::ranges::stable_sort it makes one for each call, at a third of a second each.
template <class Items, class KeyOf, class Order = std::less<>>
void sort_by(Items& items, KeyOf key_of, Order order = {}) {
  std::size_t sorted = 1;
  while (sorted < items.size() && !order(std::invoke(key_of, items[sorted]), std::invoke(key_of, items[sorted - 1])))
    ++sorted;
  if (sorted >= items.size()) return;
  using Key = std::remove_cvref_t<decltype(std::invoke(key_of, items[0]))>;
  static_assert(std::is_default_constructible_v<Key>, "Sorting a std::tie would write to the items. Use std::tuple.");
  PlacedKeys<Key> keys;
  keys.reserve(items.size());
  for (std::size_t i = 0; i < items.size(); ++i) keys.emplace_back(std::invoke(key_of, items[i]), i);
  sort_keys(keys, order);
  for (std::size_t first = 0; first < keys.size(); ++first) {
    if (keys[first].second == first) continue;
    auto displaced = std::move(items[first]);
    std::size_t hole = first;
    for (; keys[hole].second != first; hole = std::exchange(keys[hole].second, hole))
      items[hole] = std::move(items[keys[hole].second]);
    items[hole] = std::move(displaced);
    keys[hole].second = hole;
  }
}

/// The same, with the largest key first.
template <class Items, class KeyOf>
void rank_by(Items& items, KeyOf key_of) {
  sort_by(items, key_of, std::greater());
}

}  // namespace culprit
