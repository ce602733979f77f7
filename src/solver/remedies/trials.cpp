// Poirot's experiments: each remedy runs once, and the quickest then runs in turn with the original command until the
// difference is sure.

#include <fmt/format.h>

#include "base/command.hpp"
#include "base/sort.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "models/difference.hpp"
#include "solver/remedies/command_settings.hpp"
#include "solver/remedies/outputs.hpp"
#include "solver/workspace.hpp"

namespace culprit::solver {
namespace {

constexpr std::size_t fewest_trial_pairs = 3;
/// A remedy whose first run takes up to this many times the original's may only have been unlucky.
constexpr double most_unlucky = 1.3;
constexpr std::size_t most_compared_files = 64;

struct Remedy {
  Variant variant;
  std::set<int> candidates;
  std::optional<double> wall_s;  ///< Nothing if it failed, or had no run.
  Outputs outputs;
  std::optional<diagnosis::Trial> trial;
  std::string outcome = "no run was left for it";
};

/// Those of the first findings come first.
std::vector<Remedy> list_remedies(Workspace& work) {
  const Variant original{work.main().recording.manifest.command, work.main().variables};
  const Variant runnable{work.main().command.empty() ? original.command : work.main().command, original.variables};
  const std::vector<rules::Fact> facts = work.engine.facts("remedy");
  std::vector<Remedy> remedies;
  for (const diagnosis::Finding& finding : work.diagnosis.findings) {
    for (const rules::Fact& fact : facts) {
      if (fact.number("candidate") != finding.candidate) continue;
      const Variant variant = apply_changes(runnable, fact.list("set"));
      if (variant == runnable) continue;
      auto same = std::ranges::find(remedies, variant, &Remedy::variant);
      if (same == remedies.end()) same = remedies.insert(same, {variant});
      same->candidates.insert(finding.candidate);
    }
  }
  return remedies;
}

class Trials {
 public:
  explicit Trials(Workspace& work) : work_(work), original_{work.main().command, work.main().variables} {
    for (const Path& path : possible_paths(original_.command)) files_.insert(path);
    for (const trace::Object& object : work.main().recording.trace.objects) {
      if (object.type == trace::ObjectType::file && object.is_named) files_.insert(object.name);
    }
  }

  /// Returns the time of the original command.
  std::optional<double> run(std::vector<Remedy>& remedies) {
    // The last run is kept for the original, so that the files are left as it writes them.
    const auto has_runs = [&](std::size_t runs) { return work_.runs_left > static_cast<int>(runs); };
    const std::optional<double> usual_s = has_runs(1) ? time_original() : std::nullopt;
    if (!usual_s) return usual_s;
    for (Remedy& remedy : remedies) {
      if (!has_runs(&remedy == remedies.data() ? 1 : 2 * fewest_trial_pairs)) break;
      remedy.wall_s = time_once(remedy.variant, remedy.outputs);
      remedy.outcome = remedy.wall_s ? "slower, in one run" : "it failed";
    }
    std::vector<Remedy*> promising;
    for (Remedy& remedy : remedies) {
      if (remedy.wall_s && *remedy.wall_s < most_unlucky * *usual_s) promising.push_back(&remedy);
    }
    sort_by(promising, &Remedy::wall_s);
    std::set<int> mended;
    for (Remedy* remedy : promising) {
      const bool was_faster = remedy->wall_s < (1 - margin()) * *usual_s;
      remedy->outcome = was_faster ? "faster in one run, and not run again" : "not faster, in one run";
      if (std::ranges::includes(mended, remedy->candidates) || !has_runs(2 * fewest_trial_pairs - 1)) continue;
      confirm(*remedy, was_faster);
      if (remedy->trial && remedy->trial->same_output)
        mended.insert(remedy->candidates.begin(), remedy->candidates.end());
    }
    if (!was_original_last_) time_original();
    return paired_usual_s_ ? paired_usual_s_ : usual_s;
  }

 private:
  [[nodiscard]] double margin() const { return work_.engine.global("same-within"); }

  std::optional<double> time_once(const Variant& variant, Outputs& outputs) {
    if (work_.runs_left <= 0) return std::nullopt;
    hide_progress();
    std::fputs(fmt::format("culprit: timing {}\n", printable(variant.text())).c_str(), stderr);
    work_.input.rewind();
    // A file's time is that of the last scheduler tick.
    const auto started = std::filesystem::file_time_type::clock::now() - std::chrono::milliseconds(10);
    const Path output = folder_.path() / "output";
    const record::Manifest run =
        record::time_alone(variant.command, {.variables = variant.variables, .output = output});
    ++work_.diagnosis.search.runs;
    work_.set_runs_left(run.was_interrupted ? 0 : work_.runs_left - 1);
    was_original_last_ = variant == original_;
    if (!run.is_sound()) return std::nullopt;
    outputs = {{"its standard output", digest_of(output)}};
    for (const Path& path : files_) {
      std::error_code problem;
      if (outputs.size() < most_compared_files && std::filesystem::is_regular_file(path, problem) &&
          std::filesystem::last_write_time(path, problem) >= started && !is_within(resolved(path), "/proc"))
        outputs[printable(path.string())] = digest_of(path);
    }
    return to_seconds(run.end_ns - run.begin_ns);
  }

