#pragma once

// What a search has produced so far, and the transformations that add to it.

#include <map>
#include <optional>

#include "analysis/focus/costs.hpp"
#include "base/progress.hpp"
#include "formats/recording.hpp"
#include "models/behaviour/spectrum.hpp"
#include "record/recorder.hpp"
#include "record/variable_sampler.hpp"
#include "rules/engine.hpp"
#include "solver/experiments/standard_input.hpp"
#include "solver/keeping/pending_run.hpp"
#include "solver/patterns/instance.hpp"
#include "solver/solver.hpp"
#include "solver/views/model.hpp"
#include "steering/counter.hpp"
#include "store/store.hpp"

namespace culprit::solver {

/// The experiment that the findings rest on, and the cheap one that may come before it.
inline constexpr const char* main_experiment = "main";
inline constexpr const char* survey_experiment = "survey";

struct Experiment {
  std::vector<std::string> command;
  record::Variables variables;
  std::string setting;  ///< The parameter's value, or "serial".
  wire::Plan plan;
  Path folder;
  std::string run;  ///< Its id in the store, if it is there yet.
  std::optional<record::Manifest> manifest;
  formats::Recording recording;
  analysis::Analysis analysis;
  bool is_analysed = false;
  std::optional<analysis::CostTable> costs;

  const analysis::CostTable& cost_table() { return costs ? *costs : costs.emplace(recording.trace, analysis); }
};

/// A run that stays out of the user's folders until the command's last program has ended.
struct UnkeptRun {
  std::size_t number = 0;  ///< Among the search's experiments.
  std::unique_ptr<PendingRun> pending;
  std::map<std::string, double> measures;
};

/// A place in W3's search space. It is by name, since it outlives the run in which it was found.
struct SearchNode {
  std::string why;
  std::map<std::string, std::string> resources;  ///< By axis.
  std::vector<std::pair<double, double>> spans;  ///< As shares of the run. Empty for all of it.
  std::size_t axes_done = 0;
  int depth = 0;
};

/// What is compared to see whether measuring has changed a run.
struct Footprint {
  Ns time = 0;
  std::optional<double> period_s;
  models::Spectrum spectrum;
};

struct Workspace {
  const Request& request;
  rules::Engine engine{request.knowledge, request.search.knowledge};
  diagnosis::Diagnosis diagnosis;
  std::map<std::string, std::unique_ptr<Experiment>> experiments;
  int runs_left = 0;
  bool lists_waits = false;
  std::vector<UnkeptRun> unkept;
  StandardInput input;
  std::vector<SearchNode> nodes;  ///< One for each hypothesis.
  std::vector<std::pair<double, double>> chosen_intervals;
  std::vector<wire::CodeRange> sites;
  std::vector<View> views;
  record::VariableSampler variables;
  steering::Counter counter;
  std::vector<diagnosis::Hypothesis> online_hypotheses;
  Patterns patterns;
  std::vector<Footprint> base_footprints;
  std::vector<std::string> disturbing;  ///< Experiments.

  Experiment& experiment(const std::string& name);
  Experiment& main() { return experiment(main_experiment); }
  void have(const std::string& what, const std::string& subject = "");
  void set_runs_left(int runs);
  /// Does nothing if there is no store, or if it fails: the search can do without, and keeping its result will say why.
  void consult_store(const std::function<void(store::Store&)>& read) const;
  /// Gives the experiment a folder to record this command into. Its row in the search's experiments must be the next.
  PendingRun& begin_run(const std::string& name, const std::vector<std::string>& command);
};

/// Ends the search on a job's other ranks, once their part is done.
struct Dismissed : std::exception {};

/// False if it could not be done, so that another method is tried. What each needs and makes is declared in
/// knowledge/tasks/transformations.clp.
using Transformation = bool(Workspace& work, const std::string& subject);

Transformation search_online, configure, reuse_run, run_program, adopt_run, read_trace, analyse_waits, list_waits;
Transformation describe_run, replay_proposals, find_fix_sets, classify_candidates;
Transformation pose_hypotheses, test_hypothesis, refine_hypothesis, sum_up_search;
Transformation compare_runs, weigh_time, choose_sites, report_sites;
Transformation recognise_pattern, take_pattern, infer_level, show_inference;
Transformation pose_claims, test_claims, check_perturbation, place_in_phases, model_states, verify_causes;
Transformation run_on_one_core, offer_remedies, try_remedies;
Transformation pose_views, trace_view, sample_view, evaluate_views;

inline std::string latency_measure(const SearchOptions& search) { return "p99(" + search.latency + ")"; }
inline std::string progress_measure(const SearchOptions& search) { return "calls_per_s(" + search.progress + ")"; }

/// A run of the main experiment's command that is not kept. Nothing if no run is left, or if it fails.
std::optional<formats::Recording> run_trial(Workspace& work, const wire::Plan& plan, const wire::Delay& delay = {});

/// Adds to the analysis what an earlier `run_on_one_core` has left in the recording.
void recall_run_on_one_core(Experiment& experiment);

/// From the first return from MPI_Init to the last call of MPI_Finalize, or else the whole run.
Ns time_of_interest(const trace::Trace& trace);

/// The number of the thread that synchronises most often.
std::uint32_t thread_to_trace(const trace::Trace& trace);

/// A diagnosis, with what it rests on.
struct Solved {
  diagnosis::Diagnosis diagnosis;
  std::unique_ptr<Experiment> main;
  record::VariableSampler variables;
  std::vector<UnkeptRun> unkept;
};
Solved solve(const Request& request);

/// Puts the runs where the request says, and the diagnosis into its store. The diagnosis is worth having even if that
/// fails, so it only gets a warning, which is also returned.
std::optional<std::string> keep(const Request& request, Solved& solved);

/// For one that the user's rules declare, with a script or a question.
bool run_users_transformation(Workspace& work, const rules::Fact& declaration, const std::string& subject);

/// Adds the calls from a function of the program's executable to those that never fold. False if it cannot.
bool add_site(Workspace& work, const std::string& function);

}  // namespace culprit::solver
