#include "analysis/predict/model.hpp"

#include "analysis/predict/idle_waits.hpp"
#include "analysis/predict/simulation.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A lock that is not contended can become the limit only if the run gets as short as its holds. No fix is expected to
/// make it shorter than this many times, or than by the number of its locations.
constexpr Ns most_speed_up = 8;
/// A lock is held in turns if others than its main holder have this share of its holds.
constexpr double least_others_share = 0.125;

/// A host has its launchers' cores, less what a quota or the processes' own affinity takes away.
void add_resources(Model& model) {
  const Trace& trace = model.trace;
  Table<trace::HostId, double> started_with(trace.hosts.size());
  for (const trace::Process& process : trace.processes)
    started_with[process.host] += process.cores > 0 ? process.cores : trace.hosts[process.host].cores;
  model.resources.add({});
  for (const trace::HostId id : trace.hosts.ids()) {
    const trace::Host& host = trace.hosts[id];
    double cores = std::clamp<double>(started_with[id], 1, std::max(host.cores, 1));
    if (host.quota_cores > 0) cores = std::min(cores, host.quota_cores);
    model.resources.add({cores, all_cores});
    model.resources[all_cores].units += cores;
  }
  std::map<std::tuple<ResourceId, int, int>, ResourceId> bindings;
  for (const LocationId id : trace.locations.ids()) {
    const trace::Location& location = trace.locations[id];
    ResourceId resource(1 + trace.process_of(id).host.index);
    if (location.cores > 0 && location.cores < model.cores_for(id)) {
      ResourceId& binding = bindings[{resource, location.cores, location.first_core}];
      if (!binding) binding = model.resources.add({1.0 * location.cores, resource});
      resource = binding;
    }
    model.resource_of.add(resource);
  }
}

/// A lock that one location keeps to itself is a part of that one's section, and would be spread with it.
bool is_held_in_turns(const LockTotals& lock) {
  return lock.held - value_at(lock.holders, heaviest(lock.holders)) > scaled(lock.held, least_others_share);
}

/// Leaves out of the simulation the locks that cannot matter, and gives each step the set of those that it holds.
void add_locks(const Totals& totals, Model& model) {
  const Trace& trace = model.trace;
  std::set<ObjectId> limits_spreading;
  for (const auto& [id, lock] : totals.locks) {
    if (lock.is_folded && lock.is_contended && !lock.has_readers) model.folded_holds[id] = lock.held;
    if (lock.is_contended || is_held_in_turns(lock)) limits_spreading.insert(id);
  }
  for (StepShape& shape : model.steps.shapes) {
    if (!shape.is_exclusive) continue;
    const LockTotals& lock = totals.locks.at(shape.object);
    shape.is_exclusive =
        lock.is_contended || lock.held * std::max(most_speed_up, static_cast<Ns>(lock.holders.size())) > trace.duration;
    model.has_locks |= shape.is_exclusive;
  }
  if (!model.has_locks) return;
  std::map<std::vector<ObjectId>, std::uint32_t> numbers{{{}, 0}};
  for (Script& script : model.steps.scripts) {
    for (Column<Step>& steps : script.steps) {
      std::vector<ObjectId> held;
      std::uint32_t number = 0;
      for (Step& step : steps) {
        step.held = number;
        const StepShape& shape = model.shape(step);
        if (!shape.is_exclusive || !limits_spreading.contains(shape.object)) continue;
        std::erase(held, shape.object);
        if (shape.action == Action::acquire) held.push_back(shape.object);
        const auto [entry, is_new] = numbers.try_emplace(held, numbers.size());
        if (is_new) model.lock_sets.push_back(held);
        number = entry->second;
      }
    }
  }
}

constexpr Ns life_over_parked_work = 20;

