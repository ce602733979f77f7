#include "live/variable.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <limits>

#include "base/text.hpp"
#include "symbols/demangle.hpp"

namespace culprit::live {
namespace {

using TypeKind = symbols::Type::Kind;

std::optional<symbols::Type> type_named(const std::string& name) {
  using enum TypeKind;
  static const std::map<std::string_view, std::pair<TypeKind, std::uint64_t>> known{
      {"int8", {integer, 1}},
      {"int16", {integer, 2}},
      {"int32", {integer, 4}},
      {"int64", {integer, 8}},
      {"uint8", {unsigned_integer, 1}},
      {"uint16", {unsigned_integer, 2}},
      {"uint32", {unsigned_integer, 4}},
      {"uint64", {unsigned_integer, 8}},
      {"char", {integer, 1}},
      {"short", {integer, 2}},
      {"int", {integer, 4}},
      {"long", {integer, 8}},
      {"unsigned", {unsigned_integer, 4}},
      {"size", {unsigned_integer, 8}},
      {"bool", {boolean, 1}},
      {"float", {real, 4}},
      {"double", {real, 8}},
      {"function", {function_pointer, 8}}};
  const auto found = known.find(name.ends_with("_t") ? name.substr(0, name.size() - 2) : name);
  if (found == known.end()) return std::nullopt;
  return symbols::Type{found->second.first, found->second.second, name};
}

/// "name:int" or "(int)name", as the name and the type.
std::pair<std::string, std::string> split_type(std::string_view text) {
  if (const std::size_t close = text.find(')'); text.starts_with('(') && close != std::string_view::npos)
    return {std::string(trim(text.substr(close + 1))), std::string(trim(text.substr(1, close - 1)))};
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || colon == 0 || text[colon - 1] == ':') return {std::string(text), ""};
  return {std::string(trim(text.substr(0, colon))), std::string(trim(text.substr(colon + 1)))};
}

}  // namespace

Variable::Variable(const std::string& text, const Image& image, const Process* process)
    : image_(&image), process_(process) {
  const auto [whole, given] = split_type(text);
  text_ = whole;
  const std::size_t cut = std::min(whole.find_first_of(".[-"), whole.size());
  for (const Knob& knob : knobs_of(image, process)) {
    if (symbols::is_called(whole, knob.name)) knob_ = knob;
  }
  if (knob_ && image.variables(whole).size() != 1) {
    std::tie(base_, access_.type) = std::tie(knob_->address, knob_->type);
  } else {
    find(whole.substr(0, cut), whole.substr(cut));
  }
  if (knob_ && process != nullptr && knob_->address != base_) knob_.reset();
  if (knob_ && !is_typed_) std::tie(access_.type, is_typed_) = std::pair(knob_->type, true);
  if (given.empty()) return;
  const std::optional<symbols::Type> type = type_named(given);
  if (!type)
    throw Error(fmt::format(
        "'{}' is no type. Use int8 to int64, uint8 to uint64, int, long, bool, float, double or function.", given));
  if (type->size != access_.type.size ||
      (is_typed_ && (type->kind == TypeKind::real) != (access_.type.kind == TypeKind::real)))
    throw Error(fmt::format("{} is no {}: it {}. Give the type that it has.", text_, given,
                            is_typed_ ? "is " + access_.type.name : fmt::format("has {} bytes", access_.type.size)));
  if (!std::exchange(is_typed_, true)) access_.type = *type;
}

void Variable::find(const std::string& name, const std::string& path) {
  const std::vector<Definition> all = name.empty() ? std::vector<Definition>() : image_->variables(name);
  if (all.empty()) image_->miss("variable", name);
  std::vector<Definition> own;
  std::ranges::copy_if(all, std::back_inserter(own),
                       [&](const Definition& one) { return one.in.module == all.front().in.module; });
  if (std::ranges::count(own, name, &Definition::symbol) == 1)
    std::erase_if(own, [&](const Definition& one) { return one.symbol != name; });
  if (own.size() > 1)
    throw Error(
        fmt::format("{} variables are called {}. Give its namespace too, or name its file with the action "
                    "\"gdb set var 'FILE'::{} = VALUE\".",
                    own.size(), name, name));
  const Definition& chosen = own.front();
  base_ = chosen.address();
  // An executable may hold a copy of a library's variable, whose type only the library knows.
  for (const Definition& one : all) {
    try {
      const bool is_same = one.symbol == chosen.symbol && one.extent.size == chosen.extent.size;
      const auto access = is_same ? one.in.module->source().access(one.extent.address, path) : std::nullopt;
      if (!access) continue;
      access_ = *access;
      is_writable_ = access_.offsets.size() > 1 || chosen.in.module->binary().is_writable(chosen.extent.address);
      return;
    } catch (const Error& cause) {
      throw Error(
          fmt::format("cannot use {}: {}. Name one number in it, as in 'name.member[2]'.", text_, cause.what()));
    }
  }
  if (!path.empty() || !std::has_single_bit(chosen.extent.size) || chosen.extent.size > 8)
    throw Error(
        fmt::format("cannot use {}: {} has {} bytes and no debug information to find a part by. Rebuild with -g.",
                    text_, name, chosen.extent.size));
  access_.type = {TypeKind::integer, chosen.extent.size, "integer"};
  is_writable_ = chosen.in.module->binary().is_writable(chosen.extent.address);
  is_typed_ = false;
}

std::uint64_t Variable::address() const {
  std::uint64_t place = base_ + access_.offsets.front();
  for (std::size_t i = 1; i < access_.offsets.size() && place != 0; ++i) {
    place = process_->get<std::uint64_t>(place);
    if (place != 0) place += access_.offsets[i];
  }
  return place;
}

