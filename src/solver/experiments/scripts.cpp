// Transformations that the user's rules declare.

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "record/child.hpp"
#include "solver/engine/partner.hpp"
#include "solver/workspace.hpp"

namespace culprit::solver {
namespace {

/// Passes on what it prints, and returns the last line of that.
std::string run_script(const std::string& name, const std::vector<std::string>& words,
                       const record::Variables& variables) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  std::array<int, 2> ends{};
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0)
    throw Error(fmt::format("cannot start {}: {}. Check the limits in 'ulimit -a'.", words.front(), system_cause()));
  if (child == 0) {
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    for (const auto& [variable, value] : variables) setenv(variable.c_str(), value.c_str(), 1);
    execvp(arguments[0], arguments.data());
    _exit(127);
  }
  close(ends[1]);
  const Descriptor output(ends[0]);
  std::string tail;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = read(output.get(), buffer.data(), buffer.size())) > 0;) {
    const std::string_view text(buffer.data(), count);
    write_all(STDERR_FILENO, text);
    tail = tail.substr(tail.size() - std::min(tail.size(), buffer.size())).append(text);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (status != 0) {
    throw Error(fmt::format("the transformation '{}' failed: '{}' ended with status {}. Run that by hand to see why.",
                            name, shell_join(masked(words)), record::exit_status_of(status)));
  }
  const std::string_view lines = trim(tail);
  return printable(lines.substr(lines.rfind('\n') + 1));
}

}  // namespace

bool run_users_transformation(Workspace& work, const rules::Fact& declaration, const std::string& subject) {
  const std::string name = declaration.text("name");
  const std::vector<std::string> script = declaration.list("script");
  if (!work.request.search.runs_scripts) return true;
  Experiment& experiment = work.experiment(subject.empty() ? main_experiment : subject);
  record::Variables variables = experiment.variables;
  variables.insert(variables.end(),
                   {{"CULPRIT_SUBJECT", subject}, {"CULPRIT_COMMAND", shell_join(experiment.command)}});
  const bool records = declaration.text("makes") == "recording";
  if (records) {
    if (work.runs_left <= 0) return false;
    // The script may record on other hosts, so its folder is in the store from the start.
    const std::string command = shell_join(masked(experiment.command));
    const store::StoredRun run = store::Store(work.request.store).add(command);
    std::tie(experiment.run, experiment.folder) = std::tie(run.id, run.recording);
    variables.emplace_back("CULPRIT_OUTPUT", std::filesystem::absolute(run.recording));
    work.diagnosis.search.experiments.push_back({subject, run.id, command, "by the transformation " + name});
    ++work.diagnosis.search.runs;
    work.set_runs_left(work.runs_left - 1);
  }
  hide_progress();
  std::optional<std::string> value = "";
  if (const std::string question = declaration.text("ask"); !question.empty())
    value = ask(records ? fmt::format("{} ({})", question, variables.back().second) : question);
  if (!value)
    throw Error(
        fmt::format("the transformation '{}' asks a question, but the input has ended. Give its answer there.", name));
  variables.emplace_back("CULPRIT_ANSWER", *value);
  if (!script.empty()) value = run_script(name, script, variables);
  work.engine.add("result", {{{"transformation", name},
                              {"subject", subject},
                              {"text", *value},
                              {"number", std::strtod(value->c_str(), nullptr)}}});
  return true;
}

}  // namespace culprit::solver
