#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <random>

#include "base/error.hpp"
#include "base/progress.hpp"
#include "base/secrets.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "formats/text/csv.hpp"
#include "models/input/sequences.hpp"
#include "models/scaling/study.hpp"
#include "solver/experiments/inputs.hpp"
#include "studies/studies.hpp"

namespace culprit::studies {
namespace {

using diagnosis::Point;
using Setting = std::vector<std::pair<std::string, std::string>>;

constexpr std::size_t most_runs = 10'000;
constexpr std::size_t most_in_group = 8;
/// A series that never has this share of the wall time is noise.
constexpr double least_share = 0.02;
/// With fewer repeats, bare runs cannot outnumber a recorded one, so all are recorded.
constexpr int least_repeats_for_bare = 3;

/// Commas part the values, so 1,000 would be 1 and 0.
void refuse_thousands(const std::string& option, std::string_view value) {
  if (value.size() == 3 && value[0] == '0' && value.find_first_not_of("0123456789") == std::string_view::npos)
    throw Error(fmt::format("{}: a comma begins a new value, so '{}' is one. Write 1000 for 1,000.", option, value));
}

/// "N=8,16" is two points, and "N=8,P=2" one. A parameter that is left out has its largest value.
std::vector<Point> points_of(const std::vector<std::string>& predictions, const std::vector<std::string>& names,
                             const Point& largest) {
  std::vector<Point> points;
  for (const std::string& text : predictions) {
    std::size_t parameter = names.size();
    points.push_back(largest);
    for (const std::string_view part : split(text, ',')) {
      const std::size_t equals = part.find('=');
      if (equals == std::string_view::npos && parameter < names.size()) points.push_back(Point(points.back()));
      if (equals != std::string_view::npos) {
        const std::string_view name = trim(part.substr(0, equals));
        parameter = std::ranges::find(names, name) - names.begin();
        if (parameter == names.size())
          parameter = std::ranges::find(names, formats::text::lower(name), formats::text::lower) - names.begin();
      }
      refuse_thousands(fmt::format("--predict '{}'", text), part);
      const std::optional<double> value = models::parse_number(part.substr(equals + 1));
      if (parameter == names.size() || !value)
        throw Error(fmt::format("--predict '{}' needs a number for {}, as in {}=64.", text, fmt::join(names, " or "),
                                names.front()));
      points.back()[parameter] = *value;
    }
  }
  if (predictions.empty()) {
    for (double& value : points.emplace_back(largest)) value *= 2;
  }
  return points;
}

std::vector<Setting> settings_of(const Sweep& sweep) {
  if (sweep.parameters.size() > models::most_parameters)
    throw Error("a sweep has at most three parameters. Fix the others in the command.");
  std::vector<Setting> settings(1);
  for (const auto& [name, values] : sweep.parameters) {
    if (std::ranges::count(sweep.parameters, name, &std::pair<std::string, std::vector<std::string>>::first) > 1)
      throw Error(fmt::format("--param {} is given twice. Put all its values in one.", name));
    if (settings.size() * values.size() * sweep.repeats > most_runs)
      throw Error(
          fmt::format("that sweep has more than {} runs. Give fewer values or repeats.", format_count(most_runs)));
    for (const Setting& others : std::exchange(settings, {})) {
      for (const std::string& value : values) {
        refuse_thousands("--param " + name, value);
        if (!models::parse_number(value))
          throw Error(
              fmt::format("--param {}: '{}' is no number, so no law can be fitted to it. Give numbers.", name, value));
        settings.emplace_back(others).emplace_back(name, value);
      }
    }
  }
  return settings;
}

Point point_of(const Setting& setting) {
  Point point;
  for (const auto& [name, value] : setting) point.push_back(models::parse_number(value).value_or(0));
  return point;
}

/// By group and name. Times are for one location, so that they compare with the wall time.
using Readings = std::map<std::pair<std::string, std::string>, double>;

Readings read_run(const solver::Solved& solved) {
  const diagnosis::Diagnosis& diagnosis = solved.diagnosis;
  const trace::Trace& trace = solved.main->recording.trace;
  Readings readings;
  for (const diagnosis::Finding& finding : diagnosis.findings)
    readings[{"loss", fmt::format("{} in {}", finding.kind, finding.cause.function)}] += finding.gain_s;
  for (const analysis::Candidate& candidate : solved.main->analysis.candidates) {
    double& gain = readings[{"candidate", trace.code.describe(candidate.cause).function}];
    gain = std::max(gain, to_seconds(candidate.prediction.gain));
  }
  for (const diagnosis::Share& share : diagnosis.critical_path)
    readings[{"function", share.site.function}] += share.seconds;
  models::Ensemble ensemble;
  models::add_timelines(trace, solved.main->analysis.wait_lists, models::StateKind::activities, "", ensemble);
  if (std::ranges::any_of(trace.episodes, &trace::Episode::is_state)) {
    models::Ensemble marks;
    models::add_timelines(trace, {}, models::StateKind::marks, "", marks);
    for (std::size_t state = 0; const Ns time : marks.times())
      readings[{"mark", marks.states()[state++]}] = to_seconds(time) / static_cast<double>(marks.sequences.size());
  }
  const std::vector<Ns> times = ensemble.times();
  const Ns whole = std::accumulate(times.begin(), times.end(), Ns{0});
  for (std::size_t state = 0; state < times.size(); ++state) {
    readings[{"occupancy", ensemble.states()[state]}] = ratio(times[state], whole);
    readings[{"state", ensemble.states()[state]}] =
        ratio(times[state], whole) * to_seconds(solver::time_of_interest(trace));
  }
  return readings;
}

/// At a size where a loss is under the noise floor it is no finding, but it is not nothing either.
double reading_of(const Readings& readings, const std::string& group, const std::string& name) {
  if (group != "loss" || readings.contains({group, name})) return value_at(readings, {group, name});
  return value_at(readings, {"candidate", name.substr(name.find(" in ") + 4)});
}

struct Outcome {
  Point at;
  double wall_s;
  double threads;
  double cores;
  Readings readings;
};

/// Most repeats run bare, so that the median wall time has none of the cost of measuring.
int recorded_repeats(const Sweep& sweep) {
  return sweep.repeats < least_repeats_for_bare ? sweep.repeats : (sweep.repeats - 1) / 2;
}

Outcome run_once(solver::Request request, const Setting& setting, bool is_recorded) {
  for (const auto& [name, value] : setting) {
    if (!solver::fill_parameter(request.command, name, value)) request.environment.emplace_back(name, value);
  }
  const auto check = [&](const record::Manifest& run) {
    if (run.is_sound()) return;
    throw Error(fmt::format("{} ended with status {}, so the sweep stopped. Leave out the values at which it fails.",
                            shell_join(masked(request.command)), run.exit_status),
                run.exit_status != 0 ? run.exit_status : 130);
  };
  if (!is_recorded) {
    const record::Manifest run = record::time_alone(request.command, {request.environment});
    check(run);
    return {point_of(setting), to_seconds(run.end_ns - run.begin_ns)};
  }
  request.search.lists_waits = true;
  const solver::Solved solved = solver::solve(request);
  check(solved.main->manifest.value_or(solved.main->recording.manifest));
  return {point_of(setting), solved.diagnosis.run.wall_s, solved.main->analysis.measures.at("threads"),
          solved.diagnosis.run.cores, read_run(solved)};
}

models::Measurements collect(const Sweep& sweep, std::span<const Outcome> outcomes, std::span<const Outcome> recorded) {
  models::Measurements all;
  for (const auto& [name, values] : sweep.parameters) all.parameters.push_back(name);
  std::map<std::pair<Readings::key_type, Point>, std::vector<double>> shares;
  for (const Outcome& outcome : outcomes) {
    all.add("wall time", "wall", outcome.at, outcome.wall_s);
    for (const auto& [key, value] : outcome.readings)
      shares[{key, outcome.at}].push_back(key.first == "occupancy" ? value : value / outcome.wall_s);
  }
  std::map<std::string, std::map<std::string, double>> peaks;
  for (auto& [place, own] : shares) {
    own.resize(recorded_repeats(sweep));
    double& peak = peaks[place.first.first][place.first.second];
    peak = std::max(peak, median(own));
  }
  for (const char* group : {"loss", "state", "mark", "function", "occupancy"}) {
    const auto largest = ranked(peaks[group]);
    for (const auto& [name, peak] : largest | std::views::take(most_in_group)) {
      if (peak < least_share) break;
      for (const Outcome& outcome : recorded)
        all.add(fmt::format("{}: {}", group, name), group, outcome.at, reading_of(outcome.readings, group, name));
    }
  }
  return all;
}

/// A law cannot know that the cores run out.
void warn_of_cores(std::span<const Outcome> outcomes, const std::vector<Point>& points, diagnosis::Scaling& scaling) {
  for (std::size_t i = 0; i < scaling.parameters.size(); ++i) {
    const auto [least, most] = std::ranges::minmax(outcomes, {}, [&](const Outcome& one) { return one.at[i]; });
    const double farthest = std::ranges::max(points, {}, [&](const Point& at) { return at[i]; })[i];
    const bool sets_threads =
        std::ranges::all_of(outcomes, [&](const Outcome& one) { return std::abs(one.threads - one.at[i]) <= 1; });
    if (sets_threads && most.threads > least.threads && least.at[i] < most.cores && farthest > most.cores)
      scaling.warnings.push_back(
          fmt::format("{} sets the number of threads or ranks, and this machine has {:g} cores. Work that needs a core "
                      "stops speeding up "
                      "there, which a law from fewer cannot show, and one from more holds for this machine only.",
                      scaling.parameters[i], most.cores));
  }
}

/// The laws are fitted one by one, but a part cannot outlast the whole. The wall time is raised to what a part surely
/// takes, and the parts are then cut to it.
void reconcile_with_parts(diagnosis::Scaling& scaling) {
  diagnosis::Law& whole = scaling.laws.front();
  auto parts = scaling.laws | std::views::drop(1) |
               std::views::filter([](const diagnosis::Law& law) { return law.group != "occupancy"; });
  for (std::size_t i = 0; i < whole.predictions.size(); ++i) {
    diagnosis::Prediction& wall = whole.predictions[i];
    const double fitted = wall.value;
    for (const diagnosis::Law& part : parts) {
      wall.value = std::max(wall.value, part.predictions[i].low);
      wall.high = std::max(wall.high, part.predictions[i].value);
    }
    for (diagnosis::Law& part : parts) {
      part.predictions[i].value = std::min(part.predictions[i].value, wall.value);
      part.predictions[i].high = std::min(part.predictions[i].high, wall.high);
    }
    if (wall.value > fitted && whole.warnings.empty())
      whole.warnings.emplace_back("A part grows faster than this law, so the prediction is that of the part.");
  }
}

}  // namespace

diagnosis::Scaling run_sweep(const solver::Request& request, const Sweep& sweep, const Announce& announce) {
  std::vector<Setting> settings = settings_of(sweep);
  std::vector<std::string> names;
  Point largest = point_of(settings.front());
  names.reserve(sweep.parameters.size());
  for (const auto& [name, values] : sweep.parameters) names.push_back(name);
  for (const Setting& setting : settings)
    std::ranges::transform(largest, point_of(setting), largest.begin(), std::ranges::max);
  const std::vector<Point> points = points_of(sweep.predictions, names, largest);
  solver::StandardInput input;
  if (!input.mark()) throw Error("a sweep runs the program many times, but its input is a pipe. Give it a file.");

  // Each repeat goes through all the settings in another order, so that drift in the machine is not taken for a law.
  std::vector<Outcome> outcomes;
  std::mt19937 draw(settings.size());
  for (int repeat = 0; repeat < sweep.repeats; ++repeat, std::ranges::shuffle(settings, draw)) {
    for (const Setting& setting : settings) {
      std::string text = fmt::format("Run {} of {}:", outcomes.size() + 1, settings.size() * sweep.repeats);
      for (const auto& [name, value] : setting) text += fmt::format(" {}={}", name, value);
      announce(progress_line(text, ratio(std::ssize(outcomes), std::ssize(settings) * sweep.repeats)));
      input.rewind();
      outcomes.push_back(run_once(request, setting, repeat < recorded_repeats(sweep)));
    }
  }
  const std::span<const Outcome> recorded(outcomes.data(), settings.size() * recorded_repeats(sweep));
  diagnosis::Scaling scaling =
      models::study_scaling(collect(sweep, outcomes, recorded), points, true, sweep.draws_curves);
  std::tie(scaling.subject, scaling.runs) = std::pair(shell_join(masked(request.command)), outcomes.size());
  std::erase_if(scaling.takeovers, [](const diagnosis::Takeover& one) { return one.group == "occupancy"; });
  for (diagnosis::Law& law : scaling.laws) {
    const auto bound = [&](diagnosis::Prediction& one) {
      for (double* value : {&one.value, &one.low, &one.high})
        *value = std::clamp(*value, 0.0, law.group == "occupancy" ? 1 : HUGE_VAL);
    };
    std::ranges::for_each(law.predictions, bound);
    for (diagnosis::Curve& curve : law.curves) std::ranges::for_each(curve.points, bound);
  }
  reconcile_with_parts(scaling);
  warn_of_cores(recorded, points, scaling);
  return scaling;
}

diagnosis::Scaling study_file(const Path& path, const Sweep& sweep) {
  const std::vector<std::string>& predictions = sweep.predictions;
  std::vector<std::string> named;
  for (const std::string& text : predictions) {
    for (const std::string_view part : split(text, ',')) {
      if (contains(part, "=")) named.emplace_back(trim(part.substr(0, part.find('='))));
    }
  }
  const models::Measurements all = models::read_measurements(path, named);
  diagnosis::Scaling scaling = models::study_scaling(
      all, points_of(predictions, all.parameters, models::largest_point(all)), false, sweep.draws_curves);
  scaling.subject = path;
  return scaling;
}

}  // namespace culprit::studies
