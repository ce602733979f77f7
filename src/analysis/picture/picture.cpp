#include "analysis/picture/picture.hpp"

#include "base/statistics.hpp"
#include "base/text.hpp"

namespace culprit::analysis {
namespace {

using diagnosis::CallNode;
using diagnosis::Costs;

constexpr std::size_t most_labels = 2000;
constexpr std::size_t most_nodes = 3000;
constexpr std::size_t deepest_node = 96;
constexpr std::size_t most_groups = 128;

/// What a line of Python or the like calls. The frame right beneath it is mostly the interpreter's own, such as
/// PyObject_Vectorcall, which says nothing. None if the interpreter does the work itself.
StackId managed_callee_of(const trace::Code& code, StackId stack) {
  StackId named;
  StackId nameless;
  for (StackId at = stack; at != code.site(stack); at = code.caller(at)) {
    const trace::Function& function = code.function(code.function_of(at));
    const bool is_last_call = at == stack && function.in_library && !starts_with_any(function.name, {"Py", "_Py"});
    if (function.is_named && (function.is_managed || function.is_extension || is_last_call)) named = at;
    if (!function.is_named && function.is_extension) nameless = at;
  }
  return named ? named : nameless;
}

/// The frame that the user's code called, or none if it called no library.
StackId callee_of(const trace::Code& code, StackId stack) {
  if (stack == code.site(stack)) return {};
  if (code.function(code.function_of(code.site(stack))).is_managed) return managed_callee_of(code, stack);
  while (code.caller(stack) != code.site(stack)) stack = code.caller(stack);
  return stack;
}

/// Without its callers.
diagnosis::Site bare_site(const trace::Code& code, StackId stack) {
  diagnosis::Site site = code.describe(stack);
  site.stack.clear();
  return site;
}

diagnosis::Timeline name_timeline(const trace::Code& code, const Sketch& sketch) {
  std::map<Doing, Ns> times;
  for (const auto& [location, strokes] : sketch.rows) {
    for (const Stroke& stroke : strokes) times[stroke.doing] += stroke.length;
  }
  diagnosis::Timeline timeline{{{}}, sketch.periods, {}, sketch.legs};
  std::map<std::tuple<Doing, std::pair<FunctionId, int>, FunctionId>, std::uint32_t> known{{{}, 0}};
  std::map<Doing, std::uint32_t> numbers;
  for (const auto& [doing, time] : ranked(times)) {
    const auto key_for = [&code](Doing one) {
      const StackId stack = std::exchange(one.stack, {});
      return std::tuple(one, code.line_of(stack), code.function_of(callee_of(code, stack)));
    };
    Doing named = doing;
    if (known.size() >= most_labels && !known.contains(key_for(named))) named.stack = {};
    const auto [entry, is_new] = known.try_emplace(key_for(named), timeline.labels.size());
    if (is_new) timeline.labels.push_back(label_of(code, named));
    numbers[doing] = entry->second;
  }
  for (const auto& [location, strokes] : sketch.rows) {
    diagnosis::Timeline::Row& row =
        timeline.rows.emplace_back(diagnosis::Timeline::Row{static_cast<int>(location.index)});
    for (const Stroke& stroke : strokes) {
      const diagnosis::Timeline::Segment next{stroke.length, stroke.period, numbers[stroke.doing],
                                              stroke.peer ? static_cast<int>(stroke.peer.index) : -1};
      auto* last = row.segments.empty() ? nullptr : &row.segments.back();
      if (last == nullptr || last->period != next.period || last->label != next.label || last->peer >= 0) {
        row.segments.push_back(next);
      } else {
        *last = {last->length + next.length, next.period, next.label, next.peer};
      }
    }
  }
  return timeline;
}

/// The user's functions and the library calls that they make. What is too small to draw is its caller's.
class CallTree {
 public:
  explicit CallTree(const trace::Code& code) : code_(code) {}

  void add(StackId stack, const StackCosts& costs) {
    std::vector<StackId> frames;
    if (const StackId callee = callee_of(code_, stack)) frames.push_back(callee);
    for (StackId at = code_.site(stack); at; at = code_.user_caller(at)) frames.push_back(at);
    if (!stack) frames.emplace_back();
    std::size_t node = 0;
    add_to(nodes_[0].whole, costs);
    for (const StackId at : frames | std::views::reverse | std::views::take(deepest_node)) {
      // An OpenMP construct has the name of the function that it is in.
      if (node == 0 || code_.function_of(at) != nodes_[node].function) {
        const auto [entry, is_new] = children_.try_emplace({node, code_.function_of(at)}, nodes_.size());
        if (is_new) nodes_.push_back({node, code_.function_of(at)});
        add_to(nodes_[node = entry->second].whole, costs);
      }
      nodes_[node].stacks[at] += costs.time + costs.blame;
    }
  }

