// The measurements that published methodologies need: W3's (here), Quartz's and Mtool's (profiles.cpp), and PTOPP's
// (ptopp.cpp). When each is taken is for knowledge/tasks to say.
//
// The search for why, where and when. The rules say which hypotheses there are and when one holds; this measures them,
// and lists the resources into which one divides.

#include <fmt/format.h>

#include "base/sort.hpp"
#include "base/statistics.hpp"
#include "findings/wording.hpp"
#include "solver/workspace.hpp"

namespace culprit::solver {
namespace {

using analysis::CostTable;
using analysis::Focus;
using Span = std::pair<double, double>;

constexpr std::size_t bins = CostTable::bins;
constexpr std::size_t most_conclusions = 4;
/// An interval is narrowed to where the cost is above one part in this many of its peak.
constexpr double peak_over_interval_level = 3;

std::string name_of(const trace::Trace& trace, trace::FunctionId id) { return trace.code.function(id).name; }
std::string name_of(const trace::Trace& trace, trace::LocationId id) { return trace.locations[id].name; }
std::string name_of(const trace::Trace& trace, trace::ObjectId id) { return findings::name_object(trace, id); }

/// One hypothesis, in the best run that there is so far.
class Test {
 public:
  Test(Workspace& work, std::size_t number)
      : work_(work),
        lead_(work.nodes[number]),
        experiment_(work.main().is_analysed ? work.main() : work.experiment(survey_experiment)) {
    for (const rules::Fact& fact : work.engine.facts("why")) {
      if (fact.text("name") != lead_.why) continue;
      why = fact;
      for (const std::string& name : fact.list("metrics"))
        metrics_ |= 1U << (std::ranges::find(analysis::metric_names, name) - analysis::metric_names.begin());
    }
    resolve("object", &Focus::object);
    resolve("code", &Focus::function);
    resolve("location", &Focus::location);
    series_ = costs_.series(metrics_, focus_);
    threads_ = focus_.location ? 1 : std::max(experiment_.analysis.measures.at("threads"), 1.0);
  }

  rules::Fact why;

  [[nodiscard]] double wall_s() const { return to_seconds(experiment_.recording.trace.wall); }

  /// As a share of the working threads' time.
  [[nodiscard]] double value(const std::vector<Span>& spans) const {
    double time = 0;
    double length = 0;
    for (const auto& [from, to] : spans.empty() ? std::vector<Span>{{0, 1}} : spans) {
      for (std::size_t bin = 0; bin < bins; ++bin) {
        const auto at = static_cast<double>(bin);
        time +=
            static_cast<double>(series_[bin]) * std::max(std::min(at + 1, to * bins) - std::max(at, from * bins), 0.0);
      }
      length += to - from;
    }
    return time > 0 ? time / length / threads_ / static_cast<double>(experiment_.recording.trace.duration) : 0;
  }

  /// The highest value in any stretch that is this share of the run.
  [[nodiscard]] double peak(double share) const {
    double most = 0;
    for (std::size_t bin = 0; static_cast<double>(bin) / bins + share <= 1; ++bin)
      most = std::max(most, value({{static_cast<double>(bin) / bins, static_cast<double>(bin) / bins + share}}));
    return most;
  }

  /// The stretch in which the time beyond `level` adds up to the most.
  [[nodiscard]] Span densest(double level) const {
    Span best{0, 1};
    double most = 0;
    double sum = 0;
    for (std::size_t bin = 0, first = 0; bin < bins; ++bin) {
      const Span own{static_cast<double>(bin) / bins, static_cast<double>(bin + 1) / bins};
      if (sum <= 0) std::tie(sum, first) = std::pair(0.0, bin);
      if ((sum += value({own}) - level) > most)
        std::tie(most, best) = std::pair(sum, Span(static_cast<double>(first) / bins, own.second));
    }
    return best;
  }

  /// The costliest resources on an axis.
  [[nodiscard]] std::vector<std::string> resources(const std::string& axis) const {
    return axis == "object" ? names(&Focus::object)
           : axis == "code" ? names(&Focus::function)
                            : names(&Focus::location);
  }

  [[nodiscard]] std::map<std::string, std::vector<Span>> phases() const {
    const trace::Trace& trace = experiment_.recording.trace;
    std::map<std::string, std::vector<std::pair<Ns, Ns>>> times;
    for (const trace::Episode& episode : trace.episodes) {
      if (!episode.is_state) times[episode.name].emplace_back(episode.begin, episode.end);
    }
    std::map<std::string, std::vector<Span>> all;
    for (const auto& [name, own] : times) {
      for (const auto& [from, to] : analysis::unite(own))
        all[name].emplace_back(ratio(from, trace.duration), ratio(to, trace.duration));
    }
    return all;
  }

