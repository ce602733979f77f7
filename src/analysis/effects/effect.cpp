#include "analysis/effects/effect.hpp"

#include "base/sort.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

constexpr std::array effects{&waits, &line_transfers, &page_faults, &aborts};

constexpr std::size_t most_links = 12;
constexpr std::size_t most_effect_groups = 16;

/// Instances are alike if they are on the same lines, whoever called those.
using LinkKey = std::tuple<std::pair<FunctionId, int>, std::pair<FunctionId, int>, std::string_view>;

struct Link {
  Ns cost = 0;
  std::int64_t count = 0;
  std::map<StackId, Ns> victims, causes;
  std::set<LocationId> locations, causers;
  std::map<std::pair<std::string, std::string>, Ns> parts;
};

std::vector<int> numbers_of(const std::set<LocationId>& locations) {
  std::vector<int> numbers;
  for (const LocationId id : locations) {
    if (id) numbers.push_back(static_cast<int>(id.index));
  }
  return numbers;
}

EffectGroup combine(const RunSummary& run, const std::vector<const Instance*>& instances) {
  const trace::Code& code = run.trace.code;
  EffectGroup effect_group{instances.front()->object};
  Group& group = effect_group.group;
  std::map<LinkKey, Link> links;
  for (const Instance* one : instances) {
    Link& link = links[{code.line_of(one->stack), code.line_of(one->cause), one->reason}];
    for (Ns* sum : {&link.cost, &link.victims[one->stack], &link.causes[one->cause],
                    &link.parts[{one->part, one->cause_part}], &group.cost, &group.waiters[one->location],
                    &group.symptoms[one->stack], &group.objects[one->object], &effect_group.reasons[one->reason]})
      *sum += one->cost;
    effect_group.exposed += one->exposed;
    link.count += one->count;
    group.count += one->count;
    link.locations.insert(one->location);
    link.causers.insert(one->by);
    if (one->by) group.latecomers[one->by] += one->cost;
    if (one->cause) effect_group.causes[one->cause] += one->cost;
    group.intervals.emplace_back(one->from, one->to);
  }
  diagnosis::Effect& shown = effect_group.shown;
  shown = {instances.front()->kind};
  if (effect_group.object)
    std::tie(shown.object, shown.allocation) =
        std::pair(run.trace.objects[effect_group.object].name,
                  code.describe(run.trace.objects[effect_group.object].allocated_at));
  std::tie(shown.pattern, shown.seconds, shown.count) =
      std::tuple(heaviest(effect_group.reasons), to_seconds(run.for_run(group.cost)), run.for_run(group.count));
  for (const auto& [key, link] : links) {
    const auto [part, cause_part] = heaviest(link.parts);
    shown.links.push_back({code.describe(heaviest(link.victims)), code.describe(heaviest(link.causes)),
                           numbers_of(link.locations), numbers_of(link.causers), part, cause_part,
                           std::string(std::get<2>(key)), to_seconds(run.for_run(link.cost)), run.for_run(link.count)});
  }
  rank_by(shown.links, &diagnosis::Effect::Link::seconds);
  shown.links.resize(std::min(shown.links.size(), most_links));
  return effect_group;
}

}  // namespace

Candidate candidate_from(const RunSummary& run, const char* shape, const EffectGroup& effect_group) {
  Candidate candidate = candidate_from(run, shape, effect_group.group);
  Profile causes;
  for (const auto& [stack, time] : effect_group.causes) causes[{Activity::user, stack}] = time;
  candidate.cause = candidate.symptom;
  set_causes(run, excess_of(run.trace.code, causes), candidate);
  if (candidate.locations.empty()) candidate.locations = candidate.waiters;
  candidate.object = effect_group.object;
  return candidate;
}

std::vector<diagnosis::Effect> explain_effects(const RunSummary& run, std::vector<Candidate>& candidates) {
  std::vector<diagnosis::Effect> all;
  for (const Effect* effect : effects) {
    const std::vector<Instance> instances = effect->explain(run);
    std::map<std::pair<std::string_view, ObjectId>, std::vector<const Instance*>> alike;
    for (const Instance& one : instances) alike[{one.kind, one.object}].push_back(&one);
    std::vector<EffectGroup> effect_groups;
    effect_groups.reserve(alike.size());
    for (const auto& [key, own] : alike) effect_groups.push_back(combine(run, own));
    rank_by(effect_groups, [](const EffectGroup& effect_group) { return effect_group.group.cost; });
    effect_groups.resize(std::min(effect_groups.size(), most_effect_groups));
    for (EffectGroup& effect_group : effect_groups) {
      if (effect->conclude != nullptr) effect->conclude(run, effect_group, candidates);
      all.push_back(std::move(effect_group.shown));
    }
  }
  rank_by(all, &diagnosis::Effect::seconds);
  return all;
}

}  // namespace culprit::analysis
