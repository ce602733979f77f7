// Extra-P's formats that are made of JSON: by names, by ids, one measurement to a line, and TaLPas, which has
// semicolons.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "models/input/measurements.hpp"

namespace culprit::models {
namespace {

using Json = nlohmann::ordered_json;

constexpr int deepest_nesting = 16;

Json parse(std::string_view text) {
  return Json::parse(text, [](int depth, auto /*event*/, auto& /*value*/) {
    if (depth > deepest_nesting) throw Error(fmt::format("it is nested more than {} deep", deepest));
    return true;
  });
}

double number_of(const Json& value) {
  return value.is_string() ? expect_number(value.get<std::string>()) : value.get<double>();
}

/// One number, or a list of them.
std::vector<double> numbers_of(const Json& values) {
  std::vector<double> numbers;
  for (const Json& value : values.is_array() ? values : Json::array({values})) numbers.push_back(number_of(value));
  return numbers;
}

void read_by_names(const Json& file, Measurements& all) {
  all.parameters = file.at("parameters").get<std::vector<std::string>>();
  for (const auto& callpath : file.at("measurements").items()) {
    for (const auto& metric : callpath.value().items()) {
      for (const Json& one : metric.value()) {
        for (const double value : numbers_of(one.at("values")))
          all.add_metric(callpath.key(), metric.key(), numbers_of(one.at("point")), value);
      }
    }
  }
}

void read_by_ids(const Json& file, Measurements& all) {
  const auto names_in = [&](const char* list) {
    std::map<std::int64_t, std::string> names;
    for (const Json& one : file.at(list)) names[one.at("id")] = one.at("name");
    return names;
  };
  const auto callpaths = names_in("callpaths");
  const auto metrics = names_in("metrics");
  for (const auto& [id, name] : names_in("parameters")) all.parameters.push_back(name);
  std::map<std::int64_t, Point> points;
  for (const Json& one : file.at("coordinates")) {
    std::map<std::int64_t, double> values;
    for (const Json& pair : one.at("parameter_value_pairs"))
      values[pair.at("parameter_id")] = number_of(pair.at("parameter_value"));
    for (const auto& [id, value] : values) points[one.at("id")].push_back(value);
  }
  for (const Json& one : file.at("measurements")) {
    if (!callpaths.contains(one.at("callpath_id")) || !metrics.contains(one.at("metric_id")) ||
        !points.contains(one.at("coordinate_id")))
      throw Error("a measurement has an id that nothing defines");
    for (const double value : numbers_of(one.at("value")))
      all.add_metric(callpaths.at(one.at("callpath_id")), metrics.at(one.at("metric_id")),
                     points[one.at("coordinate_id")], value);
  }
}

void read_line(std::string line, Measurements& all) {
  bool is_quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == ';' && !is_quoted) line[i] = ',';
    is_quoted ^= line[i] == '"';
    i += line[i] == '\\' ? 1 : 0;
  }
  const Json one = parse(line);
  const Json& values = one.at(one.contains("params") ? "params" : "parameters");
  if (all.series.empty()) all.parameters.clear();
  for (const auto& value : values.items()) {
    if (all.series.empty()) all.parameters.push_back(value.key());
  }
  Point at;
  for (const std::string& name : all.parameters) at.push_back(number_of(values.at(name)));
  const std::string callpath(trim(one.value("callpath", "<root>")));
  const std::string metric(trim(one.value("metric", "")));
  for (const double value : numbers_of(one.at("value"))) all.add_metric(callpath, metric, at, value);
}

}  // namespace

Measurements read_json_measurements(const std::string& text) {
  Measurements all;
  std::int64_t number = 0;
  try {
    const std::vector<std::string_view> lines = split(text, '\n');
    const auto first = std::ranges::find_if(lines, [](std::string_view line) { return contains(line, "{"); });
    if (!contains(*first, "\"value\"") || contains(*first, "\"measurements\"")) {
      const Json file = parse(text);
      file.at("measurements").is_array() ? read_by_ids(file, all) : read_by_names(file, all);
      return all;
    }
    for (const std::string_view line : lines) {
      ++number;
      if (!trim(line).empty() && !line.starts_with('#')) read_line(std::string(line), all);
    }
  } catch (const std::exception& error) {
    const std::string_view cause = error.what();
    throw Error(fmt::format("{}{}", number > 0 ? fmt::format("line {}: ", number) : "",
                            shorten(cause.starts_with("[json") ? cause.substr(cause.find(' ') + 1) : cause, 200)));
  }
  return all;
}

}  // namespace culprit::models
