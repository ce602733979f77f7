#include <fmt/format.h>
#include <fnmatch.h>

#include "solver/workspace.hpp"

namespace culprit::solver {
namespace {

struct Sums {
  double count = 0;
  double sum = 0;
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
  double last = 0;

  /// Folded calls come as one sum.
  void add(double value, double times) {
    count += times;
    sum += value;
    last = value / std::max(times, 1.0);
    least = std::min(least, last);
    most = std::max(most, last);
  }
  [[nodiscard]] double as(const std::string& aggregate, double wall_s) const {
    if (aggregate == "sum" || aggregate == "share") return aggregate == "sum" ? sum : sum / wall_s;
    if (aggregate == "count" || aggregate == "mean") return aggregate == "count" ? count : sum / std::max(count, 1.0);
    return aggregate == "min" ? least : aggregate == "max" ? most : last;
  }
};

bool matches(const std::vector<std::string>& patterns, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  });
}

std::map<std::string, Sums> evaluate(Workspace& work, const View& view) {
  const trace::Trace& trace = work.main().recording.trace;
  std::vector<std::pair<Ns, Ns>> phase;
  for (const trace::Episode& episode : trace.episodes) {
    if (episode.name == view.phase) phase.emplace_back(episode.begin, episode.end);
  }
  phase = analysis::unite(phase);
  const auto is_within = [&](Ns time) {
    const auto next = std::ranges::lower_bound(phase, time, {}, &std::pair<Ns, Ns>::second);
    return to_seconds(time) >= view.from_s && to_seconds(time) <= view.to_s &&
           (view.phase.empty() || (next != phase.end() && next->first <= time));
  };
  std::map<std::string, Sums> groups;
  for (const record::VariableSampler::Reading& reading : work.variables.readings[view.symbol]) {
    if (is_within(reading.time))
      groups[view.by.empty() ? "" : fmt::format("process {}", reading.process)].add(reading.value, 1);
  }
  if (view.events.empty()) return groups;
  analysis::for_each_cost(trace, work.main().analysis, [&](const analysis::Cost& cost) {
    if (!matches(view.events, analysis::metric_names[static_cast<std::size_t>(cost.metric)]) || !is_within(cost.begin))
      return;
    trace::StackId at = cost.stack;
    while (at && !view.functions.empty() && !matches(view.functions, trace.code.name_of(at)))
      at = trace.code.caller(at);
    const std::string resource = cost.object ? trace.objects[cost.object].name : "";
    const std::string& location = trace.locations[cost.location].name;
    const auto times = static_cast<double>(std::max<std::int64_t>(cost.calls, 1));
    if ((!view.functions.empty() && !at) ||
        (!view.resources.empty() && cost.object && !matches(view.resources, resource)) ||
        (!view.locations.empty() && !matches(view.locations, location)) ||
        to_seconds(cost.time) / times < view.longer_than_s)
      return;
    const std::string function = trace.code.name_of(trace.code.site(cost.stack));
    groups[view.by == "location"   ? location
           : view.by == "function" ? function
           : view.by == "resource" ? resource
                                   : ""]
        .add(to_seconds(cost.time), times);
  });
  return groups;
}

View* view_named(Workspace& work, const std::string& name) {
  const auto view = std::ranges::find(work.views, name, &View::name);
  return view == work.views.end() ? nullptr : &*view;
}

}  // namespace

bool pose_views(Workspace& work, const std::string& /*subject*/) {
  for (const View& view : work.views) {
    work.engine.add("view", {{{"name", view.name},
                              {"source", view.symbol.empty() ? "events" : "variable"},
                              {"aggregate", view.aggregate},
                              {"filters-length", view.longer_than_s > 0 ? 1.0 : 0.0}}});
  }
  return true;
}

bool trace_view(Workspace& work, const std::string& subject) {
  View* view = view_named(work, subject);
  if (view == nullptr || !view->symbol.empty()) return false;
  const bool has_sites =
      !view->functions.empty() &&
      std::ranges::all_of(view->functions, [&](const std::string& function) { return add_site(work, function); });
  if (!has_sites) work.have("need-to-trace-all");
  return view->is_traced = true;
}

bool sample_view(Workspace& work, const std::string& subject) {
  const View* view = view_named(work, subject);
  if (view != nullptr && !view->symbol.empty()) work.variables.add(view->symbol, view->type);
  return view != nullptr;
}

bool evaluate_views(Workspace& work, const std::string& /*subject*/) {
  const double wall_s = to_seconds(work.main().recording.trace.wall);
  diagnosis::Table table{"views", "Views:", {"view", "aggregate", "group", "value", "measured", "verdict"}};
  for (const View& view : work.views) {
    const char* measured = view.is_traced ? "traced" : "sampled";
    const std::map<std::string, Sums> groups = evaluate(work, view);
    if (groups.empty()) {
      table.rows.push_back({view.name, view.aggregate, {}, {}, measured, {}});
      work.diagnosis.warnings.push_back(
          view.symbol.empty()
              ? fmt::format("No event passed the filters of the view '{}'. Check its names against 'culprit explain'.",
                            view.name)
              : fmt::format("The view '{}' has no readings. It needs a program to run, whose executable has one "
                            "variable '{}' of at most 8 bytes.",
                            view.name, view.symbol));
    }
    for (const auto& [group, sums] : groups) {
      const double value = sums.as(view.aggregate, wall_s);
      const bool holds = value > view.above.value_or(value) || value < view.below.value_or(value);
      const std::string verdict = !view.above && !view.below ? "" : holds ? "confirmed" : "refuted";
      table.rows.push_back({view.name, view.aggregate, group, value, measured, verdict});
      work.engine.add("view-value", {{{"view", view.name}, {"group", group}, {"value", value}}});
      if (!verdict.empty())
        work.diagnosis.search.hypotheses.push_back({view.name, group.empty() ? view.object : group, view.from_s,
                                                    std::min(view.to_s, wall_s), verdict, value,
                                                    view.above ? view.above : view.below});
    }
  }
  work.diagnosis.tables.push_back(std::move(table));
  return true;
}

}  // namespace culprit::solver
