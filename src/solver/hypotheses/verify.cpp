// Chitra's tests of a diagnosis: a user's claims (claims.cpp), whether measuring changed the run (perturbation.cpp),
// when each loss is (phases.cpp), and whether a suspect (suspects.hpp) is really a cause (here).
//
// Confirming a cause: if it holds the run up, delaying it slows the run down by what the replay predicts.

#include <fmt/format.h>

#include <cmath>

#include "base/statistics.hpp"
#include "solver/hypotheses/suspects.hpp"

namespace culprit::solver {
namespace {

using diagnosis::Verification;

constexpr int least_rounds = 2;
constexpr int most_rounds = 6;
/// Delays are multiples of the suspect's own time. This one is tried in the replay to see how exposed the suspect is.
constexpr double probing_factor = 0.25;
/// A smaller delay is lost in the noise, and a larger one makes another program of it.
constexpr double least_factor = 0.1;
constexpr double most_factor = 6;
/// Off the critical path the delay starts at this, and shrinks in these steps until it has this much room to spare.
constexpr double first_hidden_factor = 2;
constexpr double hidden_factor_step = 1.4;
constexpr double hidden_factor_room = 1.25;
/// A slowdown is real if it is this many times the noise.
constexpr Ns least_signal_over_noise = 2;
/// A delay that should stay hidden keeps this factor under the limit, so that noise does not pass it.
constexpr double hidden_exposure_margin = 2;
/// Other programs that take more than this share of the cores can hide a delay.
constexpr double most_others_share = 0.15;

bool was_crowded(const trace::Trace& trace) {
  const trace::Host& host = *trace.hosts.begin();
  Ns ours = 0;
  for (const trace::Timeline& timeline : trace.timelines)
    ours += timeline.usage.empty() ? 0 : timeline.usage.back().cpu;
  const Ns capacity = trace.wall * host.cores;
  const Ns others =
      capacity - host.idle.value_or(capacity) - host.launcher_cpu - portion(ours, trace.wall, trace.duration);
  return ratio(others, capacity) > most_others_share;
}

class Verifier {
 public:
  Verifier(Workspace& work, const Suspect& suspect) : work_(work), suspect_(suspect), plan_(work.main().plan) {
    plan_.sampler = wire::Sampler::timer;
    plan_.slow_hz = wire::Plan().slow_hz;
    const auto exposure_at = [&](double factor) {
      return ratio(suspect.slowdown(suspect.amount_for(factor)),
                   scaled(suspect.amount_for(factor).first, suspect.top_share()));
    };
    is_on_path_ = exposure_at(probing_factor) >= global("least-exposure");
    // A delay must stand out from the noise. But one that is off the critical path must stay off it.
    const Ns wanted = scaled(time_of_interest(work.main().recording.trace), global("verifying-slowdown"));
    factor_ = std::clamp(probing_factor * ratio(wanted, suspect.slowdown(suspect.amount_for(probing_factor))),
                         least_factor, most_factor);
    if (is_on_path_) return;
    for (factor_ = first_hidden_factor;
         factor_ > probing_factor &&
         exposure_at(factor_ * hidden_factor_room) >= global("least-exposure") / hidden_exposure_margin;)
      factor_ /= hidden_factor_step;
  }

  Verification run() {
    Verification result{.reason = "No run was left for it. Allow more with --max-runs."};
    for (int round = 0; round < most_rounds && work_.runs_left > 1; ++round) {
      for (const double share : round % 2 == 0 ? std::array{0.0, 1.0, 0.5} : std::array{0.5, 1.0, 0.0}) measure(share);
      if (undelayed_.empty() || delayed_.empty()) break;
      result = judge();
      if (!result.delay_s || (round + 1 >= least_rounds && result.verdict != "inconclusive")) break;
    }
    return result;
  }

 private:
  struct Delayed {
    double share;
    Ns time;
    Ns own;  ///< What the location with most of the delay got.
    Ns predicted;
    Ns longest;
  };

  [[nodiscard]] double global(const char* name) const { return work_.engine.global(name); }

  void measure(double share) {
    const std::optional<formats::Recording> run =
        run_trial(work_, plan_, share > 0 ? suspect_.delay_for(factor_ * share) : wire::Delay());
    if (!run) return;
    const record::Manifest& manifest = run->manifest;
    was_crowded_ |= was_crowded(run->trace);
    if (share == 0) return undelayed_.push_back(time_of_interest(run->trace));
    delayed_.push_back({share, time_of_interest(run->trace), scaled(manifest.delayed_ns, suspect_.top_share()),
                        suspect_.slowdown({manifest.delayed_ns, manifest.delays}),
                        suspect_.longest_slowdown({manifest.delayed_ns, manifest.delays})});
  }