std::optional<std::uint64_t> Variable::bits() const {
  const std::string bytes = process_ != nullptr ? process_->read(address(), type().size) : "";
  std::uint64_t bits = 0;
  if (bytes.copy(reinterpret_cast<char*>(&bits), sizeof bits) < type().size) return std::nullopt;
  return bits;
}

std::string Variable::to_text(std::uint64_t bits) const {
  for (const auto& [name, value] : type().enumerators) {
    if (type().to_signed(value) == type().to_signed(bits)) return name;
  }
  const auto function = type().size == 8 && (type().kind == TypeKind::function_pointer || !is_typed_)
                            ? image_->function_at(bits)
                            : std::nullopt;
  if (function) return symbols::demangle(function->symbol);
  switch (type().kind) {
    case TypeKind::real:
      return type().size == 4 ? fmt::format("{}", static_cast<float>(type().to_number(bits)))
                              : fmt::format("{}", type().to_number(bits));
    case TypeKind::integer: return std::to_string(type().to_signed(bits));
    case TypeKind::pointer:
    case TypeKind::function_pointer: return fmt::format("{:#x}", bits);
    default: return std::to_string(bits);
  }
}

void Variable::misfit(const std::string& value, const std::string& remedy) const {
  throw Error(fmt::format("{} does not fit {}, whose type is {}. {}", value, text_, type().name, remedy));
}

std::uint64_t Variable::encode_function(const std::string& name) const {
  if (std::isalpha(static_cast<unsigned char>(name[0])) == 0 && name[0] != '_')
    misfit(name, "Give the name of a function.");
  std::vector<Definition> all = image_->functions(name);
  std::erase_if(all, [](const Definition& one) { return one.is_clone(); });
  if (all.empty()) image_->miss("function", name);
  std::string signature;
  std::erase_if(all, [&](const Definition& one) {
    signature = one.in.module->source().signature_at(one.extent.address);
    return !signature.empty() && !type().signature.empty() && signature != type().signature;
  });
  if (all.empty())
    misfit(name, fmt::format("It is called as {}; give a function that is called as {}.", signature, type().signature));
  if (all.size() > 1 && all[0].in.module == all[1].in.module)
    throw Error(fmt::format("{} functions are called {}. Give its whole name, or its symbol.", all.size(), name));
  return all.front().address();
}

std::uint64_t Variable::encode_number(const std::string& value) const {
  const bool is_loose = value.starts_with('~');
  const std::string text = value == "true" ? "1" : value == "false" ? "0" : value.substr(is_loose ? 1 : 0);
  char* end = nullptr;
  long double number = std::strtold(text.c_str(), &end);  // It holds any 64-bit integer exactly.
  for (const auto& [name, own] : type().enumerators) {
    if (symbols::is_called(text, name)) std::tie(number, end) = std::pair(own, nullptr);
  }
  if ((end != nullptr && (*end != '\0' || text.empty())) || !std::isfinite(number))
    misfit(text, type().enumerators.empty()
                     ? "Give a number."
                     : fmt::format("Give one of its values, such as {}.", type().enumerators.front().first));
  if (is_loose && type().kind != TypeKind::real) number = std::round(number);
  if (knob_ && is_loose) number = std::clamp<long double>(number, knob_->low, std::max(knob_->low, knob_->high));
  if (knob_ && (static_cast<double>(number) < knob_->low || static_cast<double>(number) > knob_->high))
    throw Error(fmt::format("{} is outside the range that the program declares for {}. Give {} to {}.", text, text_,
                            knob_->low, knob_->high));
  if (type().kind == TypeKind::real) {
    const long double most = type().size == 4 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
    if (std::abs(number) > most) misfit(text, "Give a smaller number.");
    return type().size == 4 ? std::bit_cast<std::uint32_t>(static_cast<float>(number))
                            : std::bit_cast<std::uint64_t>(static_cast<double>(number));
  }
  const bool is_signed = type().kind == TypeKind::integer;
  const long double past =
      type().kind == TypeKind::boolean ? 2 : std::ldexp(1.0L, static_cast<int>(8 * type().size) - (is_signed ? 1 : 0));
  if (number != std::floor(number) || number >= past || number < (is_signed ? -past : 0))
    misfit(text, fmt::format("Give a whole number from {:.0f} to {:.0f}.", is_signed ? -past : 0, past - 1));
  const std::uint64_t bits =
      is_signed ? static_cast<std::uint64_t>(static_cast<std::int64_t>(number)) : static_cast<std::uint64_t>(number);
  return bits & ~std::uint64_t{0} >> (64 - 8 * type().size);
}

Store Variable::prepare(const std::string& value) const {
  if (!is_writable_)
    throw Error(
        fmt::format("{} is a constant, which the compiler may have built into the code. Make it a variable.", text_));
  // What points to a function now is a function pointer.
  const bool is_pointer = type().kind == TypeKind::function_pointer ||
                          (!is_typed_ && type().size == 8 && !image_->functions(value).empty() &&
                           (process_ == nullptr || image_->function_at(bits().value_or(0))));
  if (!is_typed_ && !is_pointer)
    throw Error(fmt::format(
        "{0} has {1} bytes, but no debug information gives its type. Write it with one, as in '{0}:{2}'.", text_,
        type().size, type().size == 8 ? "long' or '" + text_ + ":double" : fmt::format("int{}", type().size * 8)));
  if (type().kind == TypeKind::pointer) misfit(value, "Set what it points to, or use the action 'gdb set var'.");
  if (process_ != nullptr && !bits())
    throw Error(fmt::format("cannot set {}: a pointer on the way is null. Try again later.", text_));
  return {process_ != nullptr ? address() : 0, type().size, is_pointer ? encode_function(value) : encode_number(value)};
}

}  // namespace culprit::live
