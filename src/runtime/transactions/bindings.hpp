#pragma once

// The functions of a library that a program may have several copies of, or may have loaded with RTLD_LOCAL.

#include <array>
#include <atomic>
#include <cerrno>

#include "runtime/libraries.hpp"

namespace culprit::runtime::transactions {

template <std::size_t count>
class Bindings {
 public:
  using Table = std::array<void*, count>;

  explicit constexpr Bindings(const std::array<const char*, count>& names) : names_(names) {}

  /// Those that the code at `caller` would have been bound to without us. Any but the first may be null.
  const Table& of(std::uint64_t caller) {
    const std::uint64_t key = (caller >> 12U) * 256 + unloadings.load(std::memory_order_relaxed) % 256;
    std::atomic<std::uint64_t>& entry = callers_[(caller >> 12U) * 0x9E3779B97F4A7C15 >> 56U];
    const std::uint64_t known = entry.load(std::memory_order_acquire);
    return known >> 8U == key ? tables_[known % 256] : find(caller, key, entry);
  }

 private:
  /// No lock, since a constructor may call with the loader's held. Threads that race fill a table each.
  [[gnu::noinline]] const Table& find(std::uint64_t caller, std::uint64_t key, std::atomic<std::uint64_t>& entry) {
    const int saved = errno;
    void* scope = scope_defining(names_[0], caller);
    if (scope == nullptr) fail_for_lack_of(names_[0]);
    void* first = find_in(scope, names_[0]);
    std::size_t index = 0;
    while (index < tables_.size() && firsts_[index].load(std::memory_order_acquire) != first) ++index;
    if (index == tables_.size()) {
      index = used_++ % tables_.size();
      for (std::size_t i = 0; i < count; ++i) tables_[index][i] = find_in(scope, names_[i]);
      firsts_[index].store(first, std::memory_order_release);
    }
    entry.store(key << 8U | index, std::memory_order_release);
    errno = saved;
    return tables_[index];
  }

  std::array<const char*, count> names_;
  std::array<Table, 64> tables_{};
  std::array<std::atomic<void*>, 64> firsts_{};
  std::array<std::atomic<std::uint64_t>, 256> callers_{};
  std::atomic<std::size_t> used_{0};
};

}  // namespace culprit::runtime::transactions
