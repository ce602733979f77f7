// Putting a search into the store, once the last program of the command has ended.

#include <fmt/format.h>

#include "base/command.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "solver/workspace.hpp"

namespace culprit::solver {
namespace {

void deliver_runs(const Request& request, Solved& solved) {
  diagnosis::Diagnosis& diagnosis = solved.diagnosis;
  for (const UnkeptRun& run : solved.unkept) {
    const Path before = run.pending->folder();
    run.pending->deliver();
    diagnosis.search.experiments.at(run.number).run = run.pending->id();
    if (!run.measures.empty() && !run.pending->id().empty())
      store::Store(request.store).set_metrics(run.pending->id(), run.measures);
    if (solved.main->folder != before) continue;
    // The folder keeps the name that the user gave it.
    const bool is_as_asked = !request.recording.empty() && resolved(request.recording) == run.pending->folder();
    solved.main->folder = is_as_asked ? request.recording : run.pending->folder();
    solved.main->run = run.pending->id();
    diagnosis.run.paths = {solved.main->folder};
  }
}

void store_diagnosis(const Request& request, Solved& solved) {
  store::Store store(request.store);
  Experiment& main = *solved.main;
  diagnosis::Run& run = solved.diagnosis.run;
  if (main.run.empty()) {
    const std::string command = shell_join(run.title());
    const auto known = store.find(main.folder);
    main.run = known && known->command == command ? known->id : store.add(command, main.folder).id;
  }
  run.id = main.run;
  store.set_diagnosis(run.id, solved.diagnosis);
  store.set_metrics(run.id, main.analysis.measures);
  store::StoredSearch search{.run = run.id, .search = solved.diagnosis.search};
  for (const Path& file : request.wishes.knowledge) search.knowledge.push_back(std::filesystem::absolute(file));
  store.save(search);
}

}  // namespace

std::optional<std::string> keep(const Request& request, Solved& solved) {
  if (!solved.main) return std::nullopt;
  std::optional<std::string> warning;
  bool has_recording = false;
  try {
    deliver_runs(request, solved);
    has_recording = !solved.unkept.empty() && !request.recording.empty();
    if (!request.store.empty()) store_diagnosis(request, solved);
  } catch (const Error& error) {
    const bool is_partly_kept = has_recording || !solved.main->run.empty();
    warning = fmt::format("{}: {}", is_partly_kept ? "The result was not stored" : "Nothing was kept",
                          printable(error.what()));
    solved.diagnosis.warnings.push_back(*warning);
    // No later command can be given a scratch folder, which is about to be removed or moved.
    if (!is_partly_kept && !solved.unkept.empty()) solved.diagnosis.run.paths = {request.recording};
  }
  solved.unkept.clear();
  return warning;
}

}  // namespace culprit::solver