  [[nodiscard]] std::vector<CallNode> list() const {
    std::vector<double> weights;
    weights.reserve(nodes_.size());
    for (const Node& node : nodes_) weights.push_back(weight_of(node.whole, nodes_[0].whole));
    std::vector<double> sorted = weights;
    std::ranges::sort(sorted, std::greater());
    const double too_small = sorted.size() > most_nodes ? sorted[most_nodes] : 0;
    std::vector<CallNode> all;
    std::vector<int> places(nodes_.size(), -1);
    for (std::size_t i = 1; i < nodes_.size(); ++i) {
      if (weights[i] <= too_small) continue;
      const StackId stack = heaviest(nodes_[i].stacks);
      places[i] = static_cast<int>(all.size());
      all.push_back({places[nodes_[i].parent], bare_site(code_, stack), nodes_[i].whole});
      // A node stands for all that it calls, so no one function is beneath it.
      all.back().site.native.clear();
      if (stack == code_.site(stack)) continue;
      all.back().site.function = code_.name_of(stack);
      all.back().site.module = code_.function(code_.function_of(stack)).module;
    }
    return all;
  }

 private:
  struct Node {
    std::size_t parent = 0;
    FunctionId function;
    Costs whole;
    std::map<StackId, Ns> stacks;
  };

  const trace::Code& code_;
  std::vector<Node> nodes_{1};
  std::map<std::pair<std::size_t, FunctionId>, std::size_t> children_;
};

diagnosis::Matrix group_traffic(const Sketch& sketch) {
  std::map<LocationId, int> groups;
  for (const auto& [pair, traffic] : sketch.traffic) groups[pair.first] = groups[pair.second] = 0;
  const std::size_t each = (groups.size() + most_groups - 1) / most_groups;
  diagnosis::Matrix matrix;
  for (std::size_t place = 0; auto& [location, group] : groups) {
    const auto number = static_cast<int>(location.index);
    if (place++ % each == 0) matrix.groups.push_back({number, number});
    matrix.groups.back()[1] = number;
    group = static_cast<int>(matrix.groups.size()) - 1;
  }
  std::map<std::pair<int, int>, diagnosis::Matrix::Cell> cells;
  for (const auto& [pair, traffic] : sketch.traffic) {
    const std::pair key(groups[pair.first], groups[pair.second]);
    auto& cell = cells.try_emplace(key, diagnosis::Matrix::Cell{key.first, key.second}).first->second;
    cell.messages += traffic.messages;
    cell.bytes += traffic.bytes;
    cell.waiting_s += to_seconds(traffic.waiting);
  }
  for (const auto& [key, cell] : cells) matrix.cells.push_back(cell);
  return matrix;
}

}  // namespace

diagnosis::Label label_of(const trace::Code& code, const Doing& doing) {
  const bool is_wait = doing.activity == Shade::wait || doing.activity == Shade::idle;
  return {doing.activity, is_wait ? trace::name_of(doing.kind) : "", code.name_of(callee_of(code, doing.stack)),
          bare_site(code, doing.stack), doing.is_folded};
}

diagnosis::Picture compose_picture(const Trace& trace, const Analysis& analysis,
                                   const std::vector<diagnosis::Finding>& findings) {
  const Sketch& sketch = *analysis.sketch;
  CallTree tree(trace.code);
  for (const auto& [stack, costs] : sketch.costs) tree.add(stack, costs);
  diagnosis::Picture picture{name_timeline(trace.code, sketch), tree.list(), group_traffic(sketch)};
  std::vector<diagnosis::Site> sites;
  for (const diagnosis::Finding& finding : findings) {
    const diagnosis::Plot& plot =
        picture.plots.emplace_back(plot_finding(trace, sketch, analysis.candidates.at(finding.candidate)));
    sites.insert(sites.end(), {finding.cause, finding.symptom});
    for (const diagnosis::Share& share : finding.breakdown) sites.push_back(share.site);
    for (const diagnosis::Plot::Link& link : plot.chain) sites.push_back(link.label.site);
  }
  for (const diagnosis::Effect& effect : analysis.effects) {
    if (effect.kind == "wait") continue;
    sites.push_back(effect.allocation);
    for (const diagnosis::Effect::Use& use : effect.uses) sites.push_back(use.site);
    for (const diagnosis::Effect::Link& link : effect.links) sites.insert(sites.end(), {link.victim, link.cause});
  }
  picture.listings = list_sources(trace, sketch, sites);
  return picture;
}

}  // namespace culprit::analysis
