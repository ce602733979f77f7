#include "base/error.hpp"
#include "cli/common.hpp"
#include "studies/studies.hpp"

namespace culprit::cli {

int scale(const Arguments& arguments) {
  const bool sweeps = !arguments.command.empty() && !arguments.parameters.empty() && arguments.from.empty();
  const bool reads =
      !arguments.from.empty() && arguments.command.empty() && arguments.parameters.empty() && arguments.repeats == 0;
  if (sweeps == reads || !arguments.words.empty())
    throw Error(
        "scale takes either a sweep, as in 'culprit scale --param N=1,2,4 -- ./app {N}', or a file, as in 'culprit "
        "scale --from times.csv'.");
  const Outputs outputs(arguments.json, arguments.html);
  apply_memory_limit(arguments);
  studies::Sweep sweep{.predictions = arguments.predictions, .draws_curves = !arguments.html.empty()};
  if (arguments.repeats > 0) sweep.repeats = arguments.repeats;
  for (const std::string& text : arguments.parameters) sweep.parameters.push_back(read_parameter(text));
  outputs.present(sweeps ? studies::run_sweep({.command = arguments.command}, sweep, announce)
                         : studies::study_file(arguments.from, sweep),
                  sweeps);
  return 0;
}

}  // namespace culprit::cli
