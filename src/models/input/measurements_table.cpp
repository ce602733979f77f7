// Measurements in a table of separated values.

#include "models/input/measurements.hpp"
#include "models/input/table.hpp"

namespace culprit::models {
namespace {

namespace text = formats::text;
using Words = std::vector<std::string>;

enum class Part : std::uint8_t { parameter, measure, value, callpath, metric, none };

bool is_measured(Part part) { return part == Part::measure || part == Part::value; }

bool is_any_number(std::string_view field) { return text::plain_number(field, '.') || text::plain_number(field, ','); }

bool names_time(const std::string& name) {
  return !contains(name, "step") &&
         (contains_any(name, {"time", "wall", "second", "duration", "elapsed", "(s)", "(ms)"}) || name.ends_with(" s"));
}

/// A long table has a column 'value'. In a wide one the parameters come first, and each column after them is a measure.
std::vector<Part> parts_of(const Words& titles, const Words& parameters) {
  const std::map<std::string_view, Part> known{
      {"value", Part::value},       {"metric", Part::metric}, {"callpath", Part::callpath}, {"region", Part::callpath},
      {"function", Part::callpath}, {"name", Part::callpath}, {"repeat", Part::none},       {"repetition", Part::none},
      {"rep", Part::none},          {"run", Part::none},      {"trial", Part::none},        {"", Part::none}};
  std::vector<Part> parts;
  bool is_past = false;
  for (const std::string& title : titles) {
    const std::string name = text::lower(title);
    const bool is_given = std::ranges::count(parameters, name, text::lower) > 0;
    const bool is_measure = !is_given && names_time(name);
    // Where the measures lead the table, the parameters follow them.
    is_past |= is_measure && std::ranges::count(parts, Part::parameter) > 0;
    parts.push_back(is_given                                               ? Part::parameter
                    : known.contains(name)                                 ? known.at(name)
                    : starts_with_any(name, {"remark", "note", "comment"}) ? Part::none
                    : is_past || is_measure                                ? Part::measure
                                                                           : Part::parameter);
  }
  const auto last = std::find(parts.rbegin(), parts.rend(), Part::parameter);
  if (std::ranges::none_of(parts, is_measured) && last != parts.rend()) *last = Part::measure;
  return parts;
}

/// What no column would be called: nothing, a dash, or anything in brackets.
bool is_no_title(std::string_view field) {
  return field.empty() || field == "-" || field == "\u2013" || field == "1" || field == "#" ||
         starts_with_any(field, {"(", "["});
}

bool is_unit(std::string_view field) {
  constexpr std::array units{"%",    "percent", "b",     "byte",   "bytes", "kb",       "mb",    "gb",     "tb",
                             "kib",  "mib",     "gib",   "j",      "kj",    "w",        "wh",    "kwh",    "hz",
                             "mhz",  "ghz",     "min",   "h",      "hours", "minutes",  "count", "cycles", "ops",
                             "flop", "flops",   "gflop", "gflops", "items", "elements", "x"};
  const std::string name = text::lower(field);
  return is_no_title(name) || text::time_unit(name) || name.ends_with("/s") || std::ranges::count(units, name) > 0;
}

bool names_quantity(const std::string& title) {
  const std::string name = text::lower(title);
  return !is_unit(name) && (names_time(name) || starts_with_any(name, {"mem", "rss", "energy", "power", "throughput",
                                                                       "bandwidth", "latency", "speedup", "value"}));
}

class TableReader {
 public:
  TableReader(const Path& path, const Words& parameters)
      : parameters_(parameters), table_(path, [&](const Words& titles) { return could_be_header(titles); }) {
    if (table_.titles.empty()) {
      throw Error(fmt::format(
          "{} has no header. Begin a table with its parameters and what was measured, as in 'threads,time'.",
          path.string()));
    }
    adopt_header();
  }

  Measurements read() {
    bool has_row = table_.next_row();
    // What was taken for the header may have been a title with a separator in it.
    std::string doubt;  // The header before this one, if it may have been the real one.
    for (; has_row && !begins_data(); has_row = table_.next_row()) {
      const Reading reading = read_second_header();
      if (reading == Reading::units) continue;
      doubt = reading == Reading::unclear ? table_.header_line() : "";
      table_.take_as_header();
      adopt_header();
    }
    if (!doubt.empty() && has_row) {
      table_.fail_at_header(fmt::format("'{}' could be the header, or the units of '{}'",
                                        shorten(table_.header_line(), 60), shorten(doubt, 60)),
                            "Put units in brackets, begin a title with '#', or name a parameter in --predict");
    }
    for (; has_row; has_row = table_.next_row()) add_row();
    return std::move(all_);
  }

