#include <fmt/format.h>

#include "base/text.hpp"
#include "report/json_parts.hpp"
#include "report/live.hpp"

namespace culprit::report {
namespace {

using diagnosis::Watched;

constexpr std::size_t longest_request = 8192;
constexpr std::ptrdiff_t most_brackets = 64;

/// A number if it is one.
Json value_json(const std::string& text) {
  if (text.empty() || text.size() > 64) return or_null(text);
  const Json number = Json::parse(text, nullptr, false);
  return number.is_number() ? number : Json(text);
}

Json members_json(const Watched& watched) {
  return list(watched.members, [](const diagnosis::Member& member) {
    return Json{{"host", member.host},
                {"process", member.process},
                {"name", member.name},
                {"rank", index_or_null(member.rank)},
                {"threads", member.threads}};
  });
}

Json resources_json(const Watched& watched) {
  return list(watched.resources, [](const diagnosis::Resource& one) {
    return Json{{"activity", one.activity},
                {"function", or_null(one.function)},
                {"object", or_null(one.object)},
                {"seconds", one.seconds}};
  });
}

Json watched_json(const Watched& watched) {
  const auto series = [](const diagnosis::Series& one) {
    return Json{{"name", one.name},
                {"mean", or_null(one.mean)},
                {"series", list(one.values, [](const auto& value) { return or_null(value); })}};
  };
  const auto probe = [](const diagnosis::ProbeCost& one) {
    return Json{{"name", one.name},
                {"state", one.state},
                {"calls", one.calls},
                {"predicted_ns", one.predicted_ns},
                {"measured_ns", or_null(one.measured_ns)}};
  };
  return {{"run",
           {{"command", watched.command},
            {"wall_s", watched.wall_s},
            {"ended", watched.has_ended},
            {"exit_status", or_null(watched.exit_status)},
            {"death", or_null(watched.death)}}},
          {"warnings", watched.warnings},
          {"metrics", list(watched.metrics, series)},
          {"times_s", watched.times_s},
          {"processes", members_json(watched)},
          {"resources", resources_json(watched)},
          {"probes", list(watched.probes, probe)},
          {"overhead", watched.overhead}};
}

Json deed_json(const diagnosis::Deed& deed) {
  const auto effect = [](const diagnosis::Shift& one) {
    return Json{{"metric", one.metric}, {"before", or_null(one.before)}, {"after", or_null(one.after)}};
  };
  return {{"time_s", deed.time_s},
          {"action", deed.action},
          {"old", value_json(deed.old_value)},
          {"new", value_json(deed.new_value)},
          {"rule", or_null(deed.rule)},
          {"by_process", deed.by_process},
          {"iteration", or_null(deed.iteration)},
          {"pending", deed.is_pending},
          {"dry_run", deed.is_dry},
          {"error", or_null(deed.failure)},
          {"effects", list(deed.effects, effect)}};
}

}  // namespace

std::string to_json(const Watched& watched) { return document(watched_json(watched)); }

std::string to_json(const diagnosis::Steered& steered) {
  Json json = watched_json(steered.watched);
  json["actions"] = list(steered.deeds, deed_json);
  json["objective"] = or_null(steered.objective);
  json["tunings"] = list(steered.tunings, [](const diagnosis::Tuning& tuning) {
    return Json{{"time_s", tuning.time_s},          {"setting", by_name(tuning.setting)},
                {"before", or_null(tuning.before)}, {"best", or_null(tuning.best)},
                {"trials", tuning.trials},          {"finished", tuning.is_finished}};
  });
  return document(std::move(json));
}

StreamRequest read_request(const std::string& line) {
  StreamRequest request;
  if (line.size() > longest_request || std::ranges::count(line, '[') + std::ranges::count(line, '{') > most_brackets)
    return {.error = fmt::format("a request may have {} bytes and {} brackets. Send a shorter one.", longest_request,
                                 most_brackets)};
  const Json json = Json::parse(line, nullptr, false);
  if (json.is_object() && json.contains("id")) request.id = json["id"].dump();
  if (json.is_object() && json.value("command", Json()).is_string()) request.command = json["command"];
  if (json.is_object() && json.value("metric", Json()).is_string()) request.metric = json["metric"];
  const bool names_metric = request.command == "enable" || request.command == "disable";
  if (names_metric ? request.metric.empty()
                   : request.command != "read" && request.command != "resources" && request.command != "quit")
    request.error = fmt::format(
        R"('{}' is no request. Send a line such as {{"command": "enable", "metric": "cpu"}}; the commands are enable, )"
        "disable, read, resources and quit.",
        shorten(line, 80));
  return request;
}

std::string stream_event(const std::string& event, const Watched& watched, const StreamRequest& request) {
  Json json{{"event", event}, {"time_s", watched.wall_s}};
  if (request.id != "null") json["id"] = Json::parse(request.id);
  if (!request.metric.empty()) json["metric"] = request.metric;
  if (!request.error.empty()) json["message"] = request.error;
  if (event == "ready") json["schema"] = schema;
  if (event == "ready" || event == "resources") json["processes"] = members_json(watched);
  if (event == "resources") json["resources"] = resources_json(watched);
  if (event == "end") json["exit_status"] = or_null(watched.exit_status);
  if (event == "end") json["death"] = or_null(watched.death);
  if (event == "sample") {
    json["values"] = Json::object();
    for (const diagnosis::Series& series : watched.metrics)
      json["values"][series.name] = series.values.empty() ? Json() : or_null(series.values.back());
    json["overhead"] = watched.overhead;
  }
  return dump(json, -1);
}

}  // namespace culprit::report
