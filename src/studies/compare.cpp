// The strong hypothesis: a change makes the program faster.

#include <fmt/format.h>

#include <random>

#include "analysis/latency/latency.hpp"
#include "base/error.hpp"
#include "base/progress.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "models/difference.hpp"
#include "models/distributions.hpp"
#include "solver/experiments/inputs.hpp"
#include "studies/devices.hpp"
#include "studies/studies.hpp"

namespace culprit::studies {
namespace {

using diagnosis::Comparison;
using diagnosis::Finding;
using models::Difference;

constexpr int fewest_pairs = 3;
/// No affordable number of runs tells times apart that are closer than this share.
constexpr double finest_margin = 0.005;
/// Two recordings are compared only once, so their interval may miss one time in 20.
constexpr double iterations_miss = 0.05;
/// One run of each is less sure than many, so they count as the same within this many margins.
constexpr double single_run_margin = 2;

void match_findings(Comparison& result) {
  const std::vector<Finding>& before = result.before.findings;
  const std::vector<Finding>& after = result.after.findings;
  std::set<std::size_t> unmatched;
  for (std::size_t i = 0; i < after.size(); ++i) unmatched.insert(i);
  double predicted = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    // A fix moves lines, so a cause is known by its function or its object.
    const auto same = std::ranges::find_if(unmatched, [&](std::size_t other) {
      return after[other].kind == before[i].kind &&
             (after[other].cause.function == before[i].cause.function ||
              (before[i].kind == "lock_contention" && !before[i].object.empty() &&
               after[other].object == before[i].object));
    });
    predicted += before[i].gain_s - (same == unmatched.end() ? 0 : std::min(after[*same].gain_s, before[i].gain_s));
    if (same == unmatched.end()) {
      result.gone.push_back(i);
    } else {
      result.left.emplace_back(i, unmatched.extract(same).value());
    }
  }
  result.added.assign(unmatched.begin(), unmatched.end());
  if (!before.empty() && result.function.empty())
    result.predicted_s = std::min(predicted, result.before.combined_gain_s.value_or(predicted));
}

void judge(const Difference& difference, double before_s, double margin, Comparison& result) {
  std::tie(result.gain_s, result.gain_low_s, result.gain_high_s) =
      std::tie(difference.gain, difference.low, difference.high);
  std::tie(result.before_s, result.after_s) = std::pair(before_s, before_s - difference.gain);
  const double bound = margin * before_s;
  result.verdict = difference.low > -bound && difference.high < bound ? "same"
                   : difference.low > 0 && difference.gain > bound    ? "faster"
                   : difference.high < 0 && difference.gain < -bound  ? "slower"
                                                                      : "inconclusive";
}

Error nothing_measured(const solver::SearchOptions& search, const std::string& where) {
  const bool is_latency = !search.latency.empty();
  return Error(
      fmt::format("{}: no call of {} was seen in {}. Name a function that is called there and is not inlined{}.",
                  is_latency ? "--latency" : "--progress", is_latency ? search.latency : search.progress, where,
                  is_latency ? "" : ", or for a trace a mark of culprit_progress"));
}

/// Runs the command with nothing in it but the probe that the comparison needs, and adds the time that is compared.
record::Manifest time_once(const solver::Request& request, std::vector<double>& times) {
  const solver::SearchOptions& search = request.search;
  steering::Counter counter;
  record::Extras extras;
  if (!search.latency.empty()) counter.add(solver::latency_measure(search));
  if (!search.progress.empty()) counter.add(solver::progress_measure(search));
  if (!counter.measures().empty())
    extras.watch = [&](pid_t id, Ns time, wire::Rows& /*rows*/) { counter.watch(id, time); };
  record::Manifest run = record::time_alone(request.command, extras);
  counter.stop();
  const double rate = counter.mean(solver::progress_measure(search)).value_or(0);
  if (!extras.watch || !run.is_sound()) {
    times.push_back(to_seconds(run.end_ns - run.begin_ns));
  } else if (!counter.requests.empty()) {
    std::vector<trace::Request> requests;
    requests.reserve(counter.requests.size());
    for (const wire::RequestRow& row : counter.requests)
      requests.push_back({trace::LocationId(row.thread), row.time_ns, row.time_ns + row.duration_ns, row.duration_ns});
    times.push_back(analysis::tail_of(std::move(requests)));
  } else if (rate > 0) {
    times.push_back(1 / rate);
  } else {
    throw nothing_measured(search, shell_join(run.command));
  }
  return run;
}

class Timing {
 public:
  Timing(const rules::Engine& engine, const Budget& budget, Comparison& result)
      : engine_(engine), budget_(budget), result_(result), began_(monotonic_now()) {}