 private:
  enum class Reading : std::uint8_t { units, header, unclear };

  [[nodiscard]] bool could_be_header(const Words& titles) const {
    return std::ranges::none_of(titles, is_any_number) &&
           std::ranges::count(parts_of(titles, parameters_), Part::parameter) > 0 &&
           std::ranges::count(titles, "") + 2 <= std::ssize(titles);
  }

  void adopt_header() {
    parts_ = parts_of(table_.titles, parameters_);
    all_.parameters.clear();
    std::vector<std::size_t> numeric;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      if (parts_[i] == Part::parameter) all_.parameters.push_back(table_.titles[i]);
      if (parts_[i] == Part::parameter || is_measured(parts_[i])) numeric.push_back(i);
    }
    table_.expect_numbers(std::move(numeric));
  }

  [[nodiscard]] Words fields() const {
    Words all;
    for (std::size_t i = 0; i < table_.width(); ++i) all.push_back(text::as_utf8(table_.row[i]));
    return all;
  }

  /// Whether the row has the same in every column of the measures.
  [[nodiscard]] bool all_measures(bool (*holds)(std::string_view)) const {
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      if (is_measured(parts_[i]) && !holds(table_.row[i])) return false;
    }
    return true;
  }

  /// A row of units may have a 1 for a plain number.
  [[nodiscard]] bool begins_data() const {
    const Words row = fields();
    const auto is_value = [](const std::string& field) { return field != "1" && is_any_number(field); };
    const auto is_time = [](const std::string& field) { return text::time_unit(field).has_value(); };
    return std::ranges::any_of(row, is_value) ||
           (std::ranges::count(row, "1") > 0 && std::ranges::none_of(row, is_time));
  }

  /// What a row of words is that follows the header.
  [[nodiscard]] Reading read_second_header() const {
    const Words row = fields();
    if (row.size() > parts_.size() || !table_.keeps_separator()) return Reading::header;
    if (std::ranges::all_of(row, is_unit)) return Reading::units;
    const auto is_given = [&](const std::string& word) {
      return std::ranges::count(parameters_, text::lower(word), text::lower) > 0;
    };
    if (std::ranges::any_of(table_.titles, is_given)) return Reading::units;
    if (std::ranges::any_of(row, is_given) || std::ranges::any_of(row, names_quantity)) return Reading::header;
    if (all_measures(is_no_title)) return Reading::units;
    const bool header_is_prose = contains(table_.header_line(), ", ") && !contains(table_.line(), ", ");
    if (header_is_prose) return Reading::header;
    const bool has_units = all_measures(is_unit);
    if (std::ranges::any_of(table_.titles, names_quantity) && (has_units || parts_.front() == Part::parameter))
      return Reading::units;
    return has_units ? Reading::unclear : Reading::header;
  }

  double number_at(std::size_t column) {
    const std::optional<double> number = parse_number(table_.number_at(column, parts_[column] == Part::parameter));
    if (!number) {
      table_.fail(fmt::format("'{}' under '{}' is no number", shorten(text::as_utf8(table_.row[column]), 40),
                              shorten(table_.titles[column], 40)),
                  "Mend it, or remove that column");
    }
    return *number;
  }

  [[nodiscard]] std::string name_of(Part part) const {
    return text::as_utf8(table_.row[std::ranges::find(parts_, part) - parts_.begin()]);
  }

  void add_row() {
    table_.refuse_split_numbers();
    if (table_.width() > parts_.size()) table_.fail_for_width();
    Point at;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      if (parts_[i] == Part::parameter) at.push_back(number_at(i));
    }
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      if (!is_measured(parts_[i]) || table_.row[i].empty()) continue;
      const std::string metric =
          parts_[i] == Part::value && !name_of(Part::metric).empty() ? name_of(Part::metric) : table_.titles[i];
      const double value = number_at(i);
      try {
        all_.add_metric(name_of(Part::callpath), metric, at, value);
      } catch (const Error& error) {
        table_.fail(error.what(), "Model a part of the table");
      }
    }
  }

  const Words& parameters_;
  TextTable table_;
  std::vector<Part> parts_;
  Measurements all_;
};

}  // namespace

Measurements read_table_measurements(const Path& path, const std::vector<std::string>& parameters) {
  return TableReader(path, parameters).read();
}

}  // namespace culprit::models