/// A finished run does not wait for the threads that its exit cut off. An unfinished one lasts as long as its work.
void add_spans(const Teams& teams, Model& model) {
  const Trace& trace = model.trace;
  const std::vector<Script>& scripts = model.steps.scripts;
  model.spans.resize(scripts.size());
  Table<trace::ProcessId, Ns> blind_work(trace.processes.size());
  // Those whose main thread was still waiting when another called exit, as Java's System.exit does.
  std::set<trace::ProcessId> left_by_another;
  for (const LocationId id : trace.locations.ids()) {
    const trace::Location& location = trace.locations[id];
    blind_work[location.process] +=
        trace.has_cpu_times && !trace.process_of(id).sees_calls ? teams.summaries[id].busy : 0;
    if (location.is_main && !trace.process_of(id).was_cut && teams.summaries[id].last_wait != no_call)
      left_by_another.insert(location.process);
  }
  for (const LocationId id : trace.locations.ids()) {
    const trace::Location& location = trace.locations[id];
    // Where waits are unseen, a thread that hardly runs is taken to wait for those that do.
    const bool is_parked = blind_work[location.process] > trace.duration &&
                           teams.summaries[id].busy * life_over_parked_work < location.end - location.begin;
    const bool has_ending = trace.complete || !trace.knows_endings;
    const bool is_awaited = (has_ending && !location.cut) ||
                            ((!has_ending || left_by_another.contains(location.process)) && teams.of(id).is_working);
    const bool sets_end = is_awaited && !is_parked && !location.is_callback && !location.is_helper;
    model.sets_end.add(sets_end ? 1 : 0);
    for (std::size_t i = 0; sets_end && i < scripts.size(); ++i) {
      const Column<Step>& own = scripts[i].steps[id];
      const Step* last_call = own.size() >= 2 ? &own[own.size() - 2] : nullptr;
      const bool ends_waiting = last_call != nullptr && model.shape(*last_call).open_ended && location.cut;
      const Ns end = std::min(ends_waiting ? last_call->begin : location.end, scripts[i].window.to);
      model.spans[i] = std::max(model.spans[i], end - scripts[i].window.from);
    }
  }
}

}  // namespace

Model build_model(const Trace& trace, const Teams& teams, const Totals& totals, Steps steps) {
  Model model{.trace = trace,
              .teams = teams.id_of,
              .working_sleeps = teams.working_sleeps,
              .steps = std::move(steps),
              .polling = Table<LocationId, Ns>(trace.locations.size())};
  add_resources(model);
  add_locks(totals, model);
  add_spans(teams, model);
  tie_idle_waits(teams, model);
  for (const CallTotal& one : totals.calls) model.polling[one.location] += one.polling();
  model.baselines = simulate(model, ResolvedFix(model, {}));
  return model;
}

const Script& Model::typical() const {
  std::vector<const Script*> drawn;
  for (const Script& script : steps.scripts) {
    if (script.window.weight != 1) drawn.push_back(&script);
  }
  return drawn.empty() ? steps.scripts[steps.scripts.size() / 2] : *drawn[drawn.size() / 2];
}

double Model::share() const {
  double sum = 0;
  for (const Script& script : steps.scripts)
    sum += trace.duration > 0 ? ratio(script.window.to - script.window.from, trace.duration) : 1;
  return sum;
}

double Model::error() const {
  Ns span = 0;
  Ns baseline = 0;
  for (std::size_t i = 0; i < spans.size(); ++i) {
    span += scaled(spans[i], steps.scripts[i].window.weight);
    baseline += scaled(baselines[i].end, steps.scripts[i].window.weight);
  }
  return span == 0 ? 0 : std::abs(1 - ratio(baseline, span));
}

Fix unbind(const Model& model, bool unconfined) {
  Fix fix;
  double all = 0;
  for (const trace::HostId id : unconfined ? model.trace.hosts.ids() : std::vector<trace::HostId>()) {
    all += model.trace.hosts[id].cores;
    fix.emplace_back(Capacity{ResourceId(1 + id.index), 1.0 * model.trace.hosts[id].cores});
  }
  if (unconfined) fix.emplace_back(Capacity{all_cores, all});
  for (std::size_t i = 1 + model.trace.hosts.size(); i < model.resources.size(); ++i)
    fix.emplace_back(Capacity{ResourceId(i), std::numeric_limits<double>::infinity()});
  return fix;
}

}  // namespace culprit::analysis
