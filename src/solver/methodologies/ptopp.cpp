// Which of a parameter's values is best and, if it counts threads, where speed-up is lost.
// With perfect scaling, each function's time summed over threads would stay what it is in the
// first run. What it has beyond that, divided by the number of threads, is wall time lost.

#include "base/sort.hpp"
#include "base/statistics.hpp"
#include "solver/workspace.hpp"

namespace culprit::solver {
namespace {

using Key = std::pair<std::string, std::string>;  ///< A function, and what its time is lost to.

const char* cause_of(analysis::Activity activity) {
  using analysis::Activity;
  switch (activity) {
    case Activity::user:
    case Activity::kernel: return "more_work";
    case Activity::fault: return "page_faults";
    case Activity::transfer: return "communication";
    case Activity::sync: return "synchronisation";
    case Activity::spin: return "spinning";
    case Activity::runnable: return "too_few_cores";
    default: return "blocking";
  }
}

struct Account {
  std::map<Key, Ns> times;
  std::map<Key, diagnosis::Site> sites;
};

Account account_of(const Experiment& experiment, bool counts_waits) {
  const trace::Trace& trace = experiment.recording.trace;
  std::map<Key, std::map<trace::StackId, Ns>> stacks;
  const auto add = [&](trace::StackId stack, const char* cause, Ns time) {
    stacks[{trace.code.name_of(trace.code.site(stack)), cause}][stack] += time;
  };
  for (const analysis::Profile& profile : experiment.analysis.profiles) {
    for (const auto& [item, time] : profile)
      add(item.stack, cause_of(item.activity), portion(time, trace.wall, trace.duration));
  }
  for (const analysis::Loss& loss : experiment.analysis.losses) {
    if (counts_waits && loss.stack) add(loss.stack, loss.kind, loss.time);
  }
  Account account;
  for (const auto& [key, own] : stacks)
    std::tie(account.times[key], account.sites[key]) = std::pair(total(own), trace.code.describe(heaviest(own)));
  return account;
}

double threads_of(const Experiment& experiment) { return std::max(experiment.analysis.measures.at("threads"), 1.0); }

double width_of(const Experiment& experiment) {
  const double stated = std::strtod(experiment.setting.c_str(), nullptr);
  return experiment.setting == "serial" ? 1 : stated >= 1 ? stated : threads_of(experiment);
}

/// Whether the parameter counts threads or ranks, so that a larger value should be that many times as fast.
bool counts_threads(const std::vector<const Experiment*>& runs) {
  const auto [least, most] = std::ranges::minmax(runs, {}, [](const Experiment* one) { return width_of(*one); });
  const auto size = [](const Experiment* one) { return static_cast<double>(one->recording.trace.locations.size()); };
  return (threads_of(*most) > threads_of(*least) || size(most) > size(least)) && size(most) >= width_of(*most);
}

/// In the order in which the values were given. Each that loses has what it spends most extra time on.
void name_best_value(Workspace& work, const std::vector<const Experiment*>& all) {
  std::vector<const Experiment*> runs;
  for (const diagnosis::Experiment& row : work.diagnosis.search.experiments) {
    const auto found = work.experiments.find(row.name);
    if (found != work.experiments.end() && std::ranges::count(all, found->second.get()) > 0 && row.name != "serial" &&
        found->second->recording.manifest.is_sound())
      runs.push_back(found->second.get());
  }
  if (work.request.search.values.size() < 2 || runs.size() < 2) return;
  const auto wall_of = [](const Experiment* one) { return one->recording.trace.wall; };
  const Experiment* best = std::ranges::min(runs, {}, wall_of);
  work.diagnosis.best = {work.request.search.parameter, best->setting,
                         to_seconds(wall_of(runs.front()) - wall_of(best))};
  const Account least = account_of(*best, true);
  diagnosis::Table table{
      "values", "The values, and why each loses:", {"value", "wall_s", "lost_s", "cause", "function"}};
  for (const Experiment* run : runs) {
    std::map<Key, Ns> extra;
    for (const auto& [key, time] : account_of(*run, true).times)
      extra[key] =
          scaled(time, 1 / std::min(threads_of(*run), run->analysis.measures.at("cores"))) -
          scaled(value_at(least.times, key), 1 / std::min(threads_of(*best), best->analysis.measures.at("cores")));
    Key reason = heaviest(extra);
    const Ns lost = wall_of(run) - wall_of(best);
    if (reason.second == "more_work" && threads_of(*run) < threads_of(*best)) reason.second = "fewer_threads";
    if (ratio(lost, wall_of(best)) < work.engine.global("single-run-noise"))
      reason = {"", run == best ? "" : "within_noise"};
    table.rows.push_back({run->setting, to_seconds(wall_of(run)), to_seconds(lost), reason.second, reason.first});
  }
  work.diagnosis.tables.push_back(table);
}

}  // namespace

bool compare_runs(Workspace& work, const std::string& /*subject*/) {
  std::vector<const Experiment*> runs;
  for (const auto& [name, experiment] : work.experiments) {
    if (experiment->is_analysed) runs.push_back(experiment.get());
  }
  if (runs.size() < 2) {
    work.diagnosis.warnings.emplace_back(
        "Speed-up needs two runs, and there was one. Check that the program succeeds, and that --max-runs allows "
        "more.");
    return true;
  }
  name_best_value(work, runs);
  if (work.request.search.serial_command.empty() && !counts_threads(runs)) return true;
  sort_by(runs, [](const Experiment* one) { return std::pair(one->setting != "serial", width_of(*one)); });
  const Experiment& base = *runs.front();
  const Account before = account_of(base, width_of(base) > 1);
  diagnosis::Table speedup{"speedup", "Speed-up:", {"setting", "threads", "wall_s", "speedup", "efficiency_share"}};
  diagnosis::Table losses{"speedup_losses",
                          "Where speed-up is lost, against the first run:",
                          {"setting", "lost_s", "cause", "function", "file", "line"}};
  for (const Experiment* run : runs) {
    const Ns wall = run->recording.trace.wall;
    const double gain = ratio(base.recording.trace.wall, wall);
    const std::string setting = run->setting.empty() ? "parallel" : run->setting;
    speedup.rows.push_back({setting, width_of(*run), to_seconds(wall), gain, gain * width_of(base) / width_of(*run)});
    if (run == &base) continue;
    Account after = account_of(*run, true);
    for (auto& [key, time] : after.times) time = scaled(time - value_at(before.times, key), 1 / width_of(*run));
    for (const auto& [key, time] : ranked(after.times)) {
      const diagnosis::Site& site = after.sites[key];
      if (ratio(time, wall) < work.engine.global("least-speedup-loss")) break;
      losses.rows.push_back({setting, to_seconds(time), key.second, site.function, site.file,
                             site.line > 0 ? diagnosis::Table::Cell(1.0 * site.line) : diagnosis::Table::Cell()});
    }
  }
  work.diagnosis.tables.insert(work.diagnosis.tables.end(), {speedup, losses});
  return true;
}

}  // namespace culprit::solver
