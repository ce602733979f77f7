#include "models/input/measurements.hpp"

#include <cmath>
#include <sstream>

#include "models/input/table.hpp"

namespace culprit::models {
namespace {

namespace text = formats::text;

constexpr std::size_t largest_file = 64U << 20U;
constexpr std::size_t most_series = 20'000;
constexpr std::size_t most_points = 2000;
constexpr double largest_number = 1e30;

std::vector<double> numbers_in(std::string_view line) {
  std::vector<double> numbers;
  std::istringstream words{std::string(line)};
  for (std::string word; words >> word;) {
    numbers.push_back(expect_number(word));
  }
  return numbers;
}

class TextReader {
 public:
  Measurements all;

  void read_line(std::string_view line) {
    const std::size_t space = std::min(line.find_first_of(" \t"), line.size());
    const std::string keyword = text::lower(line.substr(0, space));
    std::string rest(trim(line.substr(space)));
    if (keyword == "parameter") {
      std::istringstream words(rest);
      for (std::string word; words >> word;) all.parameters.push_back(word);
    } else if (keyword == "points") {
      std::ranges::replace_if(rest, [](char c) { return c == '(' || c == ')'; }, ' ');
      const std::vector<double> numbers = numbers_in(rest);
      const std::size_t size = all.parameters.size();
      if (size == 0 || numbers.size() % size != 0) throw Error("each point needs one value for each PARAMETER");
      for (auto first = numbers.begin(); first != numbers.end(); first += static_cast<std::ptrdiff_t>(size))
        points_.emplace_back(first, first + static_cast<std::ptrdiff_t>(size));
    } else if (keyword == "region" || keyword == "metric") {
      check_complete();
      (keyword == "region" ? callpath_ : metric_) = text::as_utf8(rest);
      next_ = 0;
    } else if (keyword == "data") {
      if (next_ >= points_.size()) throw Error("there are more DATA lines than POINTS");
      for (const double value : numbers_in(rest)) all.add_metric(callpath_, metric_, points_[next_], value);
      ++next_;
    } else {
      throw Error(fmt::format("'{}' is none of PARAMETER, POINTS, REGION, METRIC and DATA",
                              shorten(line.substr(0, space), 40)));
    }
  }

  void check_complete() const {
    if (next_ > 0 && next_ < points_.size())
      throw Error(fmt::format("'{}' has {} DATA lines for {} POINTS", shorten(callpath_, 60), next_, points_.size()));
  }

 private:
  std::vector<Point> points_;
  std::string callpath_ = "<root>";
  std::string metric_;
  std::size_t next_ = 0;
};

Measurements read_text(const Path& path, const std::string& content) {
  TextReader reader;
  std::int64_t number = 0;
  try {
    for (const std::string_view line : split(content, '\n')) {
      ++number;
      if (!text::is_remark(trim(line))) reader.read_line(trim(line));
    }
    reader.check_complete();
  } catch (const Error& error) {
    throw Error(
        fmt::format("{}, line {}: {}. Mend it to follow Extra-P's text format.", path.string(), number, error.what()));
  }
  return std::move(reader.all);
}

}  // namespace

std::optional<double> parse_number(std::string_view text) {
  const std::string plain = contains(text, ",") ? "" : formats::text::plain_number(text, '.').value_or("");
  double number = 0;
  const char* const end = plain.data() + plain.size();
  const auto [stop, problem] = std::from_chars(plain.data() + (plain.starts_with('+') ? 1 : 0), end, number);
  return problem == std::errc() && stop == end && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

double expect_number(std::string_view text) {
  if (const std::optional<double> number = parse_number(text)) return *number;
  throw Error(fmt::format("'{}' is no number{}", shorten(formats::text::as_utf8(text), 40),
                          contains(text, ",") ? ": numbers have a decimal point here, and no commas" : ""));
}

void Measurements::add(const std::string& name, const std::string& group, const Point& at, double value) {
  if (at.empty() || at.size() != parameters.size() || at.size() > most_parameters)
    throw Error(fmt::format("a point has {} values for {} parameters, and there may be 1 to {} of each", at.size(),
                            parameters.size(), most_parameters));
  const auto is_wild = [](double number) { return !std::isfinite(number) || std::abs(number) > largest_number; };
  if (is_wild(value) || std::ranges::any_of(at, is_wild))
    throw Error(fmt::format("a number is beyond {:g}", largest_number));
  const auto [entry, is_new] = numbers_.try_emplace(name, series.size());
  if (is_new) series.push_back({name, group});
  series[entry->second].values[at].push_back(value);
  if (series.size() > most_series || series[entry->second].values.size() > most_points)
    throw Error(fmt::format("there are more than {} series, or {} points in one", most_series, most_points));
}

void Measurements::add_metric(const std::string& callpath, const std::string& metric, const Point& at, double value) {
  add(callpath + (callpath.empty() || metric.empty() ? "" : "|") + metric,
      callpath.empty() ? "column"
      : metric.empty() ? "region"
                       : metric,
      at, value);
}

Measurements read_measurements(const Path& path, const std::vector<std::string>& parameters) {
  std::string content;
  std::string start;
  text::Input input = open_text(path);
  while (const std::optional<std::string_view> line = naming_file(path, [&] { return input.line(); })) {
    if (start.empty() && !text::is_remark(trim(*line))) start = text::lower(*line);
    (content += *line) += '\n';
    if (content.size() > largest_file)
      throw Error(fmt::format("{} has more than {}, which is too much for measurements. Give a part of it.",
                              path.string(), format_size(largest_file)));
  }
  if (input.is_cut())
    throw Error(fmt::format("{}: the compressed data break off. Copy the file again.", path.string()));
  Measurements all;
  if (start.starts_with('{')) {
    try {
      all = read_json_measurements(content);
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {}. Mend it to follow one of Extra-P's formats.", path.string(), error.what()));
    }
  } else {
    const bool is_text =
        starts_with_any(start, {"parameter ", "parameter\t"}) && contains(text::lower(content), "points");
    all = is_text ? read_text(path, content) : read_table_measurements(path, parameters);
  }
  if (all.series.empty())
    throw Error(
        fmt::format("{} has no measurements. Give a CSV file, or one in a format of Extra-P's.", path.string()));
  return all;
}

}  // namespace culprit::models
