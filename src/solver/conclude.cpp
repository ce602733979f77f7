// From the main experiment's analysis to findings, singly or in sets.

#include "analysis/latency/latency.hpp"
#include "base/sort.hpp"
#include "base/statistics.hpp"
#include "findings/classify.hpp"
#include "findings/processes.hpp"
#include "solver/patterns/joining.hpp"

namespace culprit::solver {
namespace {

using analysis::Candidate;
using analysis::FixSet;

constexpr std::size_t most_regions = 200;
constexpr std::size_t most_proposals = 20;

void copy_results(const Workspace& work, const Experiment& main, diagnosis::Diagnosis& diagnosis) {
  const formats::Recording& recording = main.recording;
  const trace::Trace& trace = recording.trace;
  const record::Manifest& manifest = recording.manifest;
  const analysis::Analysis& analysis = main.analysis;
  diagnosis::Run& run = diagnosis.run;
  run.command = manifest.command;
  run.format = recording.format;
  run.paths = {main.folder};
  run.paths.insert(run.paths.end(), work.request.more_traces.begin(), work.request.more_traces.end());
  run.wall_s = to_seconds(trace.wall);
  for (const trace::Location& location : trace.locations) run.location_names.push_back(location.name);
  run.events = recording.events;
  run.messages = trace.messages;
  run.lost_records = recording.lost_records;
  run.is_overhead_measured = trace.rests.is_measured;
  run.unmatched_messages = trace.unmatched;
  run.is_window = !trace.is_imported && manifest.ending == record::Ending::window_over && !manifest.was_interrupted &&
                  run.death.empty() && recording.bytes >= manifest.event_bytes && manifest.exit_status == 0;
  run.complete = trace.complete || run.is_window;
  if (manifest.ending == record::Ending::exited || manifest.ending == record::Ending::signalled)
    run.exit_status = manifest.exit_status;
  if (!trace.is_imported) run.sampler = manifest.plan.sampler == wire::Sampler::perf ? "perf" : "timer";
  run.ranks = static_cast<int>(analysis.measures.at("ranks"));
  run.cores = analysis.measures.at("cores");
  run.busy_cores = analysis.measures.at("busy-cores");
  run.judged_s = analysis.measures.at("span");
  run.coverage = analysis.measures.at("coverage");
  for (const auto& [name, count] : ranked(trace.progress))
    diagnosis.progress.push_back({name, portion(count, trace.wall, trace.duration)});
  diagnosis.has_dependencies = trace.has_dependencies;
  diagnosis.efficiency = analysis.efficiency;
  diagnosis.phases = analysis.phases;
  diagnosis.states = analysis.states;
  diagnosis.regions = analysis.regions;
  for (diagnosis::Region& region : diagnosis.regions) {
    if (manifest.is_attached) region.calls.reset();
  }
  diagnosis.effects = analysis.effects;
  diagnosis.waits = analysis.waits;
  diagnosis.blame = analysis.blame;
  diagnosis.critical_path = analysis.critical_path;
  diagnosis.by_location = analysis.locations;
  diagnosis.devices = analysis.devices;
  diagnosis.steps = analysis.steps;
  if (analysis.time_by_location &&
      std::ranges::count(diagnosis.tables, analysis.time_by_location->name, &diagnosis::Table::name) == 0)
    diagnosis.tables.push_back(*analysis.time_by_location);
  if (auto table = findings::tabulate_processes(trace, analysis)) diagnosis.tables.push_back(std::move(*table));
}

/// The candidates and then the spares.
std::vector<const Candidate*> suspects_of(const analysis::Analysis& analysis) {
  std::vector<const Candidate*> all;
  for (const auto* group : {&analysis.candidates, &analysis.spares}) {
    for (const Candidate& candidate : *group) all.push_back(&candidate);
  }
  return all;
}

/// Tries ever larger sets, and keeps those to which every member adds at least `least` more than it gains alone.
class SetFinder {
 public:
  SetFinder(const analysis::Analysis& analysis, Ns least)
      : suspects_(suspects_of(analysis)), model_(*analysis.model), least_(least) {}

  std::vector<FixSet> find(const std::vector<std::size_t>& eligible, std::size_t largest) {
    std::vector<std::vector<std::size_t>> sets{{}};
    std::vector<FixSet> found;
    for (std::size_t size = 1; size <= largest; ++size) {
      std::vector<std::vector<std::size_t>> larger;
      for (const std::vector<std::size_t>& set : sets) {
        for (const std::size_t next : eligible) {
          if (!set.empty() &&
              (next <= set.back() || std::ranges::any_of(set, [&](std::size_t one) { return is_same_fix(one, next); })))
            continue;
          larger.push_back(set);
          larger.back().push_back(next);
        }
      }
      sets.clear();
      for (const std::vector<std::size_t>& set : larger) {
        if (std::ranges::any_of(found,
                                [&](const FixSet& smaller) { return std::ranges::includes(set, smaller.members); }))
          continue;
        if (size > 1 && pays_only_together(set)) found.push_back({set, gain_of(set)});
        sets.push_back(set);
      }
    }
    rank_by(found, &FixSet::gain);
    return found;
  }

 private:
  [[nodiscard]] bool is_same_fix(std::size_t one, std::size_t other) const {
    return suspects_[one]->cause == suspects_[other]->cause && suspects_[one]->object == suspects_[other]->object;
  }

