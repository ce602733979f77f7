#include "analysis/patterns/layout.hpp"

#include "analysis/fixes/proposers.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// Of a longer recording, the pattern is read from a part in the middle.
constexpr std::size_t most_steps = 300'000;
/// An actor with this many times less work than the mean only helps, and its gaps say nothing of the pattern.
constexpr Ns mean_over_least_work = 50;

/// For the median of the actors that work, the sum of `counts` over its gaps between two bursts.
template <class Counts>
double count_gaps(const Flow& flow, Counts counts) {
  std::vector<std::int64_t> all;
  const Ns least = flow.work() / mean_over_least_work / std::ssize(flow.actors);
  for (const Actor& actor : flow.actors) {
    if (actor.work < least) continue;
    std::int64_t& sum = all.emplace_back();
    std::array<std::int64_t, sync_kinds> syncs{};
    for (const Burst& burst : actor.bursts) {
      if (burst.is_long && &burst != &actor.bursts[actor.long_bursts.front()]) sum += counts(syncs);
      if (burst.is_long) syncs = {};
      std::int64_t& count = syncs[static_cast<std::size_t>(burst.sync)];
      count = std::max<std::int64_t>(count, burst.count);
    }
  }
  std::ranges::sort(all);
  return all.empty() ? 0 : static_cast<double>(all[all.size() / 2]);
}

}  // namespace

namespace {

/// A language's runtime, or a task scheduler, passes work on through queues and threads of its own, whose shape is not
/// the program's.
bool has_own_queues(const Trace& trace) {
  const auto shows_runtime = [&](const trace::Sample& sample) {
    const trace::Code& code = trace.code;
    return sample.stack &&
           (code.function(code.function_of(code.site(sample.stack))).is_managed || is_in_scheduler(code, sample.stack));
  };
  return std::ranges::any_of(
      trace.timelines, [&](const trace::Timeline& one) { return std::ranges::any_of(one.samples, shows_runtime); });
}

}  // namespace

std::optional<Scope> outer_scope(const Trace& trace, const Model& model) {
  const Window& window = model.typical().window;
  const Table<LocationId, Column<Step>>& steps = model.typical().steps;
  Scope ranks{.is_of_ranks = true};
  Scope threads;
  std::size_t count = 0;
  for (const LocationId id : trace.locations.ids()) {
    if (trace.locations[id].is_profile_only || steps[id].empty()) continue;
    count += steps[id].size();
    threads.locations.push_back(id);
    if (trace.is_rank(id)) ranks.locations.push_back(id);
  }
  Scope& scope = ranks.locations.size() > 1 ? ranks : threads;
  Ns from = std::max(window.from, trace.focus_begin);
  Ns to = std::min(window.to, trace.focus_end);
  if (count > most_steps) {
    const Ns margin = (to - from - portion(to - from, most_steps, static_cast<Ns>(count))) / 2;
    std::tie(from, to, scope.is_excerpt) = std::tuple(from + margin, to - margin, true);
  }
  if (scope.locations.size() < 2 || to <= from || !trace.has_dependencies || trace.devices.size() > 0)
    return std::nullopt;
  if (!scope.is_of_ranks && has_own_queues(trace)) return std::nullopt;
  scope.time = Cover({{from, to}});
  return scope;
}

std::optional<Scope> threads_of(const Flow& ranks, LocationId rank) {
  const Trace& trace = *ranks.trace;
  if (has_own_queues(trace)) return std::nullopt;
  Scope scope{.is_excerpt = ranks.scope.is_excerpt};
  for (const LocationId id : trace.locations.ids()) {
    if (trace.locations[id].process == trace.locations[rank].process && !(*ranks.steps)[id].empty())
      scope.locations.push_back(id);
  }
  Intervals outside;
  for (const Burst& burst : std::ranges::find(ranks.actors, rank, &Actor::location)->bursts) {
    ranks.scope.time.divide(burst.begin, burst.end, [&](Ns begin, Ns end, bool is_in) {
      if (is_in) outside.emplace_back(begin, end);
    });
  }
  scope.time = Cover(std::move(outside));
  return scope.locations.size() > 1 && scope.time.length() > 0 ? std::optional(scope) : std::nullopt;
}