  std::optional<double> time_original() {
    Outputs outputs;
    const bool had_runs = work_.runs_left > 0;
    const std::optional<double> time_s = time_once(original_, outputs);
    if (time_s) originals_.push_back(std::move(outputs));
    if (time_s || !had_runs) return time_s;
    work_.set_runs_left(0);
    work_.diagnosis.warnings.emplace_back(
        "--try: the command failed when it was run again, so no more runs were made. If it will not write over its "
        "own results, let it remove them first, as in sh -c 'rm -f RESULTS; COMMAND'.");
    return std::nullopt;
  }

  /// With runs of their own, since the one that made it the quickest may have been lucky.
  void confirm(Remedy& remedy, bool was_faster) {
    std::vector<double> before;
    std::vector<double> after;
    std::vector<Outputs> outputs{remedy.outputs};
    models::Difference share;
    const auto is_decided = [&] {
      if (before.size() == 1) return !was_faster && after.front() >= (1 - margin()) * before.front();
      return before.size() >= fewest_trial_pairs && (share.low > 0 || share.gain < margin());
    };
    while (work_.runs_left >= 2 && !is_decided()) {
      const std::optional<double> tried_s = time_once(remedy.variant, outputs.emplace_back());
      const std::optional<double> usual_s = time_original();
      if (!tried_s || !usual_s) {
        remedy.outcome = "a later run failed";
        return;
      }
      before.push_back(*usual_s);
      after.push_back(*tried_s);
      if (before.size() >= fewest_trial_pairs)
        share = models::paired_share(before, after, work_.engine.global("trying-miss"));
    }
    if (!after.empty()) remedy.wall_s = median(after);
    remedy.outcome = before.size() == 1 ? "not faster, in two runs"
                                        : fmt::format("not surely faster, in {} pairs of runs", before.size());
    if (share.low <= 0 || share.gain < margin()) return;
    // The table's times are to differ by the gain that is reported, however much the runs vary.
    const double usual_s = median(before);
    remedy.wall_s = usual_s * (1 - share.gain);
    if (!paired_usual_s_) paired_usual_s_ = usual_s;
    std::string change;
    for (const Outputs& one : outputs) change = change.empty() ? find_difference(originals_, one) : change;
    remedy.trial = {remedy.variant.text(), usual_s * share.gain, usual_s * share.low,
                    usual_s * share.high,  change.empty(),       change};
    remedy.outcome =
        change.empty() ? fmt::format("faster, in {} pairs of runs", before.size()) : "faster, but it changes " + change;
  }

  Workspace& work_;
  Variant original_;
  TemporaryFolder folder_;
  std::set<Path> files_;  ///< That it may write.
  std::vector<Outputs> originals_;
  std::optional<double> paired_usual_s_;  ///< The original's median time beside the first remedy that proved faster.
  bool was_original_last_ = true;
};

}  // namespace

bool offer_remedies(Workspace& work, const std::string& /*subject*/) {
  const Experiment& main = work.main();
  if (main.recording.trace.is_imported || main.recording.manifest.is_attached) return true;
  const auto add = [&](const std::string& name, const std::string& value) {
    const bool is_number = !value.empty() && value.find_first_not_of("0123456789") == std::string::npos;
    work.engine.add(
        "command-setting",
        {{{"name", name}, {"text", value}, {"number", is_number ? std::strtod(value.c_str(), nullptr) : -1}}});
  };
  for (const CommandSetting& one : find_settings(main.recording.manifest.command)) add(one.name, one.value);
  for (const rules::Fact& fact :
       main.command.empty() ? std::vector<rules::Fact>() : work.engine.facts("known-variable")) {
    if (const char* value = std::getenv(fact.text("name").c_str())) add(fact.text("name"), value);
  }
  work.have("command-settings");
  work.engine.run();
  for (const Remedy& remedy : list_remedies(work)) {
    for (diagnosis::Finding& finding : work.diagnosis.findings)
      finding.has_remedy |= remedy.candidates.contains(finding.candidate);
  }
  return true;
}

bool try_remedies(Workspace& work, const std::string& /*subject*/) {
  std::vector<Remedy> remedies = list_remedies(work);
  if (remedies.empty()) {
    work.diagnosis.warnings.emplace_back(work.diagnosis.findings.empty()
                                             ? "--try: there is no finding, so nothing was tried."
                                             : "--try: no finding has a remedy that needs no rebuild. If the program "
                                               "has an option for its threads, give "
                                               "it in the command, with its present value.");
    return true;
  }
  const std::optional<double> usual_s = Trials(work).run(remedies);
  diagnosis::Table table{"tried", "Remedies that were tried:", {"outcome", "wall_s", "command"}};
  if (usual_s) table.rows.push_back({"as it is", *usual_s, Variant{work.main().command, work.main().variables}.text()});
  for (const Remedy& remedy : remedies) {
    table.rows.push_back({remedy.outcome,
                          remedy.wall_s ? diagnosis::Table::Cell(*remedy.wall_s) : diagnosis::Table::Cell(),
                          remedy.variant.text()});
    for (diagnosis::Finding& finding : work.diagnosis.findings) {
      const auto merit = [](const diagnosis::Trial& one) { return std::pair(one.same_output, one.gain_s); };
      if (remedy.trial && remedy.candidates.contains(finding.candidate) &&
          (!finding.tried || merit(*remedy.trial) > merit(*finding.tried)))
        finding.tried = remedy.trial;
    }
  }
  work.diagnosis.tables.push_back(table);
  return true;
}

}  // namespace culprit::solver
