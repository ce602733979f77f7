#include "analysis/effects/effect.hpp"

#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

constexpr std::array effects{&waits, &line_transfers, &page_faults, &aborts};

constexpr std::size_t most_links = 12;
constexpr std::size_t most_stories = 16;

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

Story combine(const Scene& scene, const std::vector<const Instance*>& instances) {
  const trace::Code& code = scene.trace.code;
  Story story{instances.front()->object};
  Group& group = story.group;
  std::map<LinkKey, Link> links;
  for (const Instance* one : instances) {
    Link& link = links[{code.line_of(one->stack), code.line_of(one->cause), one->reason}];
    for (Ns* sum : {&link.cost, &link.victims[one->stack], &link.causes[one->cause],
                    &link.parts[{one->part, one->cause_part}], &group.cost, &group.waiters[one->location],
                    &group.symptoms[one->stack], &group.objects[one->object], &story.reasons[one->reason]})
      *sum += one->cost;
    link.count += one->count;
    group.count += one->count;
    link.locations.insert(one->location);
    link.causers.insert(one->by);
    if (one->by) group.latecomers[one->by] += one->cost;
    if (one->cause) story.causes[one->cause] += one->cost;
    group.intervals.emplace_back(one->from, one->to);
  }
  diagnosis::Effect& shown = story.shown;
  shown = {instances.front()->kind};
  if (story.object)
    std::tie(shown.object, shown.allocation) = std::pair(scene.trace.objects[story.object].name,
                                                         code.describe(scene.trace.objects[story.object].allocated_at));
  std::tie(shown.pattern, shown.seconds, shown.count) =
      std::tuple(heaviest(story.reasons), to_seconds(scene.for_run(group.cost)), scene.for_run(group.count));
  for (const auto& [key, link] : links) {
    const auto [part, cause_part] = heaviest(link.parts);
    shown.links.push_back({code.describe(heaviest(link.victims)), code.describe(heaviest(link.causes)),
                           numbers_of(link.locations), numbers_of(link.causers), part, cause_part,
                           std::string(std::get<2>(key)), to_seconds(scene.for_run(link.cost)),
                           scene.for_run(link.count)});
  }
  std::ranges::stable_sort(shown.links, std::greater(), &diagnosis::Effect::Link::seconds);
  shown.links.resize(std::min(shown.links.size(), most_links));
  return story;
}

}  // namespace

Candidate candidate_from(const Scene& scene, const char* shape, const Story& story) {
  Candidate candidate = candidate_from(scene, shape, story.group);
  Profile causes;
  for (const auto& [stack, time] : story.causes) causes[{Nature::work, stack}] = time;
  candidate.cause = candidate.symptom;
  set_causes(scene, excess_of(scene.trace.code, causes), candidate);
  if (candidate.locations.empty()) candidate.locations = candidate.waiters;
  candidate.object = story.object;
  return candidate;
}

std::vector<diagnosis::Effect> explain_effects(const Scene& scene, std::vector<Candidate>& candidates) {
  std::vector<diagnosis::Effect> all;
  for (const Effect* effect : effects) {
    const std::vector<Instance> instances = effect->explain(scene);
    std::map<std::pair<std::string_view, ObjectId>, std::vector<const Instance*>> alike;
    for (const Instance& one : instances) alike[{one.kind, one.object}].push_back(&one);
    std::vector<Story> stories;
    stories.reserve(alike.size());
    for (const auto& [key, own] : alike) stories.push_back(combine(scene, own));
    std::ranges::stable_sort(stories, std::greater(), [](const Story& story) { return story.group.cost; });
    stories.resize(std::min(stories.size(), most_stories));
    for (Story& story : stories) {
      if (effect->conclude != nullptr) effect->conclude(scene, story, candidates);
      all.push_back(std::move(story.shown));
    }
  }
  std::ranges::stable_sort(all, std::greater(), &diagnosis::Effect::seconds);
  return all;
}

}  // namespace culprit::analysis
