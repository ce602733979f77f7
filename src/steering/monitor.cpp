#include "steering/monitor.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/secrets.hpp"
#include "base/statistics.hpp"

namespace culprit::steering {
namespace {

constexpr double remembered_s = 600;
constexpr std::size_t most_ticks = 20'000;
constexpr std::size_t longest_series = 4096;
constexpr std::size_t most_resources = 50;
constexpr double patience_s = 2;
/// Steps do not end exactly on time, so an interval closes at this share and not a whole step late.
constexpr double nearly_whole_interval = 0.95;
/// Small resources may yet grow, so they are forgotten only past this many for each listed one.
constexpr std::size_t remembered_per_listed_resource = 100;
/// A last interval that is this many times shorter than the others is too noisy to show.
constexpr double interval_over_last_scrap = 10;
/// A variable cannot be read once the program has ended, so its last reading is at most this old.
constexpr double longest_watch_step_s = 0.05;

live::Target checked(const live::Target& target, const std::vector<Expression>& needed,
                     const std::function<void(const live::Image&)>& check) {
  const std::optional<live::Image> image =
      target.command.empty() ? std::nullopt : live::Image::of_command(target.command);
  if (!image) return target;
  for (const Expression& expression : needed) {
    for (const std::string& measure : expression.measures()) live::check_names(live::parse_measure(measure), *image);
  }
  if (check) check(*image);
  return target;
}

/// One expression that names a function to probe lets all the others have their probes, in whatever order they come.
live::Settings settings_for(live::Settings settings, const std::vector<Expression>& needed) {
  for (const Expression& expression : needed) {
    for (const std::string& measure : expression.measures())
      settings.is_read_only &= !live::parse_measure(measure).asks_for_probes();
  }
  return settings;
}

}  // namespace

Monitor::Monitor(const Watching& watching, const std::vector<Expression>& needed,
                 const std::function<void(const live::Image&)>& check)
    : watching_(watching), session_(checked(watching.target, needed, check), settings_for(watching.settings, needed)) {
  const live::Target& target = watching.target;
  watched_.command = !target.command.empty() ? masked(target.command)
                     : target.process != 0   ? live::command_of(target.process)
                                             : std::vector{target.folder.string()};
  session_.enable("overhead");
  for (const Expression& expression : needed) need(expression);
  session_.start();
  watched_.members = session_.members();
}

void Monitor::need(const Expression& expression) {
  std::vector<std::string> added;
  try {
    for (const std::string& measure : expression.measures()) {
      if (uses_[measure] == 0) session_.enable(added.emplace_back(measure));
    }
  } catch (const Error&) {
    for (const std::string& measure : added) session_.disable(measure);
    throw;
  }
  for (const std::string& measure : expression.measures()) ++uses_[measure];
}

void Monitor::show(const Expression& expression) {
  if (std::ranges::count(shown_, expression.text(), &Expression::text) > 0) return;
  need(expression);
  shown_.push_back(expression);
  sums_.emplace_back();
  watched_.metrics.push_back({expression.text(), {}, std::vector<std::optional<double>>(watched_.times_s.size())});
}

bool Monitor::hide(const std::string& text) {
  const auto at = std::ranges::find(shown_, text, &Expression::text) - shown_.begin();
  if (at == std::ssize(shown_)) return false;
  for (const std::string& measure : shown_[at].measures()) {
    if (--uses_[measure] == 0 && measure != "overhead") session_.disable(measure);
  }
  shown_.erase(shown_.begin() + at);
  sums_.erase(sums_.begin() + at);
  watched_.metrics.erase(watched_.metrics.begin() + at);
  return true;
}

bool Monitor::step(double length_s) {
  const double limit_s = watching_.for_s > 0 ? watching_.for_s : HUGE_VAL;
  const bool goes_on = session_.run_until(std::min(now_s() + length_s, limit_s));
  live::Tick& tick = ticks_.emplace_back(session_.read());
  tick.requests = {};
  for (const diagnosis::Resource& one : std::exchange(tick.resources, {}))
    resources_[{one.activity, one.function, one.object}] += one.seconds;
  overhead_s_ += value_at(tick.values, "overhead").number * tick.length_s;
  while (ticks_.size() > most_ticks || ticks_.front().time_s < now_s() - remembered_s - watching_.interval_s)
    ticks_.pop_front();
  std::vector<std::string> notes = session_.take_notes();
  if (const auto unknown = session_.unknown();
      unknown && now_s() > patience_s && !std::exchange(has_warned_, true) && watching_.tell)
    watching_.tell("So far " + *unknown + " Culprit goes on looking.");
  for (const std::string& note : notes) {
    watched_.warnings.push_back(note);
    if (watching_.tell) watching_.tell(note);
  }
  if (now_s() - (watched_.times_s.empty() ? 0 : watched_.times_s.back()) >= interval_s_ * nearly_whole_interval)
    close_interval();
  return goes_on && !session_.has_ended() && now_s() < limit_s;
}

std::optional<double> Monitor::value(const Expression& expression, double from_s, double to_s, bool only_fresh) const {
  std::map<std::string, double> means;
  for (const std::string& measure : expression.measures()) {
    double sum = 0;
    double length = 0;
    Histogram durations;
    for (auto tick = ticks_.rbegin(); tick != ticks_.rend() && tick->time_s > from_s; ++tick) {
      const auto found = tick->values.find(measure);
      if (tick->time_s > to_s || found == tick->values.end() || (only_fresh && found->second.is_held)) continue;
      add_all(durations.counts, found->second.durations.counts);
      sum += found->second.number * tick->length_s;
      length += tick->length_s;
      means[measure] = measure.starts_with("value") ? found->second.number : sum / length;
      if (measure.starts_with("value")) break;
    }
    if (!durations.counts.empty()) means[measure] = durations.quantile_s(live::parse_measure(measure).quantile);
  }
  return expression.evaluate(means);
}

/// Joins the intervals in pairs, so that a long watch takes no more room.
void Monitor::thin_series() {
  const auto halve = [](auto& values, auto join) {
    for (std::size_t i = 0; i < values.size() / 2; ++i) values[i] = join(values[2 * i], values[2 * i + 1]);
    values.resize(values.size() / 2);
  };
  halve(watched_.times_s, [](double /*first*/, double last) { return last; });
  for (diagnosis::Series& series : watched_.metrics)
    halve(series.values, [](std::optional<double> a, std::optional<double> b) {
      return a && b ? (*a + *b) / 2 : a ? a : b;
    });
  interval_s_ *= 2;
}

void Monitor::close_interval() {
  if (watched_.times_s.size() == longest_series) thin_series();
  const double from_s = watched_.times_s.empty() ? 0 : watched_.times_s.back();
  watched_.times_s.push_back(watched_.wall_s = now_s());
  for (std::size_t i = 0; i < shown_.size(); ++i) {
    const std::optional<double> number = watched_.metrics[i].values.emplace_back(value(shown_[i], from_s, now_s()));
    if (!number) continue;
    // As a running mean, a constant stays exactly what it is.
    auto& [mean, length] = sums_[i];
    length += now_s() - from_s;
    watched_.metrics[i].mean = mean += (*number - mean) * ((now_s() - from_s) / length);
    // A mean of percentiles is no percentile.
    const auto is_latency = [](const std::string& measure) { return live::parse_measure(measure).quantile > 0; };
    if (std::ranges::any_of(shown_[i].measures(), is_latency)) watched_.metrics[i].mean = value(shown_[i], 0, now_s());
  }
  std::tie(watched_.members, watched_.probes) = std::tie(session_.members(), session_.probes());
  watched_.overhead = now_s() > 0 ? overhead_s_ / now_s() : 0;
  watched_.resources.clear();
  for (const auto& [key, seconds] : ranked(resources_)) {
    if (watched_.resources.size() < most_resources)
      watched_.resources.push_back({std::get<0>(key), std::get<1>(key), std::get<2>(key), seconds});
    if (watched_.resources.size() == most_resources &&
        resources_.size() > remembered_per_listed_resource * most_resources)
      resources_.erase(key);
  }
}

diagnosis::Watched Monitor::finish() {
  if (watched_.times_s.empty() || now_s() - watched_.times_s.back() > interval_s_ / interval_over_last_scrap)
    close_interval();
  const std::optional<std::string> unknown = session_.unknown();
  session_.close();
  if (unknown) throw Error(*unknown);
  std::ranges::copy(session_.take_notes(), std::back_inserter(watched_.warnings));
  std::tie(watched_.exit_status, watched_.has_ended) = std::pair(session_.exit_status(), session_.has_ended());
  watched_.death = session_.death();
  return watched_;
}

std::vector<Expression> metrics_of(const Watching& watching) {
  const std::vector<std::string> texts =
      watching.metrics.empty() ? std::vector<std::string>{"cpu", "sync_wait", "io_wait"} : watching.metrics;
  std::vector<Expression> all;
  all.reserve(texts.size());
  for (const std::string& text : texts) all.emplace_back(text, "--metric");
  return all;
}

diagnosis::Watched watch(const Watching& watching, const std::function<void(const diagnosis::Watched&)>& show) {
  const std::vector<Expression> metrics = metrics_of(watching);
  Monitor monitor(watching, metrics);
  for (const Expression& metric : metrics) monitor.show(metric);
  for (std::size_t shown = 0;
       monitor.step(watching.interval_s / std::ceil(watching.interval_s / longest_watch_step_s));) {
    if (std::exchange(shown, monitor.so_far().times_s.size()) != monitor.so_far().times_s.size())
      show(monitor.so_far());
  }
  return monitor.finish();
}

}  // namespace culprit::steering