PatternInput read_pattern_input(const Trace& trace, const Model& model, Scope scope) {
  PatternInput input{flow_of(trace, model, std::move(scope))};
  input.graph = graph_of(input.flow);
  input.tasks = flow_of_tasks(input.flow);
  return input;
}

Measures common_measures(const PatternInput& input) {
  const Flow& flow = input.flow;
  const Graph& graph = input.graph;
  const Ns work = flow.work();
  Intervals busy;
  Ns streaming = 0;
  Ns in_bursts = 0;
  std::vector<std::int64_t> long_bursts;
  for (std::size_t i = 0; i < flow.actors.size(); ++i) {
    add_long_bursts(flow.actors[i], busy);
    streaming += graph.depth[i] >= 0 ? flow.actors[i].work : 0;
    long_bursts.push_back(std::ssize(flow.actors[i].long_bursts));
  }
  for (const auto& [begin, end] : busy) in_bursts += end - begin;
  using SyncCounts = std::array<std::int64_t, sync_kinds>;
  const auto count = [](const SyncCounts& syncs, SyncKind sync) { return syncs[static_cast<std::size_t>(sync)]; };
  return {{"span", to_seconds(flow.scope.time.length())},
          {"work", to_seconds(work)},
          {"cpu", to_seconds(flow.cpu())},
          {"cores", flow.cores},
          {"ranks", flow.scope.is_of_ranks ? 1 : 0},
          {"openmp", std::ranges::any_of(flow.trace->locations, &trace::Location::runs_openmp) ? 1 : 0},
          {"openmp_tasks", input.has_tasks() ? 1 : 0},
          {"in_calls", to_seconds(flow.overhead)},
          {"folded", flow.folded_share},
          {"bulk", flow.bulk_share},
          {"concurrency", ratio(in_bursts, Cover(busy).length())},
          {"bursts", static_cast<double>(*std::ranges::max_element(long_bursts))},
          {"meetings", count_gaps(flow, [&](const SyncCounts& syncs) { return count(syncs, SyncKind::meet); })},
          {"exchanges", count_gaps(flow, [&](const SyncCounts& syncs) { return count(syncs, SyncKind::give); })},
          {"streams", static_cast<double>(graph.streams.size())},
          {"streaming", ratio(streaming, work)},
          {"one_way", graph.one_way_share},
          {"ordered", graph.ordered_share},
          {"answered", graph.answered_share},
          {"crossing", graph.crossing_share},
          {"feedback", ratio(std::ssize(graph.feedback), std::ssize(graph.streams))},
          {"stagger", graph.stagger}};
}

void add_stretches(const Actor& actor, std::string_view role, const std::function<std::string_view(std::size_t)>& work,
                   const std::function<std::string_view(std::size_t)>& wait, std::vector<Stretch>& stretches) {
  const std::size_t first = stretches.size();
  for (std::size_t i = 0; i < actor.bursts.size(); ++i) {
    const Burst& burst = actor.bursts[i];
    const auto add = [&](Ns begin, Ns end, std::string_view state) {
      if (end <= begin) return;
      if (state == "overhead" && stretches.size() > first && stretches.back().state == state &&
          stretches.back().end == begin) {
        stretches.back().end = end;
      } else {
        stretches.push_back({actor.location, begin, end, role, state, burst.stack, burst.count});
      }
    };
    add(burst.begin, burst.end, burst.is_long ? work(i) : "overhead");
    add(burst.end, burst.ready, wait(i));
    add(burst.ready, burst.resumed, "overhead");
  }
}

std::vector<std::vector<bool>> find_held(const Flow& flow, const Graph& graph) {
  std::vector<std::vector<bool>> held;
  held.reserve(flow.actors.size());
  for (const Actor& actor : flow.actors) held.emplace_back(actor.bursts.size());
  for (const Handoff& one : flow.handoffs) {
    const ActorPair back{one.to.actor, one.from.actor};
    const Traffic traffic = value_at(graph.traffic, {back.second, back.first});
    const bool is_reply = graph.streams.contains(back) && traffic.is_replies();
    if (one.kind == Handoff::Kind::consent || (one.kind == Handoff::Kind::data && is_reply))
      held[one.to.actor][one.to.burst] = true;
  }
  return held;
}

}  // namespace culprit::analysis
