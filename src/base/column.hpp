#pragma once

#include <algorithm>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>

#include "base/memory.hpp"

namespace culprit {

/// A vector of plain rows that can outgrow memory.
template <class Row>
class Column {
  static_assert(std::is_trivially_copyable_v<Row>);

 public:
  using value_type = Row;

  Column() = default;
  Column(Column&& other) noexcept { swap(other); }
  Column& operator=(Column&& other) noexcept {
    swap(other);
    return *this;
  }
  Column(const Column&) = delete;
  Column& operator=(const Column&) = delete;
  ~Column() { free_block(block_); }

  [[nodiscard]] Row* begin() { return static_cast<Row*>(block_.data); }
  [[nodiscard]] Row* end() { return end_; }
  [[nodiscard]] const Row* begin() const { return static_cast<const Row*>(block_.data); }
  [[nodiscard]] const Row* end() const { return end_; }
  [[nodiscard]] auto rbegin() const { return std::reverse_iterator(end()); }
  [[nodiscard]] auto rend() const { return std::reverse_iterator(begin()); }
  [[nodiscard]] std::size_t size() const { return end() - begin(); }
  [[nodiscard]] bool empty() const { return end() == begin(); }
  Row& operator[](std::size_t i) { return begin()[i]; }
  const Row& operator[](std::size_t i) const { return begin()[i]; }
  [[nodiscard]] Row& front() { return *begin(); }
  [[nodiscard]] const Row& front() const { return *begin(); }
  [[nodiscard]] Row& back() { return end_[-1]; }
  [[nodiscard]] const Row& back() const { return end_[-1]; }

  void push_back(Row row) {
    if (end_ == limit_) [[unlikely]]
      reserve(std::max<std::size_t>(size() * 2, 4));
    std::construct_at(end_++, row);
  }
  void pop_back() { --end_; }
  void clear() { end_ = begin(); }

  void reserve(std::size_t rows) {
    if (rows <= capacity()) return;
    const std::size_t count = size();
    grow_block(block_, rows * sizeof(Row), count * sizeof(Row));
    end_ = begin() + count;
    limit_ = begin() + block_.bytes / sizeof(Row);
  }
  void resize(std::size_t rows, const Row& filling = {}) {
    if (rows > capacity()) reserve(std::max(rows, size() * 2));
    if (rows > size()) std::uninitialized_fill(end_, begin() + rows, filling);
    end_ = begin() + rows;
  }
  void assign(std::size_t rows, const Row& filling) {
    clear();
    resize(rows, filling);
  }

  /// Gives back the memory of rows that will not be read again.
  void discard(std::size_t from, std::size_t to) { discard_range(block_, from * sizeof(Row), to * sizeof(Row)); }
  void truncate(std::size_t rows) {
    discard(rows, capacity());
    end_ = begin() + rows;
  }

 private:
  [[nodiscard]] std::size_t capacity() const { return limit_ - begin(); }
  void swap(Column& other) noexcept {
    std::swap(block_, other.block_);
    std::swap(end_, other.end_);
    std::swap(limit_, other.limit_);
  }

  Block block_;
  Row* end_ = nullptr;
  Row* limit_ = nullptr;
};

/// The first row for which `is_before` is false. The search starts at `hint`, which then moves there.
template <class Rows, class IsBefore>
std::size_t search_from(const Rows& rows, std::size_t& hint, IsBefore is_before) {
  std::size_t low = std::min(hint, rows.size());
  std::size_t high = low;
  for (std::size_t step = 1; high < rows.size() && is_before(rows[high]); step *= 2) {
    low = high + 1;
    high = std::min(high + step, rows.size());
  }
  for (std::size_t step = 1; low > 0 && !is_before(rows[low - 1]); step *= 2) {
    high = low - 1;
    low -= std::min(low, step);
  }
  return hint = std::partition_point(rows.begin() + low, rows.begin() + high, is_before) - rows.begin();
}

}  // namespace culprit
