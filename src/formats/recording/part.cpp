// Reading what one launcher wrote.

#include <fmt/format.h>

#include <set>

#include "base/error.hpp"
#include "base/progress.hpp"
#include "base/sort.hpp"
#include "base/text.hpp"
#include "formats/recording/damage.hpp"
#include "formats/recording/parts.hpp"
#include "formats/recording/rests.hpp"
#include "formats/recording/sieve.hpp"
#include "record/blocks.hpp"
#include "record/bursts.hpp"
#include "record/namer.hpp"
#include "record/recover.hpp"
#include "record/totals.hpp"
#include "symbols/purpose.hpp"

namespace culprit::formats {
namespace {

/// Samples only divide time among functions, so it does not matter if one is lost for this many that are kept.
constexpr std::size_t kept_per_tolerated_loss = 4;

Ns last_time(const wire::Rows& rows, Ns begin, Ns last) {
  const auto note = [&](Ns time) {
    if (time < begin + longest_run) last = std::max(last, time);
  };
  for (const auto& row : rows.calls) note(row.time_ns + row.duration_ns);
  for (const auto& row : rows.bursts) note(row.time_ns + row.duration_ns);
  for (const auto& row : rows.samples) note(row.time_ns);
  for (const auto& row : rows.usages) note(row.time_ns);
  for (const auto& row : rows.lives) note(row.time_ns);
  return last;
}

/// Takes in a launcher's rows block by block, and keeps those of the chosen windows with the totals of all.
class Loader {
 public:
  Loader(Run& run, bool wants_totals) : run_(run), wants_totals_(wants_totals), last_ns_(run.manifest.begin_ns) {
    if (!run.chosen.empty()) sieve_.emplace(Clock(run.chosen, run.chosen.front().from, run.chosen.back().to));
  }

  void add(wire::Rows& rows) {
    damaged += drop_impossible(rows);
    last_ns_ = last_time(rows, run_.manifest.begin_ns, last_ns_);
    std::ranges::copy(std::exchange(rows.cadences, {}), std::back_inserter(run_.rows.cadences));
    sort_by(run_.rows.cadences, &wire::CadenceRow::time_ns);
    messages_.clear();
    for (const wire::BurstRow& burst : rows.bursts) damaged += record::unpack_burst(burst, messages_) ? 0 : 1;
    damaged += drop_impossible(messages_);
    if (wants_totals_) add_totals(rows);
    std::erase_if(messages_, [](const wire::MessageRow& row) { return row.role == wire::Role::sums; });
    if (sieve_) sieve_->sift(rows, messages_);
    // Recovering needs all the mappings, and where each thread's bursts have got to.
    if (run_.manifest.ending != record::Ending::running)
      std::erase_if(rows.mappings, [](auto& row) { return !row.is_program; });
    for (wire::BurstRow& burst : rows.bursts) burst.order = burst.shapes = burst.times = "";
    record::append_rows(run_.rows, rows);
    for (const wire::MessageRow& row : messages_) by_thread_[{row.process, row.thread}].push_back(row);
  }

  void finish() {
    if (sieve_) sieve_->finish(run_.rows);
    run_.rows.bursts = {};
    // In order of thread, which spares sorting the calls.
    std::size_t count = 0;
    for (const auto& [thread, messages] : by_thread_) count += messages.size();
    run_.messages.reserve(count);
    for (auto& [thread, messages] : by_thread_)
      std::ranges::copy(std::exchange(messages, {}), std::back_inserter(run_.messages));
    if (!wants_totals_) return;
    // A launcher that has thinned its recording has kept totals of its own, and the rests cannot be compared.
    if (run_.manifest.window_stride > 1 || run_.manifest.detail_until_ns > 0) return;
    run_.rows.totals = totals_.rows();
    run_.rests = rests_.compare(run_.rows.cadences, run_.manifest.begin_ns, last_ns_);
    run_.sends = rests_.sends();
  }

  /// The time of the last event, which is where a recording with no proper end stops.
  [[nodiscard]] Ns last_ns() const { return last_ns_; }