  Ns gain_of(const std::vector<std::size_t>& set) {
    const auto [entry, is_new] = gains_.try_emplace(set);
    if (!is_new) return entry->second;
    analysis::Fix fix;
    for (const std::size_t member : set) analysis::append(fix, suspects_[member]->fix);
    return entry->second = analysis::predict(model_, fix).gain;
  }

  bool pays_only_together(const std::vector<std::size_t>& set) {
    return std::ranges::all_of(set, [&](std::size_t member) {
      std::vector<std::size_t> rest = set;
      std::erase(rest, member);
      return gain_of(set) >= gain_of(rest) + gain_of({member}) + least_;
    });
  }

  std::vector<const Candidate*> suspects_;
  const analysis::Model& model_;
  Ns least_;
  std::map<std::vector<std::size_t>, Ns> gains_;
};

}  // namespace

bool describe_run(Workspace& work, const std::string& /*subject*/) {
  const Experiment& main = work.main();
  copy_results(work, main, work.diagnosis);
  const double wall_s = work.diagnosis.run.wall_s;
  const auto share = [&](double seconds) { return wall_s > 0 ? seconds / wall_s : 0; };
  for (const diagnosis::Region& region : main.analysis.regions | std::views::take(most_regions)) {
    work.engine.add("region", {{{"name", region.name},
                                {"calls", static_cast<double>(region.calls.value_or(0))},
                                {"inclusive", region.inclusive_s},
                                {"exclusive", region.exclusive_s},
                                {"share", share(region.inclusive_s)}}});
  }
  for (const diagnosis::Wait& wait : main.analysis.waits | std::views::take(most_regions))
    work.engine.add("wait", {{{"kind", wait.kind},
                              {"function", wait.site.function},
                              {"seconds", wait.seconds},
                              {"share", share(wait.seconds)}}});
  return true;
}

bool replay_proposals(Workspace& work, const std::string& /*subject*/) {
  Experiment& main = work.main();
  analysis::Analysis& analysis = main.analysis;
  std::vector<rules::Fact> proposals = work.engine.facts("proposal");
  proposals.resize(std::min(proposals.size(), most_proposals));
  for (const rules::Fact& proposal : proposals) {
    analysis.candidates.push_back(analysis::speed_up(main.recording.trace, analysis.profiles, *analysis.model,
                                                     proposal.text("function"),
                                                     std::clamp(proposal.number("factor"), 0.0, 1.0)));
    analysis.candidates.back().shape = proposal.text("shape");
  }
  const Ns wall = main.recording.trace.wall;
  for (double id = 0; const Candidate* one : suspects_of(analysis))
    work.engine.add("suspect", {{{"id", id++},
                                 {"shape", one->shape},
                                 {"gain-share", ratio(one->prediction.gain, wall)},
                                 {"lost-share", ratio(one->lost, wall)}}});
  return true;
}

bool find_fix_sets(Workspace& work, const std::string& /*subject*/) {
  analysis::Analysis& analysis = work.main().analysis;
  const std::vector<const Candidate*> suspects = suspects_of(analysis);
  std::vector<std::size_t> eligible;
  for (const rules::Fact& fact : work.engine.facts("may-interact")) {
    if (const auto id = static_cast<std::size_t>(std::max(fact.number("suspect"), 0.0)); id < suspects.size())
      eligible.push_back(id);
  }
  std::ranges::sort(eligible, {}, [&](std::size_t id) { return std::pair(-suspects[id]->lost, id); });
  eligible.resize(std::min(eligible.size(), static_cast<std::size_t>(work.engine.global("most-interacting"))));
  const Ns least = std::max(scaled(work.main().recording.trace.wall, work.engine.global("least-joint-share")), Ns{1});
  show_progress("pricing sets of fixes", 0);
  std::set<trace::StackId> taken;
  std::vector<Candidate> promoted;
  for (FixSet& set :
       SetFinder(analysis, least).find(eligible, static_cast<std::size_t>(work.engine.global("largest-fix-set")))) {
    if (std::ranges::any_of(set.members, [&](std::size_t id) { return taken.contains(suspects[id]->cause); })) continue;
    for (std::size_t& id : set.members) {
      taken.insert(suspects[id]->cause);
      if (id < analysis.candidates.size()) continue;
      // A spare takes the place of the lesser fix of the same cause.
      const auto same = std::ranges::find_if(analysis.candidates, [&](const Candidate& one) {
        return one.shape == suspects[id]->shape && one.cause == suspects[id]->cause;
      });
      if (same != analysis.candidates.end()) *same = *suspects[id];
      if (same == analysis.candidates.end()) promoted.push_back(*suspects[id]);
      id = same != analysis.candidates.end() ? same - analysis.candidates.begin()
                                             : analysis.candidates.size() + promoted.size() - 1;
    }
    analysis.fix_sets.push_back(std::move(set));
  }
  analysis.candidates.insert(analysis.candidates.end(), promoted.begin(), promoted.end());
  return true;
}

bool classify_candidates(Workspace& work, const std::string& /*subject*/) {
  show_progress("ranking the causes", 0);
  offer_explanations(work);
  if (const trace::Trace& trace = work.main().recording.trace; !trace.requests.empty())
    work.diagnosis.latency = analysis::measure_latency(trace, work.main().analysis);
  findings::classify(work.engine, work.main().recording, work.main().analysis, work.diagnosis);
  join_explanations(work);
  return true;
}

}  // namespace culprit::solver
