#include "base/error.hpp"
#include "cli/common.hpp"
#include "solver/studies/studies.hpp"

namespace culprit::cli {

int model(const Arguments& arguments) {
  const bool runs_program = !arguments.command.empty();
  if (runs_program == !arguments.words.empty())
    throw Error(
        "model takes either inputs or a program, as in 'culprit model states.csv' or 'culprit model -- ./app'.");
  if (!runs_program && (!arguments.variable.empty() || arguments.repeats > 0))
    throw Error("--variable and --repeat need a program to run. Put it after '--'.");
  const JsonOutput json(arguments.json);
  apply_memory_limit(arguments);
  std::vector<solver::Request> inputs(runs_program ? std::max(arguments.repeats, 1) : 0,
                                      {.command = arguments.command, .store = store::Store::default_folder()});
  for (const std::string& word : arguments.words) inputs.push_back(request_for(find_recording({word})));
  int status = 0;
  json.present(
      solver::model_behaviour(
          inputs, {arguments.states, arguments.variable, arguments.locations, arguments.is_joint, arguments.transforms},
          status),
      runs_program);
  return status;
}

}  // namespace culprit::cli
