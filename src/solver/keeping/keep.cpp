// Putting a search into the store, once the last program of the command has ended.

#include <fmt/format.h>

#include "base/command.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "solver/workspace.hpp"

namespace culprit::solver {
namespace {

/// Empty if it succeeds.
std::string failure_of(const std::function<void()>& attempt) {
  try {
    attempt();
    return "";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

void open_for_writing(const Path& folder) {
  if (const std::string obstacle = store::Store::obstacle(folder); !obstacle.empty()) throw Error(obstacle);
  std::ignore = store::Store(folder);
}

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
    if (!request.recording.empty() && !is_as_asked)
      diagnosis.warnings.push_back(fmt::format("The recording is in {}, and not in {}.", solved.main->folder.string(),
                                               request.recording.string()));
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
  for (const Path& file : request.search.knowledge) search.knowledge.push_back(std::filesystem::absolute(file));
  store.save(search);
}

}  // namespace

std::optional<std::string> keep(const Request& request, Solved& solved) {
  if (!solved.main) return std::nullopt;
  const bool has_own_folder = !solved.unkept.empty() && !request.recording.empty();
  const std::string obstacle = request.store.empty() ? "" : failure_of([&] { open_for_writing(request.store); });
  std::string failure = obstacle;
  if (!obstacle.empty() && !has_own_folder) {
    for (const UnkeptRun& run : solved.unkept) run.pending->discard();
  } else if (const std::string undelivered = failure_of([&] { deliver_runs(request, solved); }); !undelivered.empty()) {
    failure = undelivered;
  } else if (obstacle.empty() && !request.store.empty()) {
    failure = failure_of([&] { store_diagnosis(request, solved); });
  }
  solved.unkept.clear();
  if (failure.empty()) return std::nullopt;
  const bool is_all_lost = !obstacle.empty() && !has_own_folder;
  return solved.diagnosis.warnings.emplace_back(
      fmt::format("{}: {}", is_all_lost ? "Nothing was kept" : "The result was not stored", printable(failure)));
}

}  // namespace culprit::solver
