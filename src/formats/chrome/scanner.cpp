#include "formats/chrome/scanner.hpp"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "base/error.hpp"

namespace culprit::formats::chrome {
namespace {

constexpr std::size_t longest_field = 1U << 20U;
/// Far more than any tracer's arguments need. What is deeper is no trace, and must not pass for an empty one.
constexpr std::size_t deepest = 10'000;

constexpr auto is_structural = [] {
  std::array<bool, 256> table{};
  for (const char c : std::string_view("\"\\{}[],")) table[c] = true;
  return table;
}();

/// Finds where a value ends. It only counts brackets.
class Extent {
 public:
  /// Goes on from `at`, and returns whether the value now ends there.
  bool ends_in(std::string_view data, std::size_t& at) {
    for (; at < data.size(); ++at) {
      const char c = data[at];
      if (std::exchange(is_escaped_, false) || !is_structural[static_cast<unsigned char>(c)]) continue;
      if (in_string_ && c != '"') {
        is_escaped_ = c == '\\';
        continue;
      }
      if (c == '"') {
        in_string_ = !in_string_;
      } else if (c == '{' || c == '[') {
        if (++depth_ > deepest) refuse_depth();
      } else if (c != '\\' && depth_ == 0) {
        return true;
      } else if (c == '}' || c == ']') {
        --depth_;
      }
      if (depth_ > 0 || in_string_) continue;
      ++at;
      return true;
    }
    return false;
  }

 private:
  [[noreturn]] static void refuse_depth() {
    throw Error(fmt::format("it is nested more than {} deep, which is the limit. Check that it is a trace.", deepest));
  }

  std::size_t depth_ = 0;
  bool in_string_ = false;
  bool is_escaped_ = false;
};

class Scanner {
 public:
  explicit Scanner(text::Input& input) : input_(input) {}

  /// The next character that is no space or separator, or nothing at the end.
  std::optional<char> peek() {
    do {
      const std::string_view data = input_.data();
      std::size_t at = 0;
      while (at < data.size() && (static_cast<unsigned char>(data[at]) <= ' ' || data[at] == ',' || data[at] == ':'))
        ++at;
      input_.consume(at);
      if (at < data.size()) return data[at];
    } while (input_.fill());
    return std::nullopt;
  }

  /// Nothing if the file ends first. A value that is too long to keep is passed over, and comes back empty.
  std::optional<std::string_view> value(bool must_keep) {
    Extent extent;
    std::size_t at = 0;
    bool is_dropped = false;
    while (!extent.ends_in(input_.data(), at)) {
      is_dropped |= !must_keep && at > longest_field;
      if (is_dropped) input_.consume(std::exchange(at, 0));
      if (!input_.fill()) return std::nullopt;
    }
    const std::string_view text = input_.data().substr(0, is_dropped ? 0 : at);
    input_.consume(is_dropped ? at : std::max<std::size_t>(at, 1));
    return text;
  }

  /// False if the array has no end.
  bool events(Scan& scan, const std::function<void(std::string_view)>& on_event) {
    scan.has_events = true;
    input_.consume(1);
    for (std::optional<char> next = peek(); next != ']'; next = peek()) {
      if (!next) return false;
      const std::optional<std::string_view> text = value(next == '{');
      scan.is_cut = !text;
      if (!text) return false;
      if (next == '{') on_event(*text);
      scan.strays += next == '{' ? 0 : 1;
    }
    input_.consume(1);
    return true;
  }

 private:
  text::Input& input_;
};

}  // namespace

Scan scan(text::Input& input, const std::function<void(std::string_view)>& on_event,
          const std::function<void(std::string_view key, std::string_view value)>& on_field) {
  Scanner scanner(input);
  Scan scan;
  // The format allows a bare array to go unclosed. Files that were joined have one after another.
  while (scanner.peek() == '[' && scanner.events(scan, on_event)) {
  }
  while (!scan.is_cut && scanner.peek() == '{') {
    input.consume(1);
    while (!scan.is_cut && scanner.peek() == '"') {
      const std::string key(scanner.value(false).value_or(""));
      const std::optional<char> next = scanner.peek();
      if (key == "\"traceEvents\"" && next == '[') {
        scan.is_cut = !scanner.events(scan, on_event);
      } else if (const auto text = next ? scanner.value(false) : std::nullopt) {
        on_field(key, *text);
      } else {
        return scan;
      }
    }
    if (scanner.peek() == '}') input.consume(1);
  }
  if (!scan.is_cut && scanner.peek()) ++scan.strays;
  return scan;
}

}  // namespace culprit::formats::chrome
