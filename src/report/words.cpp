#include "report/words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "base/units.hpp"

namespace culprit::report {

std::string format_number(double value, int digits) {
  // Beyond these, the zeros are harder to count than an exponent is to read.
  constexpr double least_plain = 1e-9;
  constexpr double most_plain = 1e15;
  const double size = std::abs(value);
  if (value == 0) return "0";
  if (std::isnan(size) || size < least_plain || size >= most_plain) return fmt::format("{:.{}g}", value, digits);
  const int decimals = digits - 1 - static_cast<int>(std::floor(std::log10(size)));
  if (decimals <= 0) return format_count(std::llround(value));
  std::string text = fmt::format("{:.{}f}", value, decimals);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

std::string in_words(std::string_view name) {
  std::string words(name);
  std::ranges::replace(words, '_', ' ');
  return words;
}

std::string compare_lengths(double before, double after) {
  constexpr double least_factor = 2;
  const double factor = before > 0 ? after / before : 1;
  if (factor >= least_factor) return fmt::format("{} times as long", format_number(factor, 2));
  return fmt::format("{} {}", format_share(std::abs(factor - 1)), factor > 1 ? "longer" : "shorter");
}

std::string abridge_command(std::vector<std::string> words, std::size_t width) {
  if (words.empty() || shell_join(words).size() <= width) return shell_join(words);
  const auto is_long_option = [](const std::string& word) { return word.starts_with("--"); };
  const auto rest = std::find_if_not(words.begin() + 1, words.end(), is_long_option);
  std::string text = shell_join({words.front()});
  if (text.size() > width / 2) text = shell_join({std::string(base_name(words.front()))});
  if (rest != words.begin() + 1) text += " [...]";
  for (auto word = rest; word != words.end(); ++word) {
    const std::string next = shell_join({*word});
    // A long script or path is cut, where it would be all that there is to see.
    if (text.size() + next.size() >= width)
      return text.size() < width / 2 ? fmt::format("{} {}", text, shorten(next, width - text.size())) : text + " [...]";
    text += " " + next;
  }
  return text;
}

}  // namespace culprit::report
