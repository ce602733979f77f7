// What if work ran as fast beside other work as it does alone? A step that is repeated, sometimes alone and sometimes
// not, shows that within one run. Otherwise the solver may get it from a run on one core.

#include "analysis/fixes/proposers.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// Shorter steps are too much of their own start.
constexpr Ns shortest_compared_step = 500 * microsecond;
/// A step ran alone if others worked for less than this share of it, and beside them if for all but this share.
constexpr double most_company = 0.15;
constexpr std::size_t least_compared_steps = 8;
/// Steps are of one size if their quartiles are within this factor.
constexpr double widest_quartiles = 1.2;
/// Less than this factor is within what a core's speed drifts by.
constexpr double least_inflation = 1.3;
constexpr double lower_quartile = 0.25;
constexpr double upper_quartile = 0.75;

/// The time that all locations together have spent between their calls, up to any moment.
class WorkClock {
 public:
  explicit WorkClock(const Script& script) {
    std::vector<std::pair<Ns, int>> changes;
    for (const Column<Step>& steps : script.steps) {
      for (std::size_t i = 1; i < steps.size(); ++i) {
        if (steps[i].work() < shortest_compared_step) continue;
        changes.emplace_back(steps[i - 1].end, 1);
        changes.emplace_back(steps[i].begin, -1);
      }
    }
    std::ranges::sort(changes);
    for (int working = 0; const auto& [time, change] : changes) {
      sums_.emplace_back(time, sums_.empty() ? 0 : sums_.back().second + working * (time - sums_.back().first));
      working += change;
    }
  }

  /// Only for the ends of the steps that are long enough.
  [[nodiscard]] Ns at(Ns time) const {
    return std::ranges::lower_bound(sums_, time, {}, &std::pair<Ns, Ns>::first)->second;
  }

 private:
  std::vector<std::pair<Ns, Ns>> sums_;
};

/// The work in the steps of one team between the same two calls.
struct Repeats {
  std::vector<Ns> alone, beside;
  std::map<Ns, bool> were_alone;  ///< By when each began.
  LocationId location;

  /// They must alternate, since a phase that runs alone may well do other things than one that does not.
  [[nodiscard]] bool are_comparable() const {
    const auto is_of_one_size = [](const std::vector<Ns>& times) {
      return times.size() >= least_compared_steps &&
             quantile(times, upper_quartile) < scaled(quantile(times, lower_quartile), widest_quartiles);
    };
    std::size_t changes = 0;
    for (bool last = false; const auto& [time, was_alone] : were_alone)
      changes += std::exchange(last, was_alone) != was_alone ? 1 : 0;
    return is_of_one_size(alone) && is_of_one_size(beside) && changes >= 2 * least_compared_steps;
  }
};

std::map<std::tuple<TeamId, StackId, StackId>, Repeats> list_repeats(const Model& model) {
  const Script& script = model.typical();
  const WorkClock clock(script);
  std::map<std::tuple<TeamId, StackId, StackId>, Repeats> all;
  for (const LocationId id : script.steps.ids()) {
    const Column<Step>& steps = script.steps[id];
    for (std::size_t i = 1; i < steps.size(); ++i) {
      const Ns from = steps[i - 1].end;
      const Ns to = steps[i].begin;
      if (steps[i].work() < shortest_compared_step || model.shape(steps[i]).folded) continue;
      Repeats& repeats = all[{model.teams[id], model.shape(steps[i - 1]).stack, model.shape(steps[i]).stack}];
      repeats.location = id;
      const double company = ratio(clock.at(to) - clock.at(from), to - from) - 1;
      if (company >= most_company && company <= 1 - most_company) continue;
      repeats.were_alone[from] = company < most_company;
      (company < most_company ? repeats.alone : repeats.beside).push_back(steps[i].work());
    }
  }
  return all;
}

/// Spread over `slots`, work that runs `factor` times as long gains that much less.
void allow_for_inflation(const Model& model, double factor, Candidate& candidate) {
  int slots = 0;
  for_each_edit<Spread>(candidate.fix, [&](const Spread& spread) { slots = std::max(slots, spread.slots); });
  if (slots < 2) return;
  const Ns most = scaled(candidate.prediction.gain, std::max(1 - (factor - 1) / (slots - 1), 0.0));
  candidate.prediction = predict_within(model, candidate.fix, Bound::inflation, most);
}

}  // namespace

void add_inflation(const Trace& trace, const Table<LocationId, Profile>& profiles, const Model& model,
                   const std::map<std::string, double>& shares_left, std::vector<Candidate>& candidates) {
  const auto name_of = [&](StackId stack) { return trace.code.name_of(trace.code.site(stack)); };
  Candidate candidate{.shape = "inflation", .to = trace.duration};
  Profile excess;
  std::map<LocationId, Ns> lost;
  Ns inflated = 0;
  for (const LocationId id : trace.locations.ids()) {
    for (const auto& [item, time] : profiles[id]) {
      const auto left = item.activity == Activity::user ? shares_left.find(name_of(item.stack)) : shares_left.end();
      if (left == shares_left.end()) continue;
      inflated += time;
      lost[id] += scaled(time, 1 - left->second);
      excess[item] += scaled(time, 1 - left->second);
    }
  }
  if (total(lost) <= 0) return;
  for (const auto& [id, time] : lost) {
    candidate.fix.emplace_back(Scale{{.activities = {Activity::user}, .locations = {id}},
                                     1 - ratio(time, time_in(profiles[id], {Activity::user}))});
  }
  candidate.breakdown = join_nameless(trace.code, excess_of(trace.code, excess));
  candidate.symptom = candidate.cause = candidate.breakdown.front().stack;
  candidate.waiters = candidate.locations = notable(lost);
  candidate.lost = portion(total(lost), trace.wall, trace.duration);
  candidate.prediction = predict(model, candidate.fix);
  const double factor = ratio(inflated, inflated - total(lost));
  candidate.measures["inflation"] = factor;
  bool is_from_sharing = false;
  for (Candidate& other : candidates) {
    if (!other.cause || !shares_left.contains(name_of(other.cause))) continue;
    if (other.shape == "excess") allow_for_inflation(model, factor, other);
    // A shared line explains it, and this is a better price for that than a calibration gives.
    if (other.shape != "sharing" || std::exchange(is_from_sharing, true)) continue;
    std::tie(other.fix, other.prediction, other.lost) = std::tie(candidate.fix, candidate.prediction, candidate.lost);
  }
  if (!is_from_sharing) candidates.push_back(std::move(candidate));
}

void find_inflation(const RunSummary& run, std::vector<Candidate>& candidates) {
  std::map<FunctionId, Ns> excesses;
  for (const auto& [key, repeats] : list_repeats(*run.model)) {
    if (!repeats.are_comparable() || ratio(median(repeats.beside), median(repeats.alone)) < least_inflation) continue;
    const Ns excess = (median(repeats.beside) - median(repeats.alone)) * std::ssize(repeats.beside);
    const Window& window = run.model->typical().window;
    excesses[run.teams.summaries[repeats.location].dominant] +=
        portion(excess, run.trace.duration, window.to - window.from);
  }
  std::map<std::string, double> shares_left;
  for (const auto& [function, excess] : excesses) {
    Ns time = 0;
    for (const auto& [item, own] : run.profile)
      time += item.activity == Activity::user && run.site_function(item.stack) == function ? own : 0;
    if (function && excess < time) shares_left[run.trace.code.function(function).name] = 1 - ratio(excess, time);
  }
  if (!shares_left.empty()) add_inflation(run.trace, run.profiles, *run.model, shares_left, candidates);
}

}  // namespace culprit::analysis
