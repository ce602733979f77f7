#pragma once

// The whole answer, as plain data: all that a report may show. Start at Diagnosis and its Findings. The other headers
// hold the answers of the other commands, and what the visual report draws. Times are seconds, shares are 0 to 1, and
// what was not measured is empty.

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "diagnosis/devices.hpp"
#include "diagnosis/site.hpp"

namespace culprit::diagnosis {

struct Run {
  std::string id;  ///< Empty if the run is not in the store.
  std::vector<std::string> command;
  std::vector<std::string> paths;  ///< Of its recording, or of another tool's files.
  std::string format = "culprit";  ///< Or that of the other tool.
  double wall_s = 0;
  std::vector<std::string> location_names;
  std::int64_t events = 0;
  std::int64_t messages = 0;
  std::int64_t unmatched_messages = 0;
  int ranks = 0;
  bool complete = true;
  bool is_window = false;  ///< Only a stretch of the program's life was recorded, as the user asked.
  std::optional<int> exit_status;
  std::string death;  ///< A sentence on how the program died while Culprit was attached to it. Empty if it did not.
  double cores = 0;
  double busy_cores = 0;
  double coverage = 1;  ///< The share of the run that was recorded in detail.
  std::string sampler;
  std::optional<double> overhead;     ///< The share that recording added.
  bool is_overhead_measured = false;  ///< By comparing progress with recording on and off. Otherwise it is from prices.
  std::uint64_t lost_records = 0;
  double judged_s = 0;  ///< What losses are judged against: `wall_s`, less the start and end of a traced MPI job.

  /// What to call it.
  [[nodiscard]] const std::vector<std::string>& title() const { return command.empty() ? paths : command; }
};

struct Efficiency {
  std::optional<double> parallel, load_balance, communication, serialisation, transfer;
};

struct Efficiencies : Efficiency {
  std::optional<Efficiency> mpi, threads;  ///< For ranks that have threads: the two factors of the whole.
};

/// A phase or a state that the program named, summed over locations.
struct Episode {
  std::string name;
  std::int64_t count = 0;
  double seconds = 0;
};

struct Progress {
  std::string name;
  std::int64_t count = 0;
};

struct Region {
  std::string name;
  std::optional<std::int64_t> calls;
  double inclusive_s = 0;
  double exclusive_s = 0;
  std::optional<double> outermost_s;  ///< Without the calls that are nested in one of the same region.
};

struct Wait {
  std::string kind;
  Site site;
  double seconds = 0;
};

/// Time that belongs to one function, with the line that has most of it.
struct Share {
  Site site;
  double seconds = 0;
};

/// One of Carnival's effects on one object, with what explains it.
struct Effect {
  /// Code that suffers, and the code whose earlier events made it.
  struct Link {
    Site victim, cause;
    std::vector<int> victims, causers;  ///< Locations.
    std::string part, cause_part;       ///< Of the memory that each uses.
    std::string reason;
    double seconds = 0;
    std::int64_t count = 0;
  };
  /// For a cache line: who uses which part of it, and how.
  struct Use {
    Site site;
    std::string part;
    std::vector<int> locations;
    bool writes = false;
  };

  std::string kind;  ///< "wait", "false_sharing", "true_sharing", "page_fault" or "abort".
  std::string object;
  Site allocation;
  std::string pattern;
  double seconds = 0;
  std::int64_t count = 0;
  std::int64_t aborts = 0, retries = 0;
  double undone_s = 0;
  std::vector<Link> links;  ///< Largest first.
  std::vector<Use> uses;
};

struct LocationTimes {
  double waiting_s = 0;
  double blame_s = 0;  ///< The waiting that it causes, directly or down a chain.
  double critical_path_s = 0;
};

/// What delaying a suspected cause did to the run.
struct Verification {
  std::string verdict = "inconclusive";  ///< Or "confirmed" or "refuted".
  std::optional<double> predicted_s, measured_s;
  std::optional<double> delay_s;  ///< On the location that had most of it.
  std::string reason;
};

/// A command with a remedy that needs no rebuild, and what it gained when it ran in turn with the original.
struct Trial {
  std::string command;
  double gain_s = 0;
  double gain_low_s = 0;
  double gain_high_s = 0;
  bool same_output = false;
  std::string difference;  ///< Where the output differs, if it does.
};

struct Finding {
  std::string kind;
  std::string summary;
  std::string remedy;       ///< What the gain assumes, as the subject of a sentence: "Sharing it evenly".
  std::string explanation;  ///< Who waits, and for whom.
  std::string lead_in;      ///< Introduces the breakdown.
  std::string advice;
  Site symptom;
  Site cause;
  std::vector<int> locations;
  std::string object;
  std::vector<Share> breakdown;  ///< Largest first.
  double from_s = 0;
  double to_s = 0;
  std::string phase;
  double lost_s = 0;
  double gain_s = 0;
  double gain_low_s = 0;
  double gain_high_s = 0;
  bool is_at_least = false;          ///< The fix is likely to remove more than the replay can know.
  std::optional<double> p99_gain_s;  ///< With a latency.
  std::optional<StepGain> step;
  std::vector<int> together_with;  ///< Other findings, by index, with whose fixes this one's gains more.
  std::optional<double> joint_gain_s;
  double gain_alone_s = 0;
  std::vector<std::string> explained_by;  ///< The kinds of the pattern's explanations that have joined it.
  std::string in_pattern;                 ///< What those say, unless that is the summary.
  std::optional<Verification> verified;
  bool has_remedy = false;  ///< One that --try could apply.
  std::optional<Trial> tried;
  bool is_inferred = false;      ///< Who ends its waits was guessed from how the calls behave.
  bool is_in_one_phase = false;  ///< Its time is narrowed to the phases that were found to have it.
  int candidate = -1;            ///< Its number in the rules.
  std::string rule;
  std::vector<std::pair<std::string, std::string>> evidence;  ///< The measurements that the rule saw.
};

/// Of the calls of one function.
struct Latency {
  /// What the slowest hundredth spend their time on.
  struct Part {
    std::string text;  ///< All of the below, in words.
    Site site;         ///< Its function is empty for their own work.
    std::string object;
    Site cause;  ///< What the holder or waker, or else the caller itself, is in meanwhile.
    double share = 0;
  };