  std::size_t damaged = 0;

 private:
  void add_totals(const wire::Rows& rows) {
    totals_.add(rows);
    for (const wire::MessageRow& row : messages_) {
      rests_.add(row, run_.rows.cadences);
      if ((row.flags & wire::message_flags::continues) != 0) continue;
      const bool is_many = wire::stands_for_many(row.role);
      totals_.add({wire::Op::none, row.stack, is_many ? std::max(row.tag, 0) : 1,
                   is_many ? static_cast<Ns>(row.bytes) : row.duration_ns, row.function});
    }
  }

  Run& run_;
  bool wants_totals_;
  Ns last_ns_;
  std::optional<Sieve> sieve_;
  record::Totals totals_;
  RestCounter rests_;
  std::vector<wire::MessageRow> messages_;  ///< Of the block in hand.
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<wire::MessageRow>> by_thread_;
};

trace::Host host_of(const record::Manifest& manifest) {
  trace::Prices prices{.are_paid = !manifest.is_attached,
                       .samples_by_timer = manifest.plan.sampler != wire::Sampler::perf};
  if (manifest.prices) {
    prices.clock_reading = manifest.prices->clock_ns;
    prices.usage_reading = manifest.prices->usage_ns;
    prices.context_switch = manifest.prices->switch_ns;
  }
  return {.name = printable(manifest.host),
          .cores = manifest.cores,
          .quota_cores = manifest.quota_cores,
          .throttled = manifest.throttled_ns,
          .fault_cost = manifest.fault_cost_ns,
          .machine_cores = manifest.machine_cores,
          .prices = prices,
          .launcher_cpu = manifest.launcher_cpu_ns,
          .idle = manifest.idle_ns,
          .speed_spread = manifest.speed_spread};
}

void warn_of_newer_sources(const wire::Rows& rows, std::vector<diagnosis::Warning>& warnings) {
  constexpr std::size_t most_named = 3;
  std::set<std::string_view> files;
  std::string_view binary;
  for (const wire::SymbolRow& row : rows.symbols) {
    if ((row.line & record::source_is_newer) == 0 || symbols::is_runtime_file(row.file)) continue;
    if (row.module - 1 < rows.modules.size()) binary = base_name(rows.modules[row.module - 1].path);
    files.insert(base_name(row.file));
  }
  if (files.empty()) return;
  const std::size_t named = std::min(files.size(), most_named);
  const std::string others = files.size() > named ? fmt::format(" and {} more", files.size() - named) : "";
  warnings.push_back(
      {"newer-source",
       fmt::format("Source that is newer than its binary is not quoted: {}{} changed after {} was built. Line numbers "
                   "are those of "
                   "the build. Rebuild and run again to see the lines.",
                   fmt::join(files.begin(), std::next(files.begin(), static_cast<std::ptrdiff_t>(named)), ", "), others,
                   files.size() == 1 ? binary : "the program")});
}

void warn_of_sanitizers(const wire::Rows& rows, std::vector<diagnosis::Warning>& warnings) {
  const bool stood_down =
      std::ranges::any_of(rows.lives, [](auto& life) { return life.event == wire::Life::stood_down; });
  const bool has_address_checks =
      std::ranges::any_of(rows.modules, [](auto& module) { return contains(base_name(module.path), "asan"); }) ||
      std::ranges::any_of(rows.symbols, [](auto& symbol) { return symbol.function.starts_with("__asan"); });
  if (stood_down) {
    warnings.push_back(
        {"waits-unrecorded",
         "The program's locks and waits could not be recorded: it is built with a sanitizer that owns its threads, or "
         "the "
         "system keeps its libraries read-only. Measure a build without -fsanitize.",
         diagnosis::Warning::whole_run});
  } else if (has_address_checks) {
    warnings.push_back({"sanitizer",
                        "The program is built with a sanitizer, whose checks distort every time here. Measure a build "
                        "without -fsanitize.",
                        diagnosis::Warning::whole_run});
  }
}

}  // namespace

Run read_part(const Path& folder, record::Manifest known, const Survey& survey, Coverage windows) {
  Run run{std::move(known)};
  const record::Manifest& manifest = run.manifest;
  std::vector<diagnosis::Warning>& warnings = run.warnings = manifest.warnings;
  wire::Rows& rows = run.rows;
  for (const Ns lead = survey.lead_of(manifest); Window & window : windows)
    window = {window.from + lead, window.to + lead, window.stands_for, window.sampled_until + lead};
  run.chosen = std::move(windows);
  Loader loader(run, !run.chosen.empty() || survey.has_rests());
  Ns bytes_read = 0;
  std::size_t samples = 0;
  run.bytes = record::read_blocks(folder / wire::events_file, [&](wire::Rows& more, std::size_t bytes) {
    show_progress("reading the recording",
                  ratio(bytes_read += static_cast<Ns>(bytes), static_cast<Ns>(manifest.event_bytes)));
    samples += more.samples.size();
    loader.add(more);
  });
  record::read_blocks(folder / wire::totals_file, rows);
  loader.damaged += drop_impossible(rows);

  const bool is_unsealed = manifest.ending == record::Ending::running;
  const bool is_cut = run.bytes < manifest.event_bytes;
  if (is_unsealed || is_cut) {
    wire::Rows rest = record::recover(folder, manifest, rows, loader.last_ns());
    loader.add(rest);
  }
  loader.finish();
  if (rows.lives.empty() && (is_unsealed || is_cut)) {
    throw Error(
        fmt::format("{} holds no readable events: it is missing, cut short or damaged. Copy the recording again, "
                    "or record the program again.",
                    (folder / wire::events_file).string()));
  }

  const Ns stated_end = std::clamp(manifest.end_ns, manifest.begin_ns, manifest.begin_ns + longest_run);
  const Ns run_end = run.end_ns = is_unsealed || is_cut ? loader.last_ns() : stated_end;
  run.detail_end_ns =
      manifest.detail_until_ns > 0 ? std::clamp(manifest.detail_until_ns, manifest.begin_ns, run_end) : run_end;
  run.is_whole = manifest.ending == record::Ending::exited && !is_cut && run.detail_end_ns == run_end;
  run.lost_records = manifest.lost_records + loader.damaged;
  run.hosts.push_back(host_of(manifest));

  const std::string seen = format_seconds(to_seconds(run_end - manifest.begin_ns));
  if (is_unsealed) {
    warnings.push_back(
        {"not-closed",
         fmt::format("The recording was not closed: Culprit was killed, or is still recording. This covers its "
                     "first {}.",
                     seen)});
  } else if (is_cut) {
    warnings.push_back(
        {"cut-short",
         fmt::format("{} is cut short or damaged after {} of {}. This covers the first {}; copy the recording "
                     "again for the rest.",
                     (folder / wire::events_file).string(), format_size(run.bytes), format_size(manifest.event_bytes),
                     seen)});
  }
  if (manifest.plan.delay_ns > 0 && run_end == manifest.begin_ns) {
    warnings.push_back({"nothing-recorded",
                        "The program ended before --delay was over, so nothing was recorded. Use a shorter delay."});
  }
  if (run.lost_records > 0) {
    const char* cause =
        loader.damaged > manifest.lost_records
            ? "They are damaged; copy the recording again."
            : "Culprit had too little memory for them, or too little time on a core. Free some of either.";
    warnings.push_back({"lost-records",
                        fmt::format("{} records were lost, so some waits may be missing. {}",
                                    format_count(static_cast<std::int64_t>(run.lost_records)), cause),
                        diagnosis::Warning::whole_run});
  }
  if (manifest.lost_samples > samples / kept_per_tolerated_loss) {
    warnings.push_back(
        {"lost-samples",
         fmt::format("{} samples were dropped, so functions are named less surely. A less loaded machine would help.",
                     manifest.lost_samples)});
  }
  warn_of_sanitizers(rows, warnings);
  warn_of_newer_sources(rows, warnings);
  return run;
}

}  // namespace culprit::formats
