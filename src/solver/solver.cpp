#include "solver/solver.hpp"

#include <fmt/format.h>

#include <cmath>

#include "analysis/picture/picture.hpp"
#include "base/error.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "solver/engine/search.hpp"
#include "solver/experiments/inputs.hpp"

namespace culprit::solver {
namespace {

void check_name(const rules::Engine& engine, const char* type, const char* option, const std::string& name) {
  std::vector<std::string> names;
  for (const rules::Fact& fact : engine.facts(type)) names.push_back(fact.text("name"));
  if (std::ranges::count(names, name) == 0)
    throw Error(fmt::format("{} '{}' is not known. Use one of: {}.", option, name, fmt::join(names, ", ")));
}

/// The serial build comes first, and the parameter's last value is the main experiment.
int add_settings(Workspace& work) {
  const SearchOptions& search = work.request.search;
  int count = 0;
  const auto add = [&](const std::string& name, const std::string& setting) -> Experiment& {
    work.engine.add("setting", {{{"experiment", name}, {"order", 1.0 * ++count}}});
    work.experiment(name).setting = setting;
    return work.experiment(name);
  };
  if (!search.serial_command.empty()) add("serial", "serial").command = search.serial_command;
  for (const std::string& value : search.values) {
    std::string name = masked({search.parameter + "=" + value}).front();
    // Two values may differ only in their secrets.
    if (is_masked({name})) name += fmt::format(" ({})", count + 1);
    Experiment& experiment =
        add(&value == &search.values.back() ? main_experiment : name, name.substr(search.parameter.size() + 1));
    if (!fill_parameter(experiment.command, search.parameter, value))
      experiment.variables = {{search.parameter, value}};
  }
  return count + (search.values.empty() ? 1 : 0);
}

void expect_measure(Workspace& work, const std::string& measure) {
  const live::Measure parsed = live::parse_measure(measure);
  const std::optional<live::Image> image =
      work.request.command.empty() ? std::nullopt : live::Image::of_command(work.request.command);
  if (image) live::check_names(parsed, *image);
  work.counter.add(measure);
}

/// What probes have added to the recording.
void add_probed(Workspace& work) {
  diagnosis::Diagnosis& diagnosis = work.diagnosis;
  const SearchOptions& search = work.request.search;
  std::ranges::copy(work.counter.warnings, std::back_inserter(diagnosis.warnings));
  const std::optional<double> rate = work.counter.mean(progress_measure(search));
  if (!search.latency.empty() && !diagnosis.latency) {
    diagnosis.conclusive = false;
    diagnosis.warnings.push_back(fmt::format(
        "--latency: no call of {} was timed. Name a function that is not inlined, and put the program under load.",
        search.latency));
  }
  if (!search.progress.empty() && !rate && !work.counter.measures().empty())
    diagnosis.warnings.push_back(
        fmt::format("--progress: the calls of {} could not be counted, so there is no throughput. Name a function that "
                    "is not inlined.",
                    search.progress));
  if (rate && work.request.process == 0)
    diagnosis.progress.insert(diagnosis.progress.begin(),
                              {search.progress, std::llround(*rate * diagnosis.run.wall_s)});
  if (work.request.process == 0) return;
  diagnosis.run.overhead = work.counter.mean("overhead");
  if (search.methodology == "auto") diagnosis.search.methodology = "w3";
  const auto before = static_cast<int>(diagnosis.search.hypotheses.size());
  for (const diagnosis::Hypothesis& one : work.online_hypotheses)
    diagnosis.search.hypotheses.emplace_back(one).parent += one.parent >= 0 ? before : 0;
}

void state_options(Workspace& work) {
  const Request& request = work.request;
  const SearchOptions& search = request.search;
  check_name(work.engine, "methodology", "--methodology", search.methodology);
  work.engine.add("asked", {{{"methodology", search.methodology}}});
  for (const std::string& name : search.requirements) {
    check_name(work.engine, "known-requirement", "--require", name);
    work.engine.add("requirement", {{{"name", name}}});
  }
  for (const std::string& name : search.patterns) {
    if (name != "none") check_name(work.engine, "model", "--pattern", name);
  }
  if (!search.patterns.empty()) work.have("given-pattern");
  work.diagnosis.search = {search.methodology, search.requirements};
  work.have(request.process != 0 ? "process" : request.command.empty() ? "trace" : "command");
  const bool is_live = request.process != 0 || !request.command.empty();
  if (!search.progress.empty() && is_live) expect_measure(work, progress_measure(search));
  if (!search.latency.empty() && is_live) expect_measure(work, latency_measure(search));
  if (request.job != nullptr) work.have("job");
  if (!search.views.empty()) {
    work.views = read_views(search.views);
    work.have("model");
  }
  if (search.verifies) work.have("wish-to-verify");
  if (search.tries) work.have("wish-to-try");
  if (search.max_overhead) work.have("overhead-limit");
  if (!search.hypotheses.empty() && pose_claims(work, "")) work.have("claims");
  work.lists_waits |= search.lists_waits;
  for (const std::string& name : search.variables) work.variables.add(name, record::VariableSampler::Type::declared);
  const int needed = add_settings(work) +
                     (search.verifies ? static_cast<int>(work.engine.global("verifying-runs")) : 0) +
                     (search.tries ? static_cast<int>(work.engine.global("trying-runs")) : 0);
  int runs = request.command.empty() ? 0 : search.max_runs > 0 ? search.max_runs : needed;
  if (runs > 1 && !work.input.mark()) {
    work.diagnosis.warnings.emplace_back(
        "The program ran only once, since its input is a pipe. Give it a file to allow more runs.");
    runs = 1;
  }
  if (runs > 1 && search.may_reuse && !search.verifies && !search.tries && request.recording.empty())
    work.have("leave-to-reuse");
  work.set_runs_left(runs);
  work.consult_store([&](store::Store& store) {
    for (const store::Note& note : store.notes()) work.engine.add("outside-work", {{{"text", note.text}}});
  });
}

}  // namespace

Experiment& Workspace::experiment(const std::string& name) {
  std::unique_ptr<Experiment>& known = experiments[name];
  if (known) return *known;
  known = std::make_unique<Experiment>();
  std::tie(known->command, known->plan, known->variables) =
      std::tie(request.command, request.plan, request.environment);
  if (request.command.empty()) std::tie(known->folder, known->run) = std::tie(request.recording, request.run_id);
  return *known;
}

void Workspace::have(const std::string& what, const std::string& subject) {
  engine.add("have", {{{"what", what}, {"subject", subject}}});
}

void Workspace::set_runs_left(int runs) {
  engine.clear("budget");
  engine.add("budget", {{{"runs-left", 1.0 * (runs_left = runs)}}});
}

void Workspace::consult_store(const std::function<void(store::Store&)>& read) const {
  if (request.store.empty() || !store::Store::exists(request.store)) return;
  try {
    store::Store store(request.store);
    read(store);
  } catch (const Error&) {
    return;
  }
}

Solved solve(const Request& request) {
  const ProgressScope progress;
  Workspace work{request};
  state_options(work);
  std::string failure;
  try {
    failure = pursue(work, "diagnose");
  } catch (const Dismissed&) {
    return {};
  }
  if (!failure.empty())
    throw Error(
        fmt::format("the search ended with no diagnosis: {}. Mend or leave out the rules that were added.", failure));
  if (request.search.only_plans) return {std::move(work.diagnosis)};
  add_probed(work);
  const Experiment& main = work.main();
  if (main.analysis.sketch) show_progress("drawing the page", 0);
  if (main.analysis.sketch)
    work.diagnosis.picture = std::make_shared<const diagnosis::Picture>(
        analysis::compose_picture(main.recording.trace, main.analysis, work.diagnosis.findings));
  if (request.export_to)
    request.export_to({main.recording.trace, main.analysis.wait_lists, main.analysis.totals, work.diagnosis});
  return {std::move(work.diagnosis), std::move(work.experiments[main_experiment]), std::move(work.variables),
          std::move(work.unkept)};
}

diagnosis::Diagnosis diagnose(const Request& request) {
  Solved solved = solve(request);
  keep(request, solved);
  return std::move(solved.diagnosis);
}

}  // namespace culprit::solver
