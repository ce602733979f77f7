#include "formats/paraver/labels.hpp"

#include "base/text.hpp"
#include "formats/text/input.hpp"
#include "formats/text/numbers.hpp"

namespace culprit::formats::paraver {

Labels::Labels(const Path& path) {
  enum class Section : std::uint8_t { other, types, values };
  text::Input input(path);
  Section section = Section::other;
  std::size_t list = 0;
  while (const std::optional<std::string_view> whole = input.line()) {
    std::string_view line = trim(*whole);
    const std::optional<std::uint64_t> number = text::take_number(line);
    line = trim(line);
    if (number && section == Section::values) {
      names_[{list, *number}] = printable(text::as_utf8(line));
    } else if (number && section == Section::types) {
      if (const std::optional<std::uint64_t> type = text::take_number(line)) lists_[*type] = list;
    } else if (line == "EVENT_TYPE") {
      section = Section::types;
      ++list;
    } else if (line == "STATES") {
      section = Section::values;
      lists_[no_type] = ++list;
    } else if (!number && !line.empty() && !line.starts_with('#')) {
      section = line == "VALUES" ? Section::values : Section::other;
    }
  }
}

std::string_view Labels::value(std::uint64_t type, std::uint64_t value) const {
  const auto list = lists_.find(type);
  const auto name = list == lists_.end() ? names_.end() : names_.find({list->second, value});
  return name == names_.end() ? std::string_view() : name->second;
}

std::string function_in(std::string_view label) {
  const std::size_t open = label.find(" [");
  const bool is_shortened =
      open != std::string_view::npos && label.ends_with(']') && contains(label.substr(0, open), "..");
  return std::string(is_shortened ? label.substr(open + 2, label.size() - open - 3) : label);
}

std::pair<std::string, int> line_in(std::string_view label) {
  if (const std::size_t open = label.find(" ["); open != std::string_view::npos) label.remove_prefix(open + 2);
  const std::optional<std::uint64_t> line = text::take_number(label);
  if (!line || *line >= 1U << 30U || !label.starts_with('(')) return {};
  return {std::string(label.substr(1, label.find_first_of(",)") - 1)), static_cast<int>(*line)};
}

}  // namespace culprit::formats::paraver