  void run(const std::array<const solver::Request*, 2>& sides, const solver::StandardInput& input,
           const Announce& announce) {
    const int most_pairs =
        (budget_.runs > 0 ? budget_.runs - 2 : static_cast<int>(engine_.global("comparing-runs"))) / 2;
    std::mt19937 draw(monotonic_now());
    while (result_.pairs < most_pairs && !is_over()) {
      announce(progress_line(fmt::format("Pair {} of at most {}", result_.pairs + 1, most_pairs),
                             ratio(result_.pairs, most_pairs)));
      const std::size_t first = draw() % 2;
      for (const std::size_t side : {first, 1 - first}) {
        input.rewind();
        const record::Manifest run = time_once(*sides[side], times_[side]);
        if (run.is_sound()) continue;
        result_.verdict = "inconclusive";
        result_.exit_status = run.exit_status != 0 ? run.exit_status : 130;
        return;
      }
      if (++result_.pairs >= fewest_pairs)
        judge(models::paired_difference(times_[0], times_[1], engine_.global("comparing-miss")), median(times_[0]),
              margin(), result_);
    }
    if (result_.verdict == "inconclusive")
      result_.reason = fmt::format(
          "{} pairs of runs did not decide it. Allow more with --max-runs and --for, or use an idle machine.",
          result_.pairs);
  }

 private:
  [[nodiscard]] double margin() const {
    return std::min(engine_.global("same-within"), std::max(budget_.slower.value_or(1), finest_margin));
  }

  [[nodiscard]] bool is_over() const {
    if (result_.pairs < engine_.global("least-pairs")) return false;
    const double limit = -budget_.slower.value_or(0) * result_.before_s.value_or(0);
    const bool decides_gate = !budget_.slower || result_.gain_low_s > limit || result_.gain_high_s < limit;
    const Ns allowed = budget_.time > 0   ? budget_.time
                       : budget_.runs > 0 ? std::numeric_limits<Ns>::max()
                                          : scaled(second, engine_.global("comparing-time"));
    return (result_.verdict != "inconclusive" && decides_gate) || monotonic_now() - began_ > allowed;
  }

  const rules::Engine& engine_;
  const Budget& budget_;
  Comparison& result_;
  Ns began_;
  std::array<std::vector<double>, 2> times_;
};

void compare_traces(const rules::Engine& engine, const trace::Trace& before, const trace::Trace& after,
                    Comparison& result) {
  const std::optional<models::Iterations> iterations = models::common_iterations(before, after);
  double before_s = to_seconds(solver::time_of_interest(before));
  const double whole_gain = before_s - to_seconds(solver::time_of_interest(after));
  double width = before_s * engine.global("single-run-noise");
  double gain = whole_gain;
  if (iterations) {
    std::tie(result.iteration, result.iterations) = std::tie(iterations->name, iterations->counts);
    const auto count = static_cast<double>(iterations->counts[0]);
    const Difference each = models::unpaired_difference(iterations->times[0], iterations->times[1], iterations_miss);
    // The stretches of one run cannot show how much two runs differ by chance.
    width = std::hypot((each.high - each.gain) * count, before_s * engine.global("timing-noise"));
    if (iterations->counts[0] != iterations->counts[1]) {
      gain = each.gain * count;
      before_s = models::moments_of(iterations->times[0]).mean * count;
      if (gain * whole_gain < 0 && !iterations->name.starts_with("the mark"))
        result.warnings.emplace_back(
            "The whole runs differ the other way. If the change alters how much an iteration does, mark the work with "
            "culprit_progress, or compare commands.");
    }
  } else if (!before.complete || !after.complete) {
    result.reason = "A run is incomplete, and they have no iterations to compare by. Mark those with culprit_progress.";
    return;
  }
  judge({gain, gain - width, gain + width}, before_s, single_run_margin * engine.global("same-within"), result);
  if (result.verdict == "inconclusive")
    result.reason = "One run of each cannot decide it. Compare the commands, with --before and --after.";
}

/// Two recordings, by their latency or their progress.
void compare_calls(const rules::Engine& engine, const solver::SearchOptions& search, Comparison& result) {
  const auto time_in = [&](const diagnosis::Diagnosis& side) {
    if (!search.latency.empty() && side.latency) return side.latency->p99_s;
    const auto mark = std::ranges::find(side.progress, search.progress, &diagnosis::Progress::name);
    if (mark == side.progress.end() || mark->count == 0) throw nothing_measured(search, shell_join(side.run.paths));
    return side.run.wall_s / static_cast<double>(mark->count);
  };
  const double before_s = time_in(result.before);
  const double gain = before_s - time_in(result.after);
  const double width = before_s * engine.global(search.latency.empty() ? "single-run-noise" : "single-tail-noise");
  judge({gain, gain - width, gain + width}, before_s, single_run_margin * engine.global("same-within"), result);
  if (result.verdict == "inconclusive")
    result.reason = "One run of each cannot decide it. Compare the commands, with --before and --after.";
}

bool has_hung(const Comparison& result) { return result.before.verdict == "hung" || result.after.verdict == "hung"; }

diagnosis::Gate gate_of(const Comparison& result, double limit) {
  const diagnosis::Run& before = result.before.run;
  const diagnosis::Run& after = result.after.run;
  if (result.exit_status != 0 || before.exit_status.value_or(0) != 0 || after.exit_status.value_or(0) != 0)
    return {false, "a run failed."};
  if (has_hung(result)) return {false, "a run hung."};
  if (!before.complete || !after.complete) return {false, "a run is incomplete."};
  const double bound = -limit * result.before_s.value_or(0);
  if (result.gain_s && result.gain_high_s < bound)
    return {false, fmt::format("the whole interval is more than {} slower.", format_share(limit))};
  if (result.gain_low_s > bound) return {true, fmt::format("it is not more than {} slower.", format_share(limit))};
  if (result.verdict == "inconclusive") return {false, "the comparison is inconclusive."};
  return {true, fmt::format("a part of the interval is less than {} slower.", format_share(limit))};
}

}  // namespace