 private:
  template <class Resource>
  void resolve(const char* axis, Resource Focus::* member) {
    const auto wanted = lead_.resources.find(axis);
    if (wanted == lead_.resources.end()) return;
    for (const auto& [id, time] : ranked(costs_.split(metrics_, focus_, member))) {
      if (!(focus_.*member) && name_of(experiment_.recording.trace, id) == wanted->second) focus_.*member = id;
    }
    if (!(focus_.*member)) metrics_ = 0;
  }

  template <class Resource>
  [[nodiscard]] std::vector<std::string> names(Resource Focus::* member) const {
    std::vector<std::string> all;
    for (const auto& [id, time] : ranked(costs_.split(metrics_, focus_, member))) {
      const std::string name = name_of(experiment_.recording.trace, id);
      if (static_cast<double>(all.size()) < work_.engine.global("most-refinements") &&
          std::ranges::count(all, name) == 0)
        all.push_back(name);
    }
    return all;
  }

  const Workspace& work_;
  SearchNode lead_;
  Experiment& experiment_;
  const CostTable& costs_ = experiment_.cost_table();
  CostTable::Metrics metrics_ = 0;
  Focus focus_;
  CostTable::Series series_{};
  double threads_ = 1;
};

void pose(Workspace& work, SearchNode node, int parent, const std::string& axis, double wall_s) {
  std::vector<std::string> places;
  for (const char* name : {"object", "code", "location", "phase"}) {
    if (node.resources.contains(name)) places.push_back((name[0] == 'p' ? "phase " : "") + node.resources[name]);
  }
  std::vector<diagnosis::Hypothesis>& all = work.diagnosis.search.hypotheses;
  const Span whole = node.spans.empty() ? Span(0, 1) : Span(node.spans.front().first, node.spans.back().second);
  work.engine.add("hypothesis", {{{"id", fmt::format("h{}", all.size())},
                                  {"parent", parent < 0 ? "" : fmt::format("h{}", parent)},
                                  {"why", node.why},
                                  {"axis", axis},
                                  {"depth", 1.0 * ++node.depth},
                                  {"from", whole.first},
                                  {"is-timed", node.spans.empty() ? 0.0 : 1.0},
                                  {"object", node.resources["object"]},
                                  {"function", node.resources["code"]}}});
  std::erase_if(node.resources, [](const auto& entry) { return entry.second.empty(); });
  all.push_back({node.why,
                 fmt::format("{}", fmt::join(places, ", ")),
                 whole.first * wall_s,
                 whole.second * wall_s,
                 "untested",
                 {},
                 {},
                 parent});
  work.nodes.push_back(std::move(node));
  // The newest activation fires first, so this keeps the goals in the order of their hypotheses.
  work.engine.run();
}

bool pose_kinds(Workspace& work, const SearchNode& node, int parent) {
  const std::size_t before = work.nodes.size();
  for (const rules::Fact& fact : work.engine.facts("why")) {
    if (fact.text("parent") == node.why) pose(work, {.why = fact.text("name"), .depth = node.depth}, parent, "why", 0);
  }
  return work.nodes.size() > before;
}

void pose_times(Workspace& work, const Test& test, SearchNode node, int parent) {
  const auto add = [&](std::vector<Span> spans, const std::string& phase) {
    std::tie(node.spans, node.resources["phase"]) = std::pair(std::move(spans), phase);
    if (phase.empty()) node.resources.erase("phase");
    pose(work, node, parent, "when", test.wall_s());
  };
  for (const auto& [from, to] : work.chosen_intervals) {
    if (from < test.wall_s()) add({{from / test.wall_s(), std::min(to / test.wall_s(), 1.0)}}, "");
  }
  if (!work.chosen_intervals.empty()) return;
  const int parts = static_cast<int>(work.engine.global("intervals"));
  for (int part = 0; part < parts; ++part) add({{1.0 * part / parts, 1.0 * (part + 1) / parts}}, "");
  for (const auto& [name, spans] : test.phases()) add(spans, name);
}

std::optional<std::size_t> number_of(const Workspace& work, const std::string& subject) {
  const std::size_t number = subject.size() > 1 ? std::strtoul(subject.c_str() + 1, nullptr, 10) : work.nodes.size();
  return number < work.nodes.size() ? std::optional(number) : std::nullopt;
}

}  // namespace

bool pose_hypotheses(Workspace& work, const std::string& /*subject*/) { return pose_kinds(work, {}, -1); }

bool test_hypothesis(Workspace& work, const std::string& subject) {
  const std::optional<std::size_t> number = number_of(work, subject);
  if (!number) return false;
  const Test test(work, *number);
  const std::vector<Span>& spans = work.nodes[*number].spans;
  diagnosis::Hypothesis& hypothesis = work.diagnosis.search.hypotheses[*number];
  const double value = test.value(spans);
  work.engine.add("measurement", {{{"hypothesis", subject},
                                   {"value", value},
                                   {"peak", spans.empty() ? test.peak(work.engine.global("shortest-phase")) : value}}});
  work.engine.run();
  if (spans.empty()) hypothesis.to_s = test.wall_s();
  for (const rules::Fact& fact : work.engine.facts("judgement")) {
    if (fact.text("hypothesis") == subject)
      std::tie(hypothesis.verdict, hypothesis.value, hypothesis.threshold) =
          std::tuple(fact.text("verdict"), fact.number("value"), fact.number("threshold"));
  }
  return true;
}

bool refine_hypothesis(Workspace& work, const std::string& subject) {
  const std::optional<std::size_t> number = number_of(work, subject);
  if (!number) return false;
  SearchNode node = work.nodes[*number];
  const int parent = static_cast<int>(*number);
  if (node.axes_done == 0 && pose_kinds(work, node, parent)) return true;
  const Test test(work, *number);
  const std::vector<std::string> axes = test.why.list("axes");
  // An interval is narrowed once, to where the cost really is.
  if (!node.spans.empty() && node.axes_done++ == axes.size() && work.chosen_intervals.empty() &&
      !node.resources.contains("phase")) {
    const Span span = test.densest(test.peak(work.engine.global("shortest-phase")) / peak_over_interval_level);
    const auto is_same = [&](const SearchNode& other) {
      return other.why == node.why && other.resources == node.resources && other.spans == std::vector{span};
    };
    const bool overlaps = span.first < node.spans.front().second && span.second > node.spans.front().first;
    node.spans = {span};
    if (overlaps && std::ranges::none_of(work.nodes, is_same)) pose(work, node, parent, "when", test.wall_s());
  }
  while (node.spans.empty() && node.axes_done < axes.size()) {
    const std::string& axis = axes[node.axes_done++];
    if (axis == "when") {
      pose_times(work, test, node, parent);
      break;
    }
    const std::vector<std::string> resources = test.resources(axis);
    for (const std::string& resource : resources) {
      SearchNode narrower = node;
      narrower.resources[axis] = resource;
      // Each location is a side branch, so that a cost that they all share is followed only once.
      if (axis == "location") narrower.axes_done = axes.size();
      pose(work, narrower, parent, axis, test.wall_s());
    }
    if (!resources.empty() && axis != "location") break;
  }
  return true;
}

bool sum_up_search(Workspace& work, const std::string& /*subject*/) {
  const std::vector<diagnosis::Hypothesis>& all = work.diagnosis.search.hypotheses;
  std::vector<std::size_t> confirmed;
  for (std::size_t i = 0; i < work.nodes.size(); ++i) {
    if (all[i].verdict == "confirmed") confirmed.push_back(i);
  }
  rank_by(confirmed, [&](std::size_t i) { return std::pair(work.nodes[i].depth, all[i].value); });
  diagnosis::Table table{"conclusions",
                         "Where the time goes, as far as the search narrowed it down:",
                         {"why", "share", "from_s", "to_s", "where"}};
  std::vector<std::size_t> shown;
  for (const std::size_t i : confirmed) {
    const SearchNode& node = work.nodes[i];
    const auto is_covered = [&](std::size_t other) {
      for (int at = all[other].parent; at >= 0; at = all[at].parent) {
        if (at == static_cast<int>(i) || (at == all[i].parent && !node.spans.empty()) ||
            (at == all[i].parent && node.resources.contains("location")))
          return true;
      }
      return false;
    };
    if (shown.size() == most_conclusions || std::ranges::any_of(shown, is_covered)) continue;
    shown.push_back(i);
    table.rows.push_back({all[i].why, all[i].value.value_or(0), all[i].from_s, all[i].to_s, all[i].where});
    for (diagnosis::Finding& finding : work.diagnosis.findings) {
      const std::string function = value_at(node.resources, "code");
      const bool is_same = node.why != "cpu" && finding.symptom.function == function &&
                           value_at(node.resources, "object").ends_with(finding.object);
      if (is_same && !node.spans.empty())
        std::tie(finding.from_s, finding.to_s) = std::pair(all[i].from_s, all[i].to_s);
    }
  }
  work.diagnosis.tables.push_back(std::move(table));
  return true;
}

}  // namespace culprit::solver
