// Hercule: recognising the pattern, and walking its inference tree a level at a time.

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/sort.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "solver/workspace.hpp"

namespace culprit::solver {
namespace {

using analysis::PatternInput;
using analysis::Scope;
using diagnosis::Inference;
using diagnosis::Pattern;
using rules::Fact;

constexpr std::size_t deepest_nesting = 3;
constexpr int deepest_level = 16;

std::string subject_of(std::size_t depth, const std::string& model, int level) {
  return fmt::format("{}{}/{}", std::string(depth, '>'), model, level);
}

std::unique_ptr<Instance> lay_out(Workspace& work, const Fact& model, const std::shared_ptr<const PatternInput>& input,
                                  const analysis::Measures& common) {
  const auto* const recogniser = std::ranges::find(analysis::recognisers, model.text("structure"),
                                                   &std::pair<std::string_view, analysis::Recogniser*>::first);
  if (recogniser == analysis::recognisers.end())
    throw Error(fmt::format("the model {} has the structure '{}', which is not known. Use one of: {}.",
                            model.text("name"), model.text("structure"),
                            fmt::join(analysis::recognisers | std::views::keys, ", ")));
  std::unique_ptr<analysis::Layout> layout = input ? recogniser->second(*input) : nullptr;
  if (layout) layout->measures.insert(common.begin(), common.end());
  return std::make_unique<Instance>(work.engine, model, input, std::move(layout));
}

bool fits(Instance& instance) { return instance.layout && instance.value_of(instance.model.text("fits"), "fits") != 0; }

/// The model that was named, or else the first that fits.
std::unique_ptr<Instance> choose_model(Workspace& work, const std::shared_ptr<const PatternInput>& input,
                                       const std::string& given) {
  std::vector<Fact> models = work.engine.facts("model");
  std::ranges::reverse(models);
  sort_by(models, [](const Fact& model) { return model.number("order"); });
  const analysis::Measures common = input ? analysis::common_measures(*input) : analysis::Measures();
  for (const Fact& model : models) {
    if (!given.empty() && model.text("name") != given) continue;
    std::unique_ptr<Instance> instance = lay_out(work, model, input, common);
    if (fits(*instance)) return instance;
    if (given.empty()) continue;
    work.engine.add("misfit", {{{"model", given}, {"has-parts", instance->layout ? 1.0 : 0.0}}});
    return instance;
  }
  return nullptr;
}

/// A formula that was read from a smaller part of the run says so.
constexpr double least_notable_scale = 1.05;

/// From the time that the pattern was read from to the whole run's.
double scale_of(Workspace& work) {
  const trace::Trace& trace = work.main().recording.trace;
  const analysis::Flow& flow = work.patterns.instances.front()->input->flow;
  const Ns focus = std::min(trace.focus_end, trace.duration) - trace.focus_begin;
  const bool is_part = flow.to() - flow.from() < focus;
  return ratio(trace.wall, trace.duration) * (is_part ? ratio(focus, flow.to() - flow.from()) : 1);
}

void adopt(Workspace& work, std::unique_ptr<Instance> chosen, bool is_given) {
  const std::size_t depth = work.patterns.instances.size();
  Instance& instance = *work.patterns.instances.emplace_back(std::move(chosen));
  Pattern& pattern = work.diagnosis.patterns.emplace_back(Pattern{instance.model.text("name"), "", is_given});
  if (!instance.layout) return;
  instance.layout->prepare();
  instance.layout->measures["whole"] = scale_of(work);
  pattern.title = instance.fill_in(instance.model.text("title"), "title");
  for (const auto& [role, locations] : instance.layout->roles) {
    std::vector<int>& numbers = pattern.roles.emplace_back(role, std::vector<int>()).second;
    for (const trace::LocationId id : locations) numbers.push_back(static_cast<int>(id.index));
  }
  work.engine.add("open-level", {{{"subject", subject_of(depth, pattern.name, 1)}}});
}

bool recognise(Workspace& work, const std::vector<std::string>& given) {
  const Experiment& main = work.main();
  const trace::Trace& trace = main.recording.trace;
  // A server and its clients make no pattern together.
  const bool has_clients = given.empty() && value_at(main.analysis.measures, std::string("requests-at-once")) > 0;
  if (main.recording.manifest.plan.only_thread != 0 || has_clients) return true;
  std::optional<Scope> scope = analysis::outer_scope(trace, *main.analysis.model);
  for (std::size_t depth = 0; depth < deepest_nesting && (scope || depth < given.size());) {
    const std::string name = depth < given.size() ? given[depth] : "";
    if (name == "none") break;
    const auto input =
        scope ? std::make_shared<const PatternInput>(analysis::read_pattern_input(trace, *main.analysis.model, *scope))
              : nullptr;
    std::unique_ptr<Instance> chosen = choose_model(work, input, name);
    const analysis::Layout* layout = chosen ? chosen->layout.get() : nullptr;
    if (chosen) adopt(work, std::move(chosen), !name.empty());
    depth = work.patterns.instances.size();
    if (!input || (layout == nullptr && !name.empty())) break;
    scope = layout != nullptr ? layout->inner_scope() : std::nullopt;
    if (scope || !input->flow.scope.is_of_ranks) continue;
    const auto& actors = input->flow.actors;
    scope = analysis::threads_of(input->flow, std::ranges::max_element(actors, {}, &analysis::Actor::work)->location);
  }
  return true;
}

const Fact& branch_of(const Instance& instance, const Inference& node) {
  return *std::ranges::find(instance.branches, node.name, [](const Fact& branch) { return branch.text("name"); });
}

/// Tests the branches under one node. Those that hold take their time out of its own, and cannot take more.
void test_children(Instance& instance, Pattern& pattern, int parent, int level) {
  const std::string parent_name = parent < 0 ? "" : pattern.inferences[parent].name;
  const std::size_t first = pattern.inferences.size();
  double sum = 0;
  for (const Fact& branch : instance.branches) {
    if (branch.text("parent") != parent_name) continue;
    const std::size_t known = instance.measured.size();
    Inference node{branch.text("name"), parent, level, false, branch.text("when")};
    node.holds = instance.value_of(node.condition, node.name) != 0;
    const std::string lost = branch.text("lost");
    if (node.holds)
      node.lost_s = lost.empty() && parent >= 0 ? pattern.inferences[parent].lost_s
                                                : std::max(instance.value_of(lost, node.name), 0.0);
    sum += node.lost_s.value_or(0);
    node.measured.assign(instance.measured.begin() + static_cast<std::ptrdiff_t>(known), instance.measured.end());
    pattern.inferences.push_back(std::move(node));
  }
  if (parent < 0) return;
  const double whole = pattern.inferences[parent].lost_s.value_or(0);
  // A node that is no cause itself is wholly divided among those under it.
  if (sum <= 0 || (sum <= whole && !branch_of(instance, pattern.inferences[parent]).text("kind").empty())) return;
  for (std::size_t i = first; i < pattern.inferences.size(); ++i) {
    if (std::optional<double>& lost = pattern.inferences[i].lost_s) *lost *= whole / sum;
  }
}

analysis::Candidate candidate_for(Workspace& work, Instance& instance, const Fact& branch) {
  const std::string name = branch.text("name");
  const analysis::Flow& flow = instance.input->flow;
  analysis::Candidate candidate{.shape = "pattern", .from = flow.from(), .to = flow.to()};
  const auto describe = [&](const analysis::Event& event, std::vector<trace::LocationId>& locations) {
    std::map<trace::StackId, Ns> stacks;
    for (const analysis::Stretch& part : event.parts) stacks[part.stack] += part.stack ? part.end - part.begin : 0;
    locations = analysis::notable(event.by_location);
    return heaviest(stacks);
  };
  if (!branch.text("symptom").empty())
    candidate.symptom = describe(instance.event(branch.text("symptom"), name), candidate.waiters);
  if (branch.text("cause").empty()) return candidate;
  const analysis::Event& cause = instance.event(branch.text("cause"), name);
  candidate.cause = describe(cause, candidate.locations);
  if (branch.number("at-call") == 0)
    candidate.breakdown = analysis::causes_of(flow, work.main().analysis.profiles, cause);
  if (!candidate.breakdown.empty()) candidate.cause = candidate.breakdown.front().stack;
  if (cause.cover.length() > 0)
    std::tie(candidate.from, candidate.to) =
        std::pair(cause.cover.intervals().front().first, cause.cover.intervals().back().second);
  return candidate;
}

std::string capital(std::string text) {
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

/// The pattern may be of a part of the run, and then has only that part's idle cores to gain from.
double room_in_scope(const Instance& instance) {
  const analysis::Measures& measures = instance.layout->measures;
  return to_seconds(analysis::room_on_cores(scaled(second, measures.at("span")), scaled(second, measures.at("cpu")),
                                            measures.at("cores")));
}

void explain(Workspace& work, std::size_t depth) {
  Instance& instance = *work.patterns.instances[depth];
  Pattern& pattern = work.diagnosis.patterns[depth];
  const double scale = scale_of(work);
  std::map<std::size_t, double> own;
  for (std::size_t i = 0; i < pattern.inferences.size(); ++i) {
    const Inference& node = pattern.inferences[i];
    if (!branch_of(instance, node).text("kind").empty()) own[i] += node.lost_s.value_or(0);
    if (own.contains(node.parent)) own[node.parent] -= node.lost_s.value_or(0);
  }
  std::erase_if(own, [](const auto& entry) { return entry.second <= 1e-9; });
  pattern.lost_s = total(own) * scale;
  for (const auto& [index, lost] : ranked(own)) {
    const Fact& branch = branch_of(instance, pattern.inferences[index]);
    const std::string name = branch.text("name");
    diagnosis::Explanation one{branch.text("kind"), lost / total(own), lost * scale,
                               capital(instance.fill_in(branch.text("says"), name))};
    // What to do is worked out only for a cause that matters.
    if (lost >= work.engine.global("least-cost") * instance.layout->measures.at("span") &&
        !branch.text("advice").empty()) {
      one.advice = instance.fill_in(branch.text("advice"), name);
      const std::string gain = branch.text("gain");
      const double saved = gain.empty() ? lost : instance.value_of(gain, name);
      const bool frees_cores = branch.number("frees-cores") != 0;
      const double within_scope = std::max(frees_cores ? saved : std::min(saved, room_in_scope(instance)), 0.0);
      Leaf leaf{depth, pattern.explanations.size(), branch, candidate_for(work, instance, branch),
                instance.fill_in(branch.text("remedy"), name)};
      leaf.candidate.fix = {analysis::Reschedule{scaled(second, within_scope * scale), frees_cores}};
      leaf.candidate.prediction = analysis::predict(*work.main().analysis.model, leaf.candidate.fix);
      one.gain_s = to_seconds(leaf.candidate.prediction.gain);
      leaf.candidate.lost = scaled(second, one.lost_s) * std::max<Ns>(std::ssize(leaf.candidate.waiters), 1);
      if (instance.value_of(branch.text("stands-alone"), name) == 0) leaf.branch.slots["finding"] = "";
      work.patterns.leaves.push_back(std::move(leaf));
    }
    pattern.explanations.push_back(std::move(one));
  }
  for (Inference& node : pattern.inferences) {
    if (node.lost_s) *node.lost_s *= scale;
  }
}

void sum_up(Workspace& work, std::size_t depth) {
  Instance& instance = *work.patterns.instances[depth];
  Pattern& pattern = work.diagnosis.patterns[depth];
  explain(work, depth);
  for (const Fact& what_if : instance.what_ifs) {
    if (what_if.text("parameter").empty() || (what_if.number("always") == 0 && !instance.has_tried(what_if))) continue;
    const Instance::Trial& trial = instance.trial(what_if);
    pattern.recommendations.push_back({what_if.text("parameter"), trial.now,
                                       what_if.text("sweep").empty() ? 1 : trial.best, trial.gain * scale_of(work)});
  }
  pattern.formula = instance.model.text("cost");
  pattern.formula_values = instance.fill_in(instance.model.text("cost-values"), "cost-values");
  if (!pattern.formula_values.empty() && scale_of(work) > least_notable_scale)
    pattern.formula_values += fmt::format(", in {} of the run", format_share(1 / scale_of(work)));
  analysis::Measures metrics = instance.metrics();
  metrics.insert(instance.layout->measures.begin(), instance.layout->measures.end());
  pattern.metrics.assign(metrics.begin(), metrics.end());
  const std::string spare = instance.model.text("most-gain");
  work.engine.add("pattern",
                  {{{"name", pattern.name},
                    {"depth", static_cast<double>(depth)},
                    {"lost", pattern.lost_s},
                    {"most-gain", spare.empty() ? -1 : instance.value_of(spare, "most-gain") * scale_of(work)}}});
}

}  // namespace

bool recognise_pattern(Workspace& work, const std::string& /*subject*/) {
  // The models count items and steps, and an attached program's are only sampled.
  return recognise(
      work, work.main().recording.manifest.is_attached ? std::vector<std::string>{"none"} : std::vector<std::string>());
}
bool take_pattern(Workspace& work, const std::string& /*subject*/) {
  return recognise(work, work.request.search.patterns);
}

bool infer_level(Workspace& work, const std::string& subject) {
  const std::size_t depth = subject.find_first_not_of('>');
  if (depth >= work.patterns.instances.size() || !work.patterns.instances[depth]->layout) return false;
  Instance& instance = *work.patterns.instances[depth];
  Pattern& pattern = work.diagnosis.patterns[depth];
  const int known = static_cast<int>(pattern.inferences.size());
  const int level = known == 0 ? 1 : pattern.inferences.back().level + 1;
  if (subject != subject_of(depth, pattern.name, level) || !pattern.formula.empty()) return false;
  for (int parent = known == 0 ? -1 : 0; parent < known; ++parent) {
    if (parent < 0 || (pattern.inferences[parent].level == level - 1 && pattern.inferences[parent].holds))
      test_children(instance, pattern, parent, level);
  }
  bool goes_on = false;
  for (const Inference& node : pattern.inferences | std::views::drop(known)) {
    work.engine.add("observation", {{{"model", pattern.name},
                                     {"name", node.name},
                                     {"holds", node.holds ? 1.0 : 0.0},
                                     {"lost", node.lost_s.value_or(0)}}});
    goes_on |= node.holds &&
               std::ranges::count(instance.branches, node.name, [](const Fact& one) { return one.text("parent"); }) > 0;
  }
  if (goes_on && level < deepest_level) {
    work.engine.add("open-level", {{{"subject", subject_of(depth, pattern.name, level + 1)}}});
  } else {
    sum_up(work, depth);
  }
  return true;
}

bool show_inference(Workspace& work, const std::string& /*subject*/) {
  for (const Pattern& pattern : work.diagnosis.patterns) {
    diagnosis::Table table{pattern.name,
                           fmt::format("The inference tree of {}:", pattern.name),
                           {"level", "node", "holds", "lost_s", "measured"}};
    for (const Inference& node : pattern.inferences) {
      table.rows.push_back({1.0 * node.level, node.name, node.holds ? "yes" : "no",
                            node.lost_s ? diagnosis::Table::Cell(*node.lost_s) : diagnosis::Table::Cell(),
                            fmt::format("{}", fmt::join(node.measured, ", "))});
    }
    work.diagnosis.tables.push_back(std::move(table));
  }
  return true;
}

}  // namespace culprit::solver
