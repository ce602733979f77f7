#include "base/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <ctime>
#include <initializer_list>
#include <optional>

#include "base/error.hpp"

namespace culprit {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

std::optional<double> parse_quantity(std::string text, std::initializer_list<Unit> units, double most) {
  std::erase(text, ' ');
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  double number = 0;
  const auto [rest, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (problem != std::errc() || !(number >= 0)) return std::nullopt;
  for (const Unit& unit : units) {
    if (unit.name == rest && number * unit.factor <= most) return number * unit.factor;
  }
  return std::nullopt;
}

}  // namespace

Ns monotonic_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * second + now.tv_nsec;
}

Ns parse_duration(std::string_view text, std::string_view option) {
  const auto time = parse_quantity(
      std::string(text), {{"", 1e9}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 6e10}, {"min", 6e10}, {"h", 3.6e12}},
      3.2e16);
  if (!time)
    throw Error(fmt::format("{} '{}' is not a time of up to a year. Write it as 250ms, 5s or 2m.", option, text));
  return std::llround(*time);
}

std::uint64_t parse_size(std::string_view text, std::string_view option) {
  std::string bare(text);
  if (bare.ends_with('B') || bare.ends_with('b')) bare.pop_back();
  if (bare.ends_with('i')) bare.pop_back();
  const auto size = parse_quantity(bare, {{"", 1}, {"k", 0x1p10}, {"m", 0x1p20}, {"g", 0x1p30}, {"t", 0x1p40}}, 0x1p60);
  if (!size) throw Error(fmt::format("{} '{}' is not a size. Write it as 512K, 100M or 10G.", option, text));
  return static_cast<std::uint64_t>(*size);
}

double parse_share(std::string_view text, std::string_view option) {
  const auto share = parse_quantity(std::string(text), {{"", 1}, {"%", 0.01}}, 1);
  if (!share) throw Error(fmt::format("{} '{}' is not a share from 0 to 1. Write it as 10% or 0.1.", option, text));
  return *share;
}

std::string format_seconds(double seconds) {
  if (seconds >= 99.95) return fmt::format("{:.0f} s", seconds);
  if (seconds >= 9.995) return fmt::format("{:.1f} s", seconds);
  if (seconds >= 0.0995 || seconds == 0) return fmt::format("{:.2f} s", seconds);
  const auto two_digits = [](double value, const char* unit) {
    return fmt::format("{:.{}f} {}", value, value < 9.95 ? 1 : 0, unit);
  };
  if (seconds >= 0.9995e-3) return two_digits(seconds * 1e3, "ms");
  if (seconds >= 0.9995e-6) return two_digits(seconds * 1e6, "us");
  return fmt::format("{:.0f} ns", seconds * 1e9);
}

std::string format_share(double share) {
  return share > 0 && share < 0.0095 ? fmt::format("{:.1f}%", share * 100) : fmt::format("{:.0f}%", share * 100);
}

std::string format_size(std::uint64_t bytes) {
  auto value = static_cast<double>(bytes);
  for (const char* unit : {"B", "KB", "MB", "GB"}) {
    if (value < 1024) return fmt::format("{:.{}f} {}", value, value < 10 && bytes >= 1024 ? 1 : 0, unit);
    value /= 1024;
  }
  return fmt::format("{:.1f} TB", value);
}

std::string format_count(std::int64_t count) {
  std::string digits = std::to_string(count);
  for (auto at = std::ssize(digits) - 3; at > (count < 0 ? 1 : 0); at -= 3) digits.insert(at, ",");
  return digits;
}

}  // namespace culprit
