#include "report/html.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/sort.hpp"
#include "base/text.hpp"
#include "report/html_parts.hpp"
#include "report/studies.hpp"
#include "report/text.hpp"

namespace culprit::report {
namespace {

using diagnosis::Diagnosis;

constexpr std::string_view data_mark = "@DATA@";
constexpr std::size_t most_table_rows = 200;
constexpr std::size_t most_effects = 20;
constexpr std::size_t most_curves = 60;
constexpr std::size_t most_points = 400;

/// What `write` puts on a page of text, for the scripts to lay out.
template <class Result, class... More>
Json sentences(void (*write)(Page&, const Result&, More...), const Result& result, More... more) {
  Page page({});
  write(page, result, more...);
  return list(page.paragraphs(), [](const Page::Paragraph& one) -> Json {
    constexpr std::array inks{"plain", "strong", "faint", "gain", "warning"};
    return {{"text", one.text}, {"ink", inks[static_cast<std::size_t>(one.ink)]}};
  });
}

template <class Row>
void keep_first(std::vector<Row>& rows, std::size_t most) {
  rows.resize(std::min(rows.size(), most));
}

/// Without the long tails that no view shows.
Diagnosis abridged(Diagnosis diagnosis) {
  rank_by(diagnosis.regions, &diagnosis::Region::exclusive_s);
  keep_first(diagnosis.regions, most_table_rows);
  keep_first(diagnosis.waits, most_table_rows);
  keep_first(diagnosis.blame, most_table_rows);
  keep_first(diagnosis.critical_path, most_table_rows);
  std::erase_if(diagnosis.effects, [](const diagnosis::Effect& effect) { return effect.kind == "wait"; });
  keep_first(diagnosis.effects, most_effects);
  diagnosis.by_location.clear();
  diagnosis.tables.clear();
  return diagnosis;
}

Json table_json(const diagnosis::Table& table) {
  const auto cell = [](const diagnosis::Table::Cell& one) {
    const auto* text = std::get_if<std::string>(&one);
    const auto* number = std::get_if<double>(&one);
    return text != nullptr ? Json(*text) : number != nullptr ? Json(*number) : Json();
  };
  return {{"name", table.name},
          {"title", table.title},
          {"columns", table.columns},
          {"rows", list(table.rows, [&](const auto& row) { return list(row, cell); })}};
}

/// Each location's waiting, blame and time on the critical path, in nanoseconds.
std::string pack_locations(const std::vector<diagnosis::LocationTimes>& locations) {
  PackedNumbers numbers;
  for (const diagnosis::LocationTimes& one : locations) {
    for (const double seconds : {one.waiting_s, one.blame_s, one.critical_path_s})
      numbers.add(std::llround(std::max(seconds, 0.0) * second));
  }
  return numbers.text();
}

Json run_data(const Diagnosis& diagnosis) {
  if (diagnosis.run.paths.empty()) return {};
  Diagnosis shown = abridged(diagnosis);
  const Json result = Json::parse(to_json(shown));
  // The scripts draw a trial themselves, so the sentences on a gain must not repeat it.
  for (diagnosis::Finding& finding : shown.findings) finding.tried.reset();
  Json findings = Json::array();
  for (std::size_t i = 0; i < diagnosis.findings.size(); ++i) {
    const diagnosis::Finding& finding = diagnosis.findings[i];
    findings.push_back({{"gain", sentences(write_gain, shown, i)},
                        {"lead_in", finding.lead_in},
                        {"rule", finding.rule},
                        {"evidence", finding.evidence}});
  }
  return {{"title", shell_join(diagnosis.run.title())},
          {"result", result},
          {"opening", sentences<Diagnosis>(write_opening, diagnosis)},
          {"notable", list(diagnosis.dismissed, [](const diagnosis::Dismissal& one) { return one.is_notable; })},
          {"caveats", sentences<Diagnosis>(write_caveats, diagnosis)},
          {"outlook", diagnosis.outlook},
          {"locations", pack_locations(diagnosis.by_location)},
          {"findings", findings},
          {"tables", list(diagnosis.tables, table_json)},
          {"picture", picture_json(diagnosis.picture ? *diagnosis.picture : diagnosis::Picture())}};
}

/// The time from the origin to the first visit, and then each visit's state and length.
Json track_json(const diagnosis::Track& track, Ns origin) {
  PackedNumbers numbers;
  numbers.add(track.times_ns.front() - origin);
  for (std::size_t i = 0; i < track.states.size(); ++i) {
    numbers.add(track.states[i]);
    numbers.add(track.times_ns[i + 1] - track.times_ns[i]);
  }
  return {{"name", track.name}, {"packed", numbers.text()}};
}

Json curve_json(const diagnosis::Curve& curve) {
  const auto point = [&](const diagnosis::Prediction& one) -> Json {
    return {one.at[curve.parameter], one.value, one.low, one.high};
  };
  return {{"parameter", curve.parameter}, {"at", curve.points.front().at}, {"points", list(curve.points, point)}};
}

template <class Result>
std::string data_of(const char* command, const std::string& title, const Result& result, Json data) {
  data.update({{"command", command}, {"title", title}, {"text", text_report(result, {})}});
  return data.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

BlankPage BlankPage::installed() {
  const Path path = installation_prefix() / "share/culprit/report.html";
  const std::string text = read_file(path).value_or("");
  const std::size_t mark = text.find(data_mark);
  if (mark == std::string::npos)
    throw Error(fmt::format("--html: {} is missing or damaged. Install Culprit again.", path.string()));
  BlankPage page;
  std::tie(page.before_, page.after_) = std::pair(text.substr(0, mark), text.substr(mark + data_mark.size()));
  return page;
}

std::string BlankPage::around(const std::string& json) const {
  std::string page = before_;
  // Only a '<' can end a script element or start a comment in one, and in JSON it can only be inside a string.
  for (const char c : json) page += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  return page + after_;
}

std::string BlankPage::fill(const Diagnosis& diagnosis) const {
  return around(data_of("diagnose", shell_join(diagnosis.run.title()), diagnosis, {{"run", run_data(diagnosis)}}));
}

std::string BlankPage::fill(const diagnosis::Comparison& comparison) const {
  const std::string title =
      fmt::format("{} against {}", shell_join(comparison.after.run.title()), shell_join(comparison.before.run.title()));
  return around(data_of("compare", title, comparison,
                        {{"result", Json::parse(to_json(comparison))},
                         {"opening", sentences<diagnosis::Comparison>(write_opening, comparison)},
                         {"caveats", sentences<diagnosis::Comparison>(write_caveats, comparison)},
                         {"gone", comparison.gone},
                         {"added", comparison.added},
                         {"left", comparison.left},
                         {"before", run_data(comparison.before)},
                         {"after", run_data(comparison.after)}}));
}

std::string BlankPage::fill(const diagnosis::Behaviour& behaviour) const {
  Ns origin = std::numeric_limits<Ns>::max();
  for (const diagnosis::Track& track : behaviour.tracks) origin = std::min(origin, track.times_ns.front());
  Json result = Json::parse(to_json(behaviour));
  // They can be many, and those of the tracks are worked out again.
  for (Json& phase : result["phases"]) phase = {{"from_s", phase["from_s"]}, {"to_s", phase["to_s"]}};
  if (behaviour.has_all_tracks) result.erase("transitions");
  return around(data_of("model", shell_join(behaviour.inputs), behaviour,
                        {{"result", result},
                         {"opening", sentences<diagnosis::Behaviour>(write_opening, behaviour)},
                         {"fit", sentences(write_fit, behaviour)},
                         // A double cannot hold the nanoseconds since 1970.
                         {"origin", std::to_string(origin)},
                         {"tracks", list(behaviour.tracks, [&](const auto& one) { return track_json(one, origin); })},
                         {"whole", behaviour.has_all_tracks},
                         {"joint", behaviour.is_joint},
                         {"options", behaviour.options},
                         {"operands", behaviour.operands}}));
}

std::string BlankPage::fill(const diagnosis::Scaling& scaling) const {
  diagnosis::Scaling shown = scaling;
  keep_first(shown.laws, most_curves);
  for (diagnosis::Law& law : shown.laws) {
    // Curves pass through the largest settings.
    law.measured.erase(law.measured.begin(), law.measured.end() - std::min(law.measured.size(), most_points));
  }
  return around(
      data_of("scale", scaling.subject, scaling,
              {{"result", Json::parse(to_json(shown))},
               {"opening", sentences<diagnosis::Scaling>(write_opening, scaling)},
               {"takeovers", sentences(write_takeovers, scaling)},
               {"omitted", scaling.laws.size() - shown.laws.size()},
               {"curves", list(shown.laws, [](const diagnosis::Law& law) { return list(law.curves, curve_json); })}}));
}

}  // namespace culprit::report
