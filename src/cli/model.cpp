#include "base/error.hpp"
#include "base/secrets.hpp"
#include "cli/common.hpp"
#include "studies/studies.hpp"

namespace culprit::cli {

namespace {

/// A program need not run again, since its runs are in the store. Only a variable's values are not.
void state_command(const Arguments& arguments, diagnosis::Behaviour& behaviour) {
  std::vector<std::string>& options = behaviour.options = {"culprit", "model"};
  const auto add = [&](const std::string& option, const std::string& value) {
    if (!value.empty()) options.insert(options.end(), {option, value});
  };
  add("--states", arguments.states);
  add("--variable", arguments.variable);
  for (const std::string& location : arguments.locations) add("--location", location);
  if (arguments.is_joint) options.emplace_back("--joint");
  for (const auto& [option, value] : arguments.transforms) {
    options.push_back(option);
    if (option != "--auto") options.push_back(value);
  }
  if (arguments.command.empty()) behaviour.operands = arguments.words;
  if (!behaviour.operands.empty() && arguments.variable.empty()) return;
  add("--repeat", arguments.repeats > 0 ? std::to_string(arguments.repeats) : "");
  const std::vector<std::string> command = masked(arguments.command);
  // A masked command is not one to paste.
  behaviour.operands = command == arguments.command ? command : std::vector<std::string>{"PROGRAM"};
  behaviour.operands.insert(behaviour.operands.begin(), "--");
}

}  // namespace

int model(const Arguments& arguments) {
  const bool runs_program = !arguments.command.empty();
  if (runs_program == !arguments.words.empty())
    throw Error(
        "model takes either inputs or a program, as in 'culprit model states.csv' or 'culprit model -- ./app'.");
  if (!runs_program && (!arguments.variable.empty() || arguments.repeats > 0))
    throw Error("--variable and --repeat need a program to run. Put it after '--'.");
  const Outputs outputs(arguments.json, arguments.html);
  apply_memory_limit(arguments);
  std::vector<solver::Request> inputs(runs_program ? std::max(arguments.repeats, 1) : 0,
                                      {.command = arguments.command, .store = store::Store::default_folder()});
  for (const std::string& word : arguments.words) inputs.push_back(request_for(find_recording({word})));
  int status = 0;
  diagnosis::Behaviour behaviour =
      studies::model_behaviour(inputs,
                               {arguments.states, arguments.variable, arguments.locations, arguments.is_joint,
                                arguments.transforms, !arguments.html.empty()},
                               status);
  state_command(arguments, behaviour);
  outputs.present(behaviour, runs_program);
  return status;
}

}  // namespace culprit::cli