Comparison compare(const solver::Request& before, const solver::Request& after, const Budget& budget,
                   const Announce& announce) {
  const rules::Engine engine(before.knowledge, before.search.knowledge);
  const bool runs = !before.command.empty();
  solver::StandardInput input;
  if (runs && !input.mark())
    throw Error("a comparison runs the commands many times, but their input is a pipe. Give them a file.");
  Comparison result{.function = before.search.latency + before.search.progress};
  if (!result.function.empty()) result.measure = before.search.latency.empty() ? "time_per_call" : "p99";
  std::array<solver::Solved, 2> solved;
  for (std::size_t side = 0; side < 2 && result.exit_status == 0; ++side) {
    if (runs) announce(side == 0 ? "Diagnosing the command before" : "Diagnosing the command after");
    input.rewind();
    solved[side] = solver::solve(side == 0 ? before : after);
    (side == 0 ? result.before : result.after) = solved[side].diagnosis;
    const record::Manifest& manifest = solved[side].main->recording.manifest;
    if (runs && !manifest.is_sound()) result.exit_status = manifest.exit_status != 0 ? manifest.exit_status : 130;
  }
  if (result.exit_status == 0) {
    match_findings(result);
    result.device_changes = compare_devices(result.before, result.after, engine.global("least-cost"));
    if (!runs && !has_hung(result) && !result.function.empty()) compare_calls(engine, before.search, result);
    if (!runs && !has_hung(result) && result.function.empty())
      compare_traces(engine, solved[0].main->recording.trace, solved[1].main->recording.trace, result);
    // Their memory would slow each fork.
    for (const solver::Solved& one : solved) {
      one.main->recording = {};
      one.main->analysis = {.measures = std::move(one.main->analysis.measures)};
    }
    if (has_hung(result)) {
      result.verdict = "inconclusive";
      result.reason = "A run hung, so its time is that of whatever ended it. Diagnose that command alone.";
    } else if (runs) {
      Timing(engine, budget, result).run({&before, &after}, input, announce);
    }
  }
  for (std::size_t side = 0; side < 2; ++side) {
    const auto warning = solver::keep(side == 0 ? before : after, solved[side]);
    if (warning && std::ranges::count(result.warnings, *warning) == 0) result.warnings.push_back(*warning);
    diagnosis::Diagnosis& shown = side == 0 ? result.before : result.after;
    std::tie(shown.run, shown.search) = std::tie(solved[side].diagnosis.run, solved[side].diagnosis.search);
  }
  if (result.exit_status != 0)
    result.reason = fmt::format("A run ended with status {}, so no more were made.", result.exit_status);
  if (budget.slower) result.gate = gate_of(result, *budget.slower);
  return result;
}

}  // namespace culprit::studies
