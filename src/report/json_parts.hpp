#pragma once

// What the files that write JSON share.

#include <nlohmann/json.hpp>

#include "report/json.hpp"

namespace culprit::report {

using Json = nlohmann::ordered_json;

inline constexpr int schema = 1;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
inline Json index_or_null(int index) { return index >= 0 ? Json(index) : Json(); }
inline Json line_or_null(int line) { return line > 0 ? Json(line) : Json(); }

template <class Row, class Convert>
Json list(const std::vector<Row>& rows, Convert convert) {
  Json all = Json::array();
  for (const Row& row : rows) all.push_back(convert(row));
  return all;
}

/// An object of names and their values.
template <class Value>
Json by_name(const std::vector<std::pair<std::string, Value>>& pairs) {
  Json all = Json::object();
  for (const auto& [name, value] : pairs) all[name] = value;
  return all;
}

/// Bytes that are not UTF-8 are replaced. With an `indent` of -1 it is one line.
inline std::string dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

/// A command's whole output: the version, and then these fields.
inline std::string document(Json fields) {
  Json all{{"schema", schema}};
  for (const auto& field : fields.items()) all[field.key()] = std::move(field.value());
  return dump(all);
}

inline Json span_json(double from_s, double to_s) { return {{"from_s", from_s}, {"to_s", to_s}}; }

inline Json gate_json(const std::optional<diagnosis::Gate>& gate) {
  return gate ? Json{{"passed", gate->passed}, {"reason", gate->reason}} : Json();
}

inline Json steps_json(const std::optional<diagnosis::Steps>& steps) {
  return steps ? Json{{"count", steps->count}, {"warm_up", steps->warm_up}, {"median_s", steps->median_s}} : Json();
}

Json finding_json(const diagnosis::Finding& finding);
Json run_json(const diagnosis::Run& run);

}  // namespace culprit::report
