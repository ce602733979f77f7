#include <fmt/format.h>

#include "base/error.hpp"
#include "base/progress.hpp"
#include "base/text.hpp"
#include "formats/text/numbers.hpp"
#include "models/behaviour/describe.hpp"
#include "models/input/sequences.hpp"
#include "solver/workspace.hpp"
#include "studies/studies.hpp"

namespace culprit::studies {
namespace {

using models::Ensemble;

/// Seconds on the sequences' own clock, a duration with a unit, or a share of the way through.
Ns parse_moment(std::string_view text, const Ensemble& ensemble, Ns otherwise) {
  const auto [from, to] = ensemble.span();
  if (trim(text).empty()) return otherwise;
  if (text.ends_with('%')) return from + scaled(to - from, parse_share(text, "--clip"));
  const std::optional<Ns> time = formats::text::parse_time(trim(text), 9);
  return time ? *time : parse_duration(text, "--clip");
}

void apply_clip(const std::string& value, Ensemble& ensemble) {
  const std::vector<std::string_view> ends = split(value, ':');
  if (ends.size() != 2)
    throw Error(fmt::format("--clip '{}' needs two times. Write it as 0.5:2, or leave one out, as in 0.5:.", value));
  const auto [first, last] = ensemble.span();
  const Ns from = parse_moment(ends[0], ensemble, first);
  const Ns to = parse_moment(ends[1], ensemble, last);
  if (from < to) models::clip(ensemble, from, to);
  if (from >= to || ensemble.sequences.empty())
    throw Error(fmt::format("--clip '{}' leaves nothing. Give a stretch between {} and {}.", value, to_seconds(first),
                            to_seconds(last)));
}

/// A name may itself have commas, so the longest that is a state is taken each time.
std::vector<std::string> states_in(std::string_view list, const Ensemble& ensemble) {
  const std::vector<std::string_view> parts = split(list, ',');
  std::vector<std::string> names;
  for (std::size_t first = 0, last = 0; first < parts.size(); first = last) {
    const auto name_until = [&](std::size_t end) {
      return std::string(trim({parts[first].begin(), parts[end - 1].end()}));
    };
    for (last = parts.size(); last > first && std::ranges::count(ensemble.states(), name_until(last)) == 0;) --last;
    if (last == first)
      throw Error(fmt::format("--aggregate: there is no state '{}'. Use names that 'culprit model' lists without it.",
                              trim(parts[first])));
    names.push_back(name_until(last));
  }
  return names;
}

void transform(const std::string& option, const std::string& value, Ensemble& ensemble, diagnosis::Behaviour& notes) {
  if (option == "--auto") {
    for (std::string& done : models::simplify(ensemble)) notes.transforms.push_back(std::move(done));
    return;
  }
  const std::size_t equals = value.rfind('=');
  const std::string name = equals == std::string::npos ? "" : value.substr(equals + 1);
  if ((option == "--aggregate" || option == "--project") && (name.empty() || equals == 0))
    throw Error(fmt::format("{} '{}' needs a name for the new state, as in '{}=NAME'.", option, value,
                            option == "--project" ? "REGEX" : "A,B,C"));
  std::size_t changed = 1;
  if (option == "--clip") apply_clip(value, ensemble);
  if (option == "--aggregate")
    changed = models::aggregate(ensemble, states_in(value.substr(0, equals), ensemble), name);
  if (option == "--project") changed = models::project(ensemble, value.substr(0, equals), name);
  if (option == "--filter") changed = models::filter(ensemble, parse_share(value, option));
  notes.transforms.push_back(shell_join({option, value}));
  if (changed == 0)
    notes.warnings.push_back(fmt::format("{} matched nothing, and changed nothing.", notes.transforms.back()));
}

void add_values(solver::Solved& solved, const std::string& variable, const std::string& run, Ensemble& ensemble) {
  std::map<pid_t, models::Sequence> by_process;
  for (const record::VariableSampler::Reading& reading : solved.variables.readings[variable]) {
    models::Sequence& own =
        by_process
            .try_emplace(reading.process,
                         models::Sequence{fmt::format("process {}", by_process.size()), ensemble.runs.size()})
            .first->second;
    own.change_to(ensemble.state_named(fmt::format("{:g}", reading.value)), own.end = reading.time);
  }
  if (by_process.empty())
    throw Error(fmt::format(
        "--variable: {} was never read. Name a global of at most 8 bytes in the program's executable.", variable));
  for (auto& [process, sequence] : by_process) ensemble.sequences.push_back(std::move(sequence));
  ensemble.runs.push_back(run);
}

/// `solved` is that of the request, if it was for a program that has been run.
void add_run(const solver::Request& request, solver::Solved solved, const Modelling& modelling, Ensemble& ensemble,
             diagnosis::Behaviour& notes) {
  std::error_code problem;
  if (request.command.empty() && std::filesystem::is_regular_file(request.recording, problem) &&
      models::read_state_table(request.recording, ensemble, notes.warnings)) {
    notes.kind = "states";
    return;
  }
  try {
    if (!solved.main) solved = solver::solve(request);
  } catch (const Error& error) {
    const std::string extension = request.recording.extension();
    if (extension != ".csv" && extension != ".tsv" && extension != ".txt") throw;
    throw Error(
        fmt::format("{} has no columns 'time' and 'state', and is no trace either. Begin it with the header "
                    "'time,state' or 'time,state,location'.",
                    request.recording.string()));
  }
  const auto warning = solver::keep(request, solved);
  if (warning && std::ranges::count(notes.warnings, *warning) == 0) notes.warnings.push_back(*warning);
  const trace::Trace& trace = solved.main->recording.trace;
  const std::string id = solved.diagnosis.run.id.empty() ? request.run_id : solved.diagnosis.run.id;
  const std::string run = !id.empty()               ? "run " + id
                          : request.command.empty() ? request.recording.string()
                                                    : shell_join(solved.diagnosis.run.command);
  if (!request.command.empty() && !id.empty()) notes.operands.push_back(id);
  if (!modelling.variable.empty()) {
    notes.kind = "values of " + modelling.variable;
    return add_values(solved, modelling.variable, run, ensemble);
  }
  const auto* const named = std::ranges::find(models::state_kind_names, notes.kind);
  const auto kind = named == models::state_kind_names.end()
                        ? models::usual_states(trace)
                        : static_cast<models::StateKind>(named - models::state_kind_names.begin());
  notes.kind = models::state_kind_names[static_cast<std::size_t>(kind)];
  models::add_timelines(trace, solved.main->analysis.wait_lists, kind, run, ensemble, !modelling.locations.empty());
  const auto has_folds = [](const trace::Timeline& timeline) {
    return std::ranges::any_of(timeline.calls.shapes, [](const trace::Call& call) { return call.folded; });
  };
  if (kind != models::StateKind::marks && (trace.has_gaps || std::ranges::any_of(trace.timelines, has_folds)))
    notes.warnings.push_back(
        fmt::format("Some calls of {} were recorded only as sums. Occupancies hold, but visits, holding times and the "
                    "period do not.",
                    run));
}

void choose_locations(const std::vector<std::string>& names, Ensemble& ensemble) {
  const auto is_chosen = [](const models::Sequence& one, const std::string& name) {
    return one.name == name || one.name.ends_with(" " + name) || (name == "0" && contains(one.name, "main"));
  };
  for (const std::string& name : names) {
    if (std::ranges::none_of(ensemble.sequences, [&](const models::Sequence& one) { return is_chosen(one, name); }))
      throw Error(
          fmt::format("--location: there is no '{}'. Use a name such as '{}'.", name, ensemble.sequences.back().name));
  }
  std::erase_if(ensemble.sequences, [&](const models::Sequence& one) {
    return !names.empty() && std::ranges::none_of(names, [&](const std::string& name) { return is_chosen(one, name); });
  });
}

}  // namespace

diagnosis::Behaviour model_behaviour(const std::vector<solver::Request>& inputs, const Modelling& modelling,
                                     int& exit_status) {
  if (!modelling.states.empty() && std::ranges::count(models::state_kind_names, modelling.states) == 0)
    throw Error(fmt::format("--states '{}' is not known. Use one of: {}.", modelling.states,
                            fmt::join(models::state_kind_names, ", ")));
  Ensemble ensemble;
  diagnosis::Behaviour notes{.kind = modelling.states};
  // All runs come first, since a program must not find the earlier ones in its folder.
  std::vector<std::pair<solver::Request, solver::Solved>> runs;
  for (std::size_t i = 0; i < inputs.size() && exit_status == 0; ++i) {
    auto& [request, solved] = runs.emplace_back(inputs[i], solver::Solved());
    request.search.lists_waits = true;
    request.search.patterns = {"none"};
    if (!modelling.variable.empty()) request.search.variables = {modelling.variable};
    if (request.command.empty()) continue;
    solved = solver::solve(request);
    exit_status = solved.diagnosis.run.exit_status.value_or(0);
  }
  for (auto& [request, solved] : runs) add_run(request, std::move(solved), modelling, ensemble, notes);
  if (ensemble.sequences.empty())
    throw Error(fmt::format("{} has no {} to model. Choose others with --states.", ensemble.runs.front(), notes.kind));
  const ProgressScope progress;
  show_progress("fitting the model", 0);
  choose_locations(modelling.locations, ensemble);
  for (const auto& [option, value] : modelling.transforms) transform(option, value, ensemble, notes);
  if (modelling.is_joint) models::join(ensemble);
  if (ensemble.sequences.empty())
    throw Error(
        fmt::format("{} takes no time, so there is nothing to model. Give a longer one.", ensemble.runs.front()));
  diagnosis::Behaviour behaviour = models::describe(ensemble, modelling.keeps_tracks);
  std::tie(behaviour.is_joint, behaviour.operands) = std::tie(modelling.is_joint, notes.operands);
  std::tie(behaviour.kind, behaviour.transforms, behaviour.warnings) =
      std::tie(notes.kind, notes.transforms, notes.warnings);
  return behaviour;
}

}  // namespace culprit::studies
