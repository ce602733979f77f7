#include "models/difference.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/statistics.hpp"
#include "models/distributions.hpp"

namespace culprit::models {
namespace {

constexpr std::int64_t least_iterations = 4;
constexpr std::int64_t most_parts = 10;
/// Fewer values than this have none to spare.
constexpr std::size_t least_to_trim = 8;
/// One value in this many is dropped at each end, which is the usual 20% trimmed mean.
constexpr std::size_t values_per_trimmed = 5;
/// A call that recurs for less than one part in this many of the run does not mark its main loop.
constexpr Ns run_over_main_loop = 3;

/// Yuen's: the mean without the highest and lowest fifth, whose error comes from the values pulled in to the rest.
struct TrimmedMean {
  double mean;
  double squared_error;
  double freedom;
};

TrimmedMean trimmed_mean(std::vector<double> values) {
  std::ranges::sort(values);
  const std::size_t cut = values.size() < least_to_trim ? 0 : values.size() / values_per_trimmed;
  const Moments kept = moments_of(std::span(values).subspan(cut, values.size() - 2 * cut));
  const std::pair bounds{values[cut], values[values.size() - 1 - cut]};
  for (double& value : values) value = std::clamp(value, bounds.first, bounds.second);
  const Moments pulled = moments_of(values);
  return {kept.mean, pulled.variance * (pulled.count - 1) / kept.count / std::max(kept.count - 1, 1.0), kept.count - 1};
}

/// When the running count of some calls had which value.
using Beat = std::vector<std::pair<std::int64_t, Ns>>;

/// For each function and call, the site and location that has it most often over most of the run.
std::map<std::string, Beat> beats_of(const trace::Trace& trace) {
  std::map<std::string, Beat> beats;
  const Ns span = std::min(trace.focus_end, trace.duration) - trace.focus_begin;
  for (const trace::Timeline& timeline : trace.timelines) {
    std::map<trace::StackId, Beat> own;
    for (const trace::Call& call : timeline.calls.all()) {
      // A wait on a condition, or a poll, is made only when need be.
      const bool is_regular = call.action == trace::Action::meet || call.action == trace::Action::notify ||
                              call.action == trace::Action::sleep || call.action == trace::Action::io ||
                              (call.action == trace::Action::await && call.paradigm == trace::Paradigm::mpi);
      if (!is_regular || !call.stack || call.implied || call.count == 0) continue;
      Beat& beat = own[call.stack];
      beat.emplace_back((beat.empty() ? 0 : beat.back().first) + call.count, call.folded ? call.to : call.end);
    }
    for (auto& [stack, beat] : own) {
      if (beat.size() < 2 || beat.back().first < least_iterations ||
          (beat.back().second - beat.front().second) * run_over_main_loop < span)
        continue;
      const std::string caller = trace.code.name_of(trace.code.user_caller(stack));
      Beat& known = beats[caller.empty() ? trace.code.name_of(stack)
                                         : fmt::format("{} in {}", trace.code.name_of(stack), caller)];
      if (known.empty() || beat.back().first > known.back().first) known = std::move(beat);
    }
  }
  return beats;
}

std::vector<double> times_of(const Beat& beat, double scale) {
  const std::int64_t steps = std::ssize(beat) - 1;
  const std::int64_t parts = std::min(steps, most_parts);
  std::vector<double> times;
  for (std::int64_t part = 0; part < parts; ++part) {
    const auto& [first, from] = beat[steps * part / parts];
    const auto& [last, to] = beat[steps * (part + 1) / parts];
    times.push_back(to_seconds(to - from) / static_cast<double>(last - first) * scale);
  }
  return times;
}

}  // namespace

Difference paired_difference(const std::vector<double>& before, const std::vector<double>& after, double miss) {
  std::vector<double> gains(before.size());
  std::ranges::transform(before, after, gains.begin(), std::minus());
  const TrimmedMean gain = trimmed_mean(gains);
  const double width = student_width(gain.freedom, miss) * std::sqrt(gain.squared_error);
  return {gain.mean, gain.mean - width, gain.mean + width};
}

Difference paired_share(const std::vector<double>& before, const std::vector<double>& after, double miss) {
  const auto logarithms = [](std::vector<double> times) {
    for (double& time : times) time = std::log(time);
    return times;
  };
  const Difference logs = paired_difference(logarithms(before), logarithms(after), miss);
  return {-std::expm1(-logs.gain), -std::expm1(-logs.low), -std::expm1(-logs.high)};
}

Difference unpaired_difference(const std::vector<double>& before, const std::vector<double>& after, double miss) {
  const Moments one = moments_of(before);
  const Moments other = moments_of(after);
  const double error = std::sqrt(one.variance / one.count + other.variance / other.count);
  const double width = student_width(std::min(one.count, other.count) - 1, miss) * error;
  return {one.mean - other.mean, one.mean - other.mean - width, one.mean - other.mean + width};
}

std::optional<Iterations> common_iterations(const trace::Trace& before, const trace::Trace& after) {
  const std::array traces{&before, &after};
  if (Iterations steps{"their steps"}; before.devices.size() > 0 && after.devices.size() > 0) {
    for (std::size_t i = 0; i < 2; ++i) {
      for (const trace::Iteration& one : traces[i]->iterations) {
        if (one.begin >= traces[i]->focus_begin) steps.times[i].push_back(to_seconds(one.end - one.begin));
      }
      steps.counts[i] = std::ssize(steps.times[i]);
    }
    return std::ranges::min(steps.counts) > 1 ? std::optional(steps) : std::nullopt;
  }
  const std::array beats{beats_of(before), beats_of(after)};
  std::map<std::string, std::int64_t> common;
  for (const auto& [name, beat] : beats[0]) {
    if (beats[1].contains(name)) common[name] = std::min(beat.back().first, beats[1].at(name).back().first);
  }
  std::map<std::string, std::int64_t> marks = before.progress;
  std::erase_if(marks, [&](const auto& mark) { return !after.progress.contains(mark.first); });
  if (common.empty() && marks.empty()) return std::nullopt;

  Iterations iterations{marks.empty() ? heaviest(common) : fmt::format("the mark '{}'", heaviest(marks))};
  for (std::size_t i = 0; i < 2; ++i) {
    const trace::Trace& trace = *traces[i];
    const Beat* beat = common.empty() ? nullptr : &beats[i].at(heaviest(common));
    const std::int64_t count = marks.empty() ? beat->back().first : trace.progress.at(heaviest(marks));
    iterations.counts[i] = portion(count, trace.wall, trace.duration);
    // Marks are only counted, so the calls still show how much the pace varies.
    iterations.times[i] = beat != nullptr ? times_of(*beat, ratio(beat->back().first, count))
                                          : std::vector(2, ratio(trace.duration, count) / second);
  }
  return iterations;
}

}  // namespace culprit::models