  [[nodiscard]] Verification judge() const {
    // A busy machine only ever adds time, so the lower middle values are the truer.
    const Ns base = median(undelayed_);
    std::vector<Ns> deviations;
    deviations.reserve(undelayed_.size());
    for (const Ns time : undelayed_) deviations.push_back(std::abs(time - base));
    std::ranges::sort(deviations);
    const Ns noise =
        std::max(scaled(deviations[deviations.size() / 2], std::sqrt(2.0 / static_cast<double>(deviations.size()))),
                 scaled(base, global("timing-noise")));
    std::vector<double> agreements;
    std::vector<std::tuple<Ns, Ns, Ns>> fullest;
    for (const Delayed& one : delayed_) {
      agreements.push_back(ratio(one.time - base, std::clamp(one.time - base, one.predicted, one.longest)));
      if (one.share == delayed_.front().share) fullest.emplace_back(one.time - base, one.predicted, one.own);
    }
    const auto [measured, predicted, own] = median(fullest);
    if (own == 0)
      return {.reason =
                  "Its code could not be delayed: it is in a library that is loaded later, or hardly runs itself."};
    Verification result{"inconclusive", to_seconds(predicted), to_seconds(measured), to_seconds(own),
                        "The runs vary too much for that, or the replay misses something. Try an idle machine."};
    const double agreement = median(agreements);
    const double tolerance = global("verifying-tolerance");
    if (is_on_path_ && measured > least_signal_over_noise * noise && agreement > 1 / tolerance &&
        agreement < tolerance) {
      std::tie(result.verdict, result.reason) =
          std::pair("confirmed", "That confirms the cause, not the size of the gain.");
    } else if (is_on_path_ && !was_crowded_ &&
               static_cast<double>(measured + noise) * tolerance * tolerance < static_cast<double>(predicted)) {
      std::tie(result.verdict, result.reason) =
          std::pair("refuted", "So it does not hold the run up as the replay has it.");
    } else if (!is_on_path_ && own > least_signal_over_noise * noise &&
               ratio(measured, own) < global("least-exposure")) {
      std::tie(result.verdict, result.reason) =
          std::pair("refuted", "It is off the critical path, so making it faster would gain nothing.");
    }
    return result;
  }

  Workspace& work_;
  const Suspect& suspect_;
  wire::Plan plan_;
  bool is_on_path_ = false;
  bool was_crowded_ = false;
  double factor_ = 1;
  std::vector<Ns> undelayed_;
  std::vector<Delayed> delayed_;
};

Verification verify(Workspace& work, trace::StackId cause) {
  const Experiment& main = work.main();
  const trace::Trace& trace = main.recording.trace;
  if (!trace.complete || trace.duration != trace.wall || main.plan.only_thread != 0)
    return {.reason = "It takes a whole run, recorded in detail, to predict what a delay would do."};
  const Suspect suspect(main, cause);
  if (!suspect.can_be_delayed()) return {.reason = "None of its code was seen at work, so there is nothing to delay."};
  return Verifier(work, suspect).run();
}

}  // namespace

bool verify_causes(Workspace& work, const std::string& /*subject*/) {
  diagnosis::Diagnosis& diagnosis = work.diagnosis;
  std::vector<std::string> names = work.request.search.suspects;
  for (const std::string& claim : work.request.search.hypotheses) {
    for (const std::string& name : functions_in(claim)) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  for (const std::string& name : names) {
    const Verification& result =
        diagnosis.suspects.emplace_back(name, verify(work, stack_named(work.main(), name))).second;
    diagnosis.search.hypotheses.push_back({"holds_up_the_run", name, 0, diagnosis.run.wall_s,
                                           result.verdict == "inconclusive" ? "untested" : result.verdict,
                                           result.measured_s, result.predicted_s});
  }
  const auto most = static_cast<std::size_t>(work.engine.global("most-verified"));
  for (diagnosis::Finding& finding : diagnosis.findings | std::views::take(most))
    finding.verified = verify(work, work.main().analysis.candidates[finding.candidate].cause);
  return true;
}

}  // namespace culprit::solver
