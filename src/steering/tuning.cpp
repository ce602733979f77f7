// Trials on the running program, and the watch for a change of phase.

#include <fmt/format.h>

#include <cmath>

#include "base/statistics.hpp"
#include "findings/knowledge.hpp"
#include "steering/steering.hpp"
#include "steering/tuner.hpp"

namespace culprit::steering {
namespace {

constexpr double slice_s = 0.01;
constexpr int reference_windows = 3;
/// A trial with no reading at all has no score, so it waits this many times longer for one.
constexpr double patience_without_readings = 10;
/// A trial that is this many standard errors behind the best will not catch up.
constexpr double losing_errors = 2;
/// A trial that stays noisy ends at this multiple of its length, to leave time for others.
constexpr double longest_over_least_trial = 2;
/// A change fails if the program is ending, which shows within this.
constexpr double ending_grace_s = 0.2;
/// A program that makes no progress in this many trials' time has no pace to wait for.
constexpr double trials_to_find_pace = 20;
/// A setting may stall progress for this many trials' time before it is scored as none.
constexpr double patience_in_trials = 8;
/// Or for this many of the program's own steps, if those are longer.
constexpr double patience_in_gaps = 4;
/// The last change gets this many slices to reach a safe point.
constexpr int most_landing_slices = 500;
/// A window that watches for a new phase is this many trials long, so that it is steadier than one.
constexpr double trials_in_reference = 3;
/// The best of many noisy scores is too good, so it may be this many phase changes from the usual.
constexpr double best_score_slack = 1.5;
/// A change must be this many times the scatter of the reference windows.
constexpr double band_over_scatter = 2;

struct Over : std::exception {};

class Tuning {
 public:
  Tuning(Steering& steering, const Expression& objective)
      : steering_(steering), monitor_(steering.monitor), objective_(objective) {
    for (const Range& knob : steering.policy.knobs) {
      const live::Outcome known = monitor_.session().check({{knob.variable}}).at(0);
      const std::optional<double> low = knob.low ? knob.low : known.low;
      const std::optional<double> high = knob.high ? knob.high : known.high;
      if (!low || !high)
        throw Error(
            fmt::format("--tune {0}: the program declares no range for it. Write {0}=LOW:HIGH.", knob.variable));
      axes_.push_back({*low, *high, known.is_whole});
      setting_.push_back(std::strtod(known.before.c_str(), nullptr));
    }
  }

  void run() {
    try {
      for (;;) {
        search();
        await_new_phase();
      }
    } catch (const Over&) {
      return;
    }
  }

 private:
  std::optional<double> slice() {
    const double from_s = monitor_.now_s();
    if (!steering_.step(slice_s)) throw Over();
    return monitor_.value(objective_, from_s, monitor_.now_s(), true);
  }

  /// Work is counted when it ends, so a trial runs from one such moment to another. The first also ends the old
  /// setting's.
  void await_progress(double patience_s) {
    for (const double until_s = monitor_.now_s() + patience_s; slice().value_or(0) == 0 && monitor_.now_s() < until_s;)
      continue;
  }

  /// Goes on for longer while the setting might be the best and its slices disagree.
  double measure(double least_s, std::optional<double> to_beat) {
    const double from_s = monitor_.now_s();
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (double length_s = 0;; length_s = monitor_.now_s() - from_s) {
      const std::optional<double> value = slice();
      if (value) std::tie(count, sum, squares) = std::tuple(count + 1, sum + *value, squares + *value * *value);
      if (length_s < least_s - slice_s || (value.value_or(0) == 0 && length_s < least_s + patience_s_) ||
          (count == 0 && length_s < patience_without_readings * patience_s_))
        continue;
      const double score =
          sign_ * monitor_.value(objective_, from_s, monitor_.now_s(), true).value_or(sign_ * -HUGE_VAL);
      const double error =
          count > 1 ? std::sqrt(std::max(squares / count - sum * sum / count / count, 0.0) / (count - 1)) : 0;
      if (!to_beat || error <= precision_ * std::abs(score) || score + losing_errors * error < *to_beat ||
          length_s >= longest_over_least_trial * least_s)
        return score;
    }
  }

  void change_to(const Setting& setting, const std::string& why) {
    std::vector<live::Change> changes;
    std::vector<std::string> texts;
    for (std::size_t i = 0; i < setting.size(); ++i) {
      if (setting[i] == setting_[i]) continue;
      const std::string value =
          axes_[i].is_whole ? fmt::format("{:.0f}", setting[i]) : fmt::format("{:.6g}", setting[i]);
      changes.push_back({steering_.policy.knobs[i].variable, "~" + value});
      texts.push_back(fmt::format("set {} = {}", changes.back().variable, value));
    }
    first_deed_ = steering_.result.deeds.size();
    if (changes.empty()) return;
    while (monitor_.session().is_pending()) slice();
    try {
      steering_.set(why, changes, texts);
    } catch (const Error&) {
      if (!monitor_.session().run_until(monitor_.session().now_s() + ending_grace_s) && monitor_.session().has_ended())
        throw Over();
      throw;
    }
    setting_ = setting;
  }

