#include "analysis/predict/idle_waits.hpp"

#include "analysis/causes/groups.hpp"
#include "base/sort.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A location with less of a window than this in such waits holds no replay back by much.
constexpr double least_idle_share = 0.1;

bool is_untied(const Model& model, const Step& step) {
  return step.lag > 0 && step.passes == 0 && model.shape(step).is_idle && !model.shape(step).is_deadline;
}

struct Anchor {
  Ns time = 0;
  LocationId location;
  Step* step = nullptr;
};

/// What idle waits can be tied to. A team that mostly sleeps only marks the time, except when it wakes another.
class Progress {
 public:
  Progress(const Teams& teams, const Model& model, Script& script) {
    Intervals working;
    for (const LocationId id : script.steps.ids()) {
      const bool marks_time = teams.of(id).mostly_sleeps();
      Ns gap_begin = model.trace.locations[id].begin;
      for (Step& step : script.steps[id]) {
        if (marks_time && model.shape(step).action != Action::notify) continue;
        if (step.opens == 0 || script.gate_needs[step.opens] == 1) anchors_.push_back({step.begin, id, &step});
        if (teams.of(id).is_working && !marks_time) {
          add(working, std::max(gap_begin, step.begin - step.cpu), step.begin);
          if (model.shape(step).activity == Activity::io) add(working, step.ready, step.end);
        }
        gap_begin = std::max(gap_begin, step.end);
      }
    }
    sort_by(anchors_, &Anchor::time);
    working_ = unite(std::move(working));
  }

  /// The last step of another location that began during the wait, or null.
  [[nodiscard]] Step* last_during(LocationId waiter, const Step& wait) const {
    auto at = std::ranges::upper_bound(anchors_, wait.ready, {}, &Anchor::time);
    while (at != anchors_.begin() && (--at)->time > wait.begin) {
      if (at->location != waiter) return at->step;
    }
    return nullptr;
  }

  [[nodiscard]] Ns time_without_work(Ns from, Ns to) const {
    Ns time = to - from;
    for (auto at = std::ranges::upper_bound(working_, from, {}, &std::pair<Ns, Ns>::second);
         at != working_.end() && at->first < to; ++at)
      time -= overlap(at->first, at->second, from, to);
    return time;
  }

 private:
  static void add(Intervals& intervals, Ns from, Ns to) {
    if (from < to) intervals.emplace_back(from, to);
  }

  std::vector<Anchor> anchors_;
  Intervals working_;
};

void tie(const Progress& progress, LocationId id, Step& wait, Script& script) {
  Step* anchor = progress.last_during(id, wait);
  const Ns from = anchor != nullptr ? anchor->begin : wait.ready - wait.lag;
  const Ns left = std::min(progress.time_without_work(from, wait.ready), wait.lag);
  wait.lag = anchor != nullptr ? 0 : left;
  if (anchor == nullptr) return;
  if (anchor->opens == 0) {
    anchor->opens = static_cast<Gate>(script.gate_needs.size());
    script.gate_needs.push_back(1);
  }
  wait.passes = anchor->opens;
  wait.call_blocked += left;
}

}  // namespace

void tie_idle_waits(const Teams& teams, Model& model) {
  if (!model.trace.has_cpu_times) return;
  for (Script& script : model.steps.scripts) {
    std::optional<Progress> progress;
    for (const LocationId id : script.steps.ids()) {
      if (teams.works(model.trace, id)) continue;
      Ns idle = 0;
      for (const Step& step : script.steps[id]) idle += is_untied(model, step) ? step.lag : 0;
      if (ratio(idle, script.window.to - script.window.from) < least_idle_share) continue;
      if (!progress) progress.emplace(teams, model, script);
      for (Step& step : script.steps[id]) {
        if (is_untied(model, step)) tie(*progress, id, step, script);
      }
    }
  }
}

}  // namespace culprit::analysis