  std::string function;
  std::int64_t calls = 0;
  double p50_s = 0, p99_s = 0, max_s = 0;
  std::int64_t queued = 0;  ///< Calls that were behind a slow one, and are timed from when they were due.
  double own_p99_s = 0;     ///< Without that.
  std::vector<Part> slowest;
};

/// One use of the cores' time.
struct CoreTime {
  std::string use;
  double seconds = 0;
};

/// A loss that was seen, and is no finding.
struct Dismissal {
  std::string what;
  std::string reason;
  Site site;
  double seconds = 0;        ///< Of the run's time.
  bool is_explained = true;  ///< Otherwise the reason only says why Culprit cannot tell.
  bool is_notable = false;   ///< It is large enough for the report.
};

struct Hypothesis {
  std::string why, where;
  double from_s = 0;
  double to_s = 0;
  std::string verdict;  ///< "confirmed", "refuted", "dismissed" or "untested".
  std::optional<double> value, threshold;
  int parent = -1;     ///< The index of the one that it refines.
  std::string reason;  ///< Why it was dismissed.
};

/// One goal, in the order in which they were taken up.
struct Step {
  std::string goal, method, rule;
  std::string subject;
  std::string outcome;   ///< "achieved", "failed" or "abandoned".
  std::string order;     ///< The rule that put it before other goals, if there were any.
  std::string rejected;  ///< The other methods.
  int parent = -1;
};

struct Experiment {
  std::string name, run, command, measures;
  bool is_reused = false;
  std::uint64_t bytes = 0;
};

struct Search {
  std::string methodology = "auto";
  std::vector<std::string> requirements;
  int runs = 0;  ///< That the diagnosis rests on, reused ones too.
  std::uint64_t data_bytes = 0;
  std::vector<Experiment> experiments;
  std::vector<Hypothesis> hypotheses;
  std::vector<Step> steps;
  std::vector<std::string> notes;  ///< On work that was done outside.
};

/// What one methodology has to add to the findings. A column whose name ends in "_s" is seconds, and in "share" a
/// share.
struct Table {
  using Cell = std::variant<std::monostate, double, std::string>;
  std::string name;
  std::string title;
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> rows;
};

/// A cause of lost time, in the terms of the program's pattern.
struct Explanation {
  std::string kind;
  double share = 0;  ///< Of the pattern's lost time.
  double lost_s = 0;
  std::string text;
  std::string advice;
  std::optional<double> gain_s;
  int finding = -1;  ///< The index of the one that it explains.
};

/// The best value that a replay found for something that the user can choose.
struct Recommendation {
  std::string parameter;
  double current = 0;
  double best = 0;
  double gain_s = 0;
};

/// A node of an inference tree that was looked at.
struct Inference {
  std::string name;
  int parent = -1;
  int level = 0;
  bool holds = false;
  std::string condition;
  std::optional<double> lost_s;
  std::vector<std::string> measured;  ///< The events and replays that it was the first to need.
};

struct Pattern {
  std::string name;
  std::string title;  ///< "a master (rank 0) with 4 workers"
  bool is_given = false;
  double lost_s = 0;
  std::string formula;
  std::string formula_values;
  std::vector<std::pair<std::string, std::vector<int>>> roles;
  std::vector<std::pair<std::string, double>> metrics;
  std::vector<Explanation> explanations;  ///< Largest first.
  std::vector<Recommendation> recommendations;
  std::vector<Inference> inferences;
};

/// A user's own weak hypothesis.
struct Claim {
  std::string statement;
  std::string verdict;  ///< "confirmed", "refuted" or "untested".
  std::vector<std::pair<std::string, double>> values;
  std::string reason;
};

/// How a run differs from one with base instrumentation.
struct Perturbation {
  bool is_disturbed = false;
  double slowdown = 0;
  std::optional<double> period_s, base_period_s;
  double spectral_distance = 0;
  std::vector<std::string> rejected;  ///< The experiments that disturbed it, where a lighter one was taken.
};

/// The outcome of --fail-above or --fail-slower.
struct Gate {
  bool passed = false;
  std::string reason;
};

/// Locations of a hung run that wait at one place for one thing.
struct StuckWait {
  std::string text;  ///< All of the below, as a sentence.
  std::vector<int> locations;
  std::string call;  ///< "pthread_mutex_lock"
  Site site;
  std::string object;
  std::vector<int> waits_for;  ///< The lock's holders, or the locations that would have to arrive. Empty if unknown.
  Site taken_at;               ///< Where the first holder took the lock. Its function is empty if that is unknown.
  double seconds = 0;          ///< For how long all of them had been waiting when the recording ended.
  bool in_cycle = false;
};

/// Waits that nothing was going to end.
struct Hang {
  std::string kind;  ///< "deadlock" if the waits form a cycle, and otherwise "stuck".
  std::string summary;
  std::string advice;
  double from_s = 0;             ///< When the last of those waits began.
  std::vector<StuckWait> waits;  ///< Those of a cycle first.
};

/// The quickest of the values that --param gave.
struct BestValue {
  std::string name, value;
  double gain_s = 0;  ///< Over the first value.
};

struct Picture;

struct Diagnosis {
  Run run;
  /// "losses", "clear", "unexplained", "hung" or "too_short". Only the first two can pass a gate.
  std::string verdict = "unexplained";
  std::optional<Hang> hang;  ///< With the verdict "hung".
  std::string conclusion;    ///< For a run with no finding: one sentence on why.
  std::string outlook;       ///< For the same: what would make it faster.
  std::vector<std::string> warnings;
  bool conclusive = true;        ///< False if a loss could have gone unseen.
  bool has_dependencies = true;  ///< Without them there is only a profile.
  Efficiencies efficiency;
  std::vector<Episode> phases, states;
  std::vector<Progress> progress;  ///< The commonest first.
  std::optional<Latency> latency;
  std::vector<Region> regions;
  std::vector<Wait> waits;
  std::vector<Share> blame;
  std::vector<Share> critical_path;
  std::vector<Effect> effects;  ///< Largest first.
  std::vector<LocationTimes> by_location;
  std::vector<Finding> findings;
  std::optional<double> combined_gain_s;  ///< Of all the findings' fixes together.
  std::optional<double> combined_gain_low_s, combined_gain_high_s;
  std::optional<BestValue> best;
  std::vector<Dismissal> dismissed;  ///< Largest first.
  std::vector<CoreTime> core_time;
  std::vector<Device> devices;
  std::optional<Steps> steps;
  std::vector<Pattern> patterns;  ///< Each after the first is that of one part of the one before.
  std::vector<Table> tables;
  Search search;
  std::vector<Claim> claims;
  std::vector<std::pair<std::string, Verification>> suspects;  ///< Functions that the user asked to have verified.
  std::optional<Perturbation> perturbation;                    ///< Empty if it was not checked.
  std::optional<Gate> gate;
  std::shared_ptr<const Picture> picture;  ///< Null unless it was asked for.
};

/// The test of a strong hypothesis: that a change makes the program faster.
struct Comparison {
  Diagnosis before, after;
  std::string verdict = "inconclusive";  ///< Or "faster", "slower" or "same".
  std::string reason;
  std::string measure = "wall_time";  ///< What the times are: or "p99", or "time_per_call", of `function`.
  std::string function;
  std::optional<double> before_s, after_s;
  std::optional<double> gain_s, gain_low_s, gain_high_s;
  int pairs = 0;          ///< Of timed runs.
  std::string iteration;  ///< What two recordings were compared by, if anything.
  std::array<std::int64_t, 2> iterations{};
  std::vector<DeviceChange> device_changes;  ///< Largest first.
  std::vector<std::size_t> gone, added;      ///< Indices of findings, before and after.
  std::vector<std::pair<std::size_t, std::size_t>> left;
  std::optional<double> predicted_s;  ///< What the first diagnosis gave for the findings that have gone or shrunk.
  int exit_status = 0;                ///< Of a run that failed.
  std::vector<std::string> warnings;
  std::optional<Gate> gate;
};

}  // namespace culprit::diagnosis