  void log_effect(std::optional<double> score) {
    const auto plain = [&](std::optional<double> value) {
      return value && std::isfinite(*value) ? std::optional(sign_ * *value) : std::nullopt;
    };
    std::vector<diagnosis::Deed>& deeds = steering_.result.deeds;
    for (std::size_t i = std::exchange(first_deed_, deeds.size()); i < deeds.size(); ++i) {
      if (!deeds[i].rule.starts_with("tune")) continue;
      deeds[i].effects = {{objective_.text(), plain(last_score_), plain(score)}};
      steering_.log.deed(deeds[i]);
    }
    last_score_ = score;
  }

  double trial(const Setting& setting, std::optional<double> to_beat) {
    change_to(setting, "tune");
    await_progress(patience_s_);
    const double score = measure(trial_s_, to_beat);
    log_effect(score);
    return score;
  }

  /// A program with long steps needs long trials.
  void find_pace() {
    const double longest_s =
        trials_to_find_pace * std::max(rules_.global("tuning-trial"), steering_.policy.window_s.value_or(0));
    await_progress(longest_s);
    const double from_s = monitor_.now_s();
    await_progress(longest_s);
    const double gap_s = monitor_.now_s() - from_s;
    trial_s_ = steering_.policy.window_s.value_or(rules_.global("tuning-trial"));
    patience_s_ = gap_s < longest_s ? std::max(patience_in_trials * trial_s_, patience_in_gaps * gap_s) : trial_s_;
  }

  void search() {
    find_pace();
    diagnosis::Tuning outcome{.before = sign_ * *(last_score_ = measure(trial_s_, std::nullopt))};
    Tuner tuner(axes_, [&](const Setting& setting, std::optional<double> to_beat) { return trial(setting, to_beat); });
    const Setting start = setting_;
    try {
      tuner.search(start);
      outcome.is_finished = true;
    } catch (const Over&) {
      log_effect(std::nullopt);
    }
    const auto best = tuner.best();
    // Also when time is up, the program is not left with whatever was being tried.
    for (int i = 0; i < most_landing_slices && monitor_.session().is_pending() &&
                    monitor_.session().run_until(monitor_.session().now_s() + slice_s);
         ++i)
      monitor_.session().read();
    if (!monitor_.session().has_ended()) change_to(best ? best->first : start, "tune: best");
    log_effect(best ? std::optional(best->second) : std::nullopt);
    if (!best) throw Over();
    for (std::size_t i = 0; i < axes_.size(); ++i)
      outcome.setting.emplace_back(steering_.policy.knobs[i].variable, best->first[i]);
    std::tie(outcome.time_s, outcome.best, outcome.trials) =
        std::tuple(monitor_.now_s(), sign_ * best->second, tuner.trials());
    steering_.log.tuning(steering_.result.tunings.emplace_back(outcome));
    if (!outcome.is_finished) throw Over();
  }

  void await_new_phase() {
    const double found = last_score_.value_or(0);
    const double least_change = rules_.global("phase-change");
    await_progress(patience_s_);
    std::vector<double> first(reference_windows);
    for (double& score : first) score = measure(trials_in_reference * trial_s_, std::nullopt);
    const double usual = median(first);
    // It may have changed during the search.
    if (std::abs(usual - found) > best_score_slack * least_change * std::abs(found)) return;
    const double band = std::max(least_change * std::abs(usual),
                                 band_over_scatter * (std::ranges::max(first) - std::ranges::min(first)));
    for (int run = 0; std::abs(run) < reference_windows;) {
      const double change = measure(trials_in_reference * trial_s_, std::nullopt) - usual;
      run = std::abs(change) <= band ? 0 : change > 0 ? std::max(run, 0) + 1 : std::min(run, 0) - 1;
    }
  }

  Steering& steering_;
  Monitor& monitor_;
  const Expression& objective_;
  rules::Engine rules_{findings::knowledge_files()};
  double sign_ = steering_.policy.minimises ? -1 : 1;
  double precision_ = rules_.global("tuning-precision");
  double trial_s_ = 0;
  double patience_s_ = 0;
  std::vector<Axis> axes_;
  Setting setting_;
  std::optional<double> last_score_;
  std::size_t first_deed_ = 0;
};

}  // namespace

void tune(Steering& steering) {
  if (steering.policy.objective) Tuning(steering, *steering.policy.objective).run();
}

}  // namespace culprit::steering
