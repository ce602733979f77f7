#pragma once

// What the models are fitted to. sequences.hpp reads sequences of states from a trace or a table. This file has
// Measurements at several values of some parameters: a sweep's, or those in a file. table.hpp reads separated values
// for both.

#include <map>

#include "base/files.hpp"
#include "diagnosis/scaling.hpp"

namespace culprit::models {

using diagnosis::Point;

inline constexpr std::size_t most_parameters = 3;

struct Series {
  std::string name;
  std::string group;
  std::map<Point, std::vector<double>> values;  ///< Repeats at each point.
};

class Measurements {
 public:
  std::vector<std::string> parameters;
  std::vector<Series> series;

  /// Throws an Error for a point or a value that cannot be modelled.
  void add(const std::string& name, const std::string& group, const Point& at, double value);
  /// Named as Extra-P's results are: "callpath|metric".
  void add_metric(const std::string& callpath, const std::string& metric, const Point& at, double value);

 private:
  std::map<std::string, std::size_t> numbers_;
};

/// CSV, or Extra-P's text, JSON, JSON Lines or TaLPas format, recognised by content. In a table, the columns in
/// `parameters` are taken as such.
Measurements read_measurements(const Path& path, const std::vector<std::string>& parameters);

/// Those of the formats that begin with a brace.
Measurements read_json_measurements(const std::string& text);

Measurements read_table_measurements(const Path& path, const std::vector<std::string>& parameters);

/// With a decimal point, and no comma.
std::optional<double> parse_number(std::string_view text);
/// The same, but it throws an Error with the cause.
double expect_number(std::string_view text);

}  // namespace culprit::models
