#pragma once

#include "live/knobs.hpp"

namespace culprit::live {

/// A global or a part of one, as in "limits.sizes[2]". Where there is only a symbol, "name:TYPE" gives its type.
class Variable {
 public:
  /// Throws Unknown for a name that is not there, and an Error for anything else. Without a process it can only check.
  Variable(const std::string& text, const Image& image, const Process* process);

  [[nodiscard]] const symbols::Type& type() const { return access_.type; }
  /// False if the type is a guess from the symbol's size.
  [[nodiscard]] bool is_typed() const { return is_typed_; }
  [[nodiscard]] const std::optional<Knob>& knob() const { return knob_; }

  /// Nothing if a pointer on the way leads nowhere.
  [[nodiscard]] std::optional<std::uint64_t> bits() const;
  /// A number, or the name of a function or an enumerator.
  [[nodiscard]] std::string to_text(std::uint64_t bits) const;

  /// `value` is a number or a name. With "~" before it, a number may be rounded, and is kept within a knob's range.
  /// Throws an Error if it does not fit, or the variable cannot be set.
  [[nodiscard]] Store prepare(const std::string& value) const;

 private:
  void find(const std::string& name, const std::string& path);
  [[nodiscard]] std::uint64_t address() const;
  [[nodiscard]] std::uint64_t encode_function(const std::string& name) const;
  [[nodiscard]] std::uint64_t encode_number(const std::string& value) const;
  [[noreturn]] void misfit(const std::string& value, const std::string& remedy) const;

  std::string text_;
  const Image* image_;
  const Process* process_;
  std::uint64_t base_ = 0;
  symbols::Access access_;
  bool is_typed_ = true;
  bool is_writable_ = true;
  std::optional<Knob> knob_;
};

}  // namespace culprit::live
