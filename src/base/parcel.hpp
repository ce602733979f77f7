#pragma once

// Tables of any shape, as bytes that another partition of the same program reads back.

#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/exchange.hpp"

namespace culprit {

class Packer {
 public:
  template <class... Values>
  void put(const Values&... values) {
    (put_one(values), ...);
  }
  std::string take() { return std::exchange(bytes_, {}); }
  /// Every partition calls it, and gets what each has packed.
  std::vector<std::string> share(Exchange& exchange) {
    return exchange.trade(std::vector<std::string>(exchange.size(), take()));
  }

 private:
  template <class Value>
  void put_one(const Value& value) {
    if constexpr (std::is_trivially_copyable_v<Value>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else {
      put_one(value.size());
      for (const auto& element : value) put_one(element);
    }
  }

  std::string bytes_;
};

class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : bytes_(bytes) {}

  template <class... Values>
  void get(Values&... values) {
    (get_one(values), ...);
  }
  [[nodiscard]] bool empty() const { return bytes_.empty(); }

 private:
  template <class Value>
  void get_one(Value& value) {
    if constexpr (std::is_trivially_copyable_v<Value>) {
      std::memcpy(static_cast<void*>(&value), bytes_.data(), sizeof value);
      bytes_.remove_prefix(sizeof value);
    } else {
      std::size_t size = 0;
      get_one(size);
      value.resize(size);
      for (auto& element : value) get_one(element);
    }
  }

  std::string_view bytes_;
};

}  // namespace culprit
