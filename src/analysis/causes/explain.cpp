#include "analysis/causes/explain.hpp"

#include "base/sort.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// Callers further out than this are the same for nearly all of a function's stacks.
constexpr int deepest_caller = 4;

/// Signed time by stack, for one function.
using Signed = std::map<StackId, Ns>;

/// Follows the largest difference outward from the function, and then takes the line with the largest.
StackId pick_stack(const trace::Code& code, const Signed& all) {
  std::map<std::pair<FunctionId, int>, Ns> lines;
  std::vector<std::pair<StackId, StackId>> left;  // A stack, and how far out it has been followed.
  for (const auto& [stack, time] : all) {
    if (!stack) return {};
    left.emplace_back(stack, code.site(stack));
  }
  const auto frame_at = [&](StackId at) { return at ? code.frame_id(at) : trace::FrameId(); };
  for (int depth = 0; depth < deepest_caller; ++depth) {
    std::map<trace::FrameId, Ns> callers;
    for (auto& [stack, at] : left) callers[frame_at(at = code.user_caller(at))] += all.at(stack);
    const trace::FrameId best = heaviest(callers);
    std::erase_if(left, [&](const auto& entry) { return frame_at(entry.second) != best; });
  }
  for (const auto& [stack, at] : left) lines[code.line_of(stack)] += all.at(stack);
  Signed finalists;
  for (const auto& [stack, at] : left) {
    if (code.line_of(stack) == heaviest(lines)) finalists[stack] = all.at(stack);
  }
  return heaviest(finalists);
}

}  // namespace

std::vector<Cause> excess_of(const trace::Code& code, const Profile& late, const Profile& early) {
  std::map<std::pair<Activity, FunctionId>, Signed> functions;
  const auto add = [&](const Profile& profile, Ns sign) {
    for (const auto& [item, time] : profile) {
      functions[{item.activity, code.function_of(code.site(item.stack))}][item.stack] += sign * time;
    }
  };
  add(late, 1);
  add(early, -1);
  std::vector<Cause> causes;
  for (const auto& [key, stacks] : functions) {
    if (const Ns time = total(stacks); time > 0) causes.push_back({key.first, pick_stack(code, stacks), time});
  }
  rank_by(causes, &Cause::time);
  return causes;
}

std::vector<Cause> join_nameless(const trace::Code& code, const std::vector<Cause>& causes) {
  std::vector<Cause> joined;
  std::map<std::pair<Activity, FunctionId>, std::size_t> places;
  for (const Cause& cause : causes) {
    StackId named = code.entry(cause.stack);
    while (named && !code.function(code.function_of(named)).is_named) named = code.user_caller(named);
    const auto [place, is_new] =
        places.try_emplace({cause.activity, code.function_of(named ? named : code.site(cause.stack))}, joined.size());
    if (is_new) joined.push_back({cause.activity, cause.stack});
    joined[place->second].time += cause.time;
  }
  rank_by(joined, &Cause::time);
  return joined;
}

std::vector<Cause> explain(const Trace& trace, const Group& group) {
  const trace::Code& code = trace.code;
  if (!group.blamed.empty()) return excess_of(code, group.blamed);
  std::vector<Cause> causes = excess_of(code, resolve(trace, group.late), resolve(trace, group.early));
  Ns excess = 0;
  for (const Cause& cause : causes) excess += cause.time;
  const Ns weight = group.early.empty() && excess > 0 ? excess : std::max(excess, group.direct);
  Ns cost = portion(group.cost, excess, weight);
  for (Cause& cause : causes) {
    const Ns share = portion(cost, cause.time, excess);
    cost -= share;
    excess -= std::exchange(cause.time, share);
  }
  return causes;
}

}  // namespace culprit::analysis
