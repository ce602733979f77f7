#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <vector>

namespace culprit {

/// An index that cannot be mixed up with another table's. The default value means "none".
template <class Tag>
struct Id {
  static constexpr std::uint32_t none = std::numeric_limits<std::uint32_t>::max();
  std::uint32_t index = none;

  constexpr Id() = default;
  constexpr explicit Id(std::size_t position) : index(static_cast<std::uint32_t>(position)) {}
  constexpr explicit operator bool() const { return index != none; }
  constexpr auto operator<=>(const Id&) const = default;
};

/// A vector indexed by one kind of id.
template <class Key, class T>
class Table {
 public:
  Table() = default;
  explicit Table(std::size_t size) : rows_(size) {}

  Key add(T row) {
    rows_.push_back(std::move(row));
    return Key(rows_.size() - 1);
  }
  T& operator[](Key id) { return rows_[id.index]; }
  const T& operator[](Key id) const { return rows_[id.index]; }
  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  [[nodiscard]] std::vector<Key> ids() const {
    std::vector<Key> all;
    all.reserve(rows_.size());
    for (std::size_t i = 0; i < rows_.size(); ++i) all.emplace_back(i);
    return all;
  }
  auto begin() { return rows_.begin(); }
  auto end() { return rows_.end(); }
  [[nodiscard]] auto begin() const { return rows_.begin(); }
  [[nodiscard]] auto end() const { return rows_.end(); }

 private:
  std::vector<T> rows_;
};

}  // namespace culprit

template <class Tag>
struct std::hash<culprit::Id<Tag>> {
  std::size_t operator()(culprit::Id<Tag> id) const noexcept { return id.index; }
};
