#include <fmt/format.h>

#include "base/error.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/common.hpp"
#include "studies/studies.hpp"

namespace culprit::cli {
namespace {

/// A comparison's page holds two runs, and its own views besides.
constexpr double page_share_of_side = 0.4;

}  // namespace

int compare(const Arguments& arguments) {
  const bool runs_programs =
      !trim(arguments.before).empty() && !trim(arguments.after).empty() && arguments.words.empty();
  const bool reads = (arguments.before + arguments.after).empty() && arguments.words.size() == 2;
  if (runs_programs == reads || !arguments.command.empty())
    throw Error(
        "compare takes two commands, as in \"culprit compare --before './old' --after './new'\", or two traces.");
  studies::Budget budget{arguments.max_runs,
                         arguments.duration.empty() ? 0 : parse_duration(arguments.duration, "--for")};
  if (!arguments.fail_slower.empty()) budget.slower = parse_share(arguments.fail_slower, "--fail-slower");
  const Outputs outputs(arguments.json, arguments.html);
  apply_memory_limit(arguments);
  const std::vector<std::string> sides = reads ? arguments.words : std::vector{arguments.before, arguments.after};
  const auto request_of = [&](const std::string& side) {
    solver::Request request =
        reads ? request_for(find_recording({side}))
              : solver::Request{.command = shell_split(side), .store = store::Store::default_folder()};
    request.search.page_share = arguments.html.empty() ? 0 : page_share_of_side;
    std::tie(request.search.latency, request.search.progress) = std::tie(arguments.latency, arguments.progress);
    return request;
  };
  const diagnosis::Comparison result = studies::compare(request_of(sides[0]), request_of(sides[1]), budget, announce);
  keep_claim(arguments,
             {.kind = "strong",
              .statement = fmt::format("'{}' is faster than '{}'", masked_text(sides[1]), masked_text(sides[0])),
              .verdict = result.verdict == "faster"         ? "confirmed"
                         : result.verdict == "inconclusive" ? result.verdict
                                                            : "refuted",
              .estimate = result.gain_s ? fmt::format("a gain of {:.3g} s", *result.gain_s) : "",
              .instrumentation = reads ? "that of the traces"
                                       : fmt::format("{} pairs of bare runs, and for one of each {}", result.pairs,
                                                     solver::describe({})),
              .run = result.after.run.id,
              .compared_run = result.before.run.id});
  outputs.present(result, runs_programs);
  if (result.exit_status != 0) return result.exit_status;
  return result.gate && !result.gate->passed ? 1 : 0;
}

}  // namespace culprit::cli
