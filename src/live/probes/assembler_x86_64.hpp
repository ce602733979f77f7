#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

#include "live/probes/unsafe.hpp"

namespace culprit::live {

/// The few instructions that Culprit writes into a program. None changes the flags.
class Assembler {
 public:
  explicit Assembler(std::uint64_t origin) : origin_(origin) {}

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::uint64_t here() const { return origin_ + text_.size(); }

  void bytes(std::initializer_list<unsigned> values) {
    for (const unsigned value : values) text_.push_back(static_cast<char>(value));
  }
  void copy(std::string_view code) { text_ += code; }
  template <class Value>
  void number(Value value) {
    text_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  /// From the end of the instruction, which has `trailing` bytes after this.
  void distance(std::uint64_t target, std::size_t trailing = 0) {
    const auto span = static_cast<std::int64_t>(target - (here() + 4 + trailing));
    if (span != static_cast<std::int32_t>(span)) throw Unsafe("there is no free memory near enough to it");
    number(static_cast<std::int32_t>(span));
  }

  void load(unsigned target, std::uint64_t value) {
    bytes({0x48 + target / 8, 0xB8 + target % 8});
    number(value);
  }
  void jump(std::uint64_t target) {
    bytes({0xE9});
    distance(target);
  }
  void jump_if(unsigned condition, std::uint64_t target) {
    bytes({0x0F, 0x80 + condition});
    distance(target);
  }
  void jump_far(std::uint64_t target) {
    bytes({0xFF, 0x25, 0, 0, 0, 0});
    number(target);
  }
  void push(std::uint64_t value) {
    bytes({0x68});
    number(static_cast<std::uint32_t>(value));
    bytes({0xC7, 0x44, 0x24, 0x04});  // The upper half, at [rsp+4].
    number(static_cast<std::uint32_t>(value >> 32U));
  }
  /// Calls one of the hooks, past the red zone, with `argument` in esi.
  void hook(std::uint64_t routine, std::uint32_t argument) {
    bytes({0x48, 0x8D, 0x64, 0x24, 0x80, 0x56, 0xBE});  // lea rsp, [rsp-128]; push rsi; mov esi,
    number(argument);
    bytes({0xE8});
    distance(routine);
    bytes({0x5E, 0x48, 0x8D, 0xA4, 0x24, 0x80, 0, 0, 0});  // pop rsi; lea rsp, [rsp+128]
  }

 private:
  std::uint64_t origin_;
  std::string text_;
};

}  // namespace culprit::live
