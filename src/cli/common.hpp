#pragma once

// What several commands share.

#include <unistd.h>

#include <optional>

#include "cli/commands.hpp"
#include "report/html.hpp"
#include "report/json.hpp"
#include "report/live.hpp"
#include "report/studies.hpp"
#include "report/text.hpp"
#include "solver/solver.hpp"
#include "store/store.hpp"
#include "wire/plan.hpp"

namespace culprit::cli {

wire::Plan plan_from(const Arguments& arguments);

/// A recording, and its run in the store if it has one.
struct Target {
  Path recording;
  std::string id;
  std::vector<Path> more;  ///< The other ranks' files.
};

/// Applies --memory-limit, or its default for one of `sharers` processes on this machine.
void apply_memory_limit(const Arguments& arguments, std::size_t sharers = 1);

/// For a command that would have every rank of a job use the store, or report on itself alone.
[[noreturn]] void refuse_inside_job(const Arguments& arguments);

/// The folder given with -o, or this rank's part of it. Throws an Error unless it could be recorded into. It is not
/// made here, since the program would see it.
Target prepare_recording(const Arguments& arguments);

/// A recording's folder, a file in it, a stored run, or another tool's files.
Target find_recording(const std::vector<std::string>& names);

/// The store, which must exist. `wanted` names the run for the message if it does not.
store::Store open_existing_store(const std::string& wanted);

/// A request to read that trace.
solver::Request request_for(const Target& target);

/// "NAME=V1,V2" as its name, and its values in order of size.
std::pair<std::string, std::vector<std::string>> read_parameter(const std::string& text);

/// Writes a line of progress to standard error.
void announce(const std::string& text);

/// Adds to the store's chain of hypotheses, with the arguments by which it can be tried again.
void keep_claim(const Arguments& arguments, store::StoredClaim claim);
/// For `runs hypotheses` and `runs retry`.
int list_claims(const Arguments& arguments);
int retry_claim(const Arguments& arguments);

/// Those of the runs, which are oldest first, that `runs prune` removes with these options.
std::vector<store::StoredRun> runs_to_prune(std::vector<store::StoredRun> runs, const Arguments& arguments);

/// Where --json and --html go. They are checked before the program runs, so that a long run is not wasted.
class Outputs {
 public:
  explicit Outputs(std::string path, std::string page_path = "");
  /// Whether either takes the place of the text on standard output.
  [[nodiscard]] bool replaces_text() const { return path_ == "-" || page_path_ == "-"; }
  [[nodiscard]] bool is_wanted() const { return !path_.empty(); }
  void write(const std::string& json) const;

  /// For a command with no program: the text, the JSON, or both.
  void print(const std::string& text, const std::string& json) const;

  /// The report, which around a program goes to standard error.
  template <class Result>
  void present(const Result& result, bool is_around_program) const {
    const std::string data = is_wanted() ? report::to_json(result) : "";
    const std::string text =
        report::text_report(result, report::style_for(is_around_program ? STDERR_FILENO : STDOUT_FILENO));
    if (is_around_program) {
      write_all(STDERR_FILENO, "\n" + text);
      write(data);
    } else {
      print(text, data);
    }
    if constexpr (requires { page_.fill(result); }) {
      if (!page_path_.empty()) write_page(page_.fill(result));
    }
  }

 private:
  void write_page(const std::string& html) const;

  std::string path_, page_path_;
  report::BlankPage page_;
};

}  // namespace culprit::cli
