// Reading what one launcher wrote.

#include <fmt/format.h>

#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/recording/parts.hpp"
#include "record/blocks.hpp"
#include "record/bursts.hpp"
#include "record/namer.hpp"
#include "record/recover.hpp"
#include "symbols/purpose.hpp"
#include "wire/mpi_functions.hpp"

namespace culprit::formats {
namespace {

constexpr Ns longest_run = 366 * 24 * 3600 * second;
/// Samples only divide time among functions, so it does not matter if one is lost for this many that are kept.
constexpr std::size_t kept_per_tolerated_loss = 4;
/// No sampler's period is this long, so a row that stands for more is damaged.
constexpr Ns heaviest_sample = 100 * second;

bool is_time(Ns time) { return time >= 0 && time < Ns{1} << 60; }
bool is_span(Ns time) { return time >= 0 && time < longest_run; }

/// The time of the last event, which is where a recording with no proper end stops.
Ns last_time(const wire::Rows& rows, Ns begin) {
  Ns last = begin;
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

/// Drops rows whose numbers no run can produce, so that later sums cannot overflow.
std::size_t drop_impossible(wire::Rows& rows) {
  return std::erase_if(rows.calls,
                       [&](const wire::CallRow& row) {
                         return !is_time(row.time_ns) || !is_span(row.duration_ns) || !is_span(row.inside_ns) ||
                                !is_span(row.lag_ns) || !is_span(row.held_ns) || row.op == wire::Op::none ||
                                row.op > wire::last_op;
                       }) +
         std::erase_if(rows.samples,
                       [&](const wire::SampleRow& row) {
                         return !is_time(row.time_ns) || row.weight < 0 || row.weight > heaviest_sample ||
                                row.kind > wire::SampleKind::faults;
                       }) +
         std::erase_if(rows.usages,
                       [&](const wire::UsageRow& row) {
                         return !is_time(row.time_ns) || !is_span(row.cpu_ns) || !is_span(row.system_ns) ||
                                !is_span(row.faults) || !is_span(row.blocks) || !is_span(row.preemptions);
                       }) +
         std::erase_if(
             rows.scheduler,
             [&](const auto& row) { return !is_time(row.time_ns) || !is_span(row.cpu_ns) || !is_span(row.delay_ns); }) +
         std::erase_if(
             rows.accesses,
             [&](const auto& row) { return !is_time(row.time_ns) || row.weight < 0 || row.weight > heaviest_sample; }) +
         std::erase_if(rows.calibrations,
                       [&](const auto& row) {
                         return !is_span(row.work_ps) || !is_span(row.alone_ps) || !is_span(row.shared_ps);
                       }) +
         std::erase_if(rows.bursts,
                       [&](const auto& row) { return !is_time(row.time_ns) || !is_span(row.duration_ns); }) +
         std::erase_if(rows.definitions, [&](const auto& row) { return !is_time(row.time_ns); }) +
         std::erase_if(rows.marks,
                       [&](const auto& row) { return !is_time(row.time_ns) || row.mark > wire::Mark::progress; }) +
         std::erase_if(rows.totals,
                       [&](const auto& row) {
                         return !is_span(row.count) || !is_span(row.sum_ns) ||
                                row.function >= std::ssize(wire::mpi_names);
                       }) +
         std::erase_if(rows.lives, [&](const wire::LifeRow& row) { return !is_time(row.time_ns); });
}

/// Returns how many bursts and calls were unreadable.
std::size_t unpack_messages(Run& run) {
  std::size_t count = 0;
  std::size_t damaged = 0;
  // In order of thread, which spares sorting the calls.
  std::ranges::stable_sort(run.rows.bursts, {},
                           [](const wire::BurstRow& row) { return std::tie(row.process, row.thread, row.time_ns); });
  for (const wire::BurstRow& burst : run.rows.bursts) count += burst.order.size();
  run.messages.reserve(count);
  for (const wire::BurstRow& burst : std::exchange(run.rows.bursts, {}))
    damaged += record::unpack_burst(burst, run.messages) ? 0 : 1;
  return damaged + std::erase_if(run.messages, [](const wire::MessageRow& row) {
           return !is_time(row.time_ns) || !is_span(row.duration_ns) || row.bytes >= std::uint64_t{1} << 50U ||
                  row.function >= wire::mpi_names.size() || row.role > wire::last_role;
         });
}

trace::Host host_of(const record::Manifest& manifest) {
  trace::Prices prices{.are_paid = !manifest.is_attached,
                       .samples_by_timer = manifest.plan.sampler != wire::Sampler::perf};
  if (manifest.prices) {
    prices.clock_reading = manifest.prices->clock_ns;
    prices.usage_reading = manifest.prices->usage_ns;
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

Run read_part(const Path& folder, record::Manifest known) {
  Run run{std::move(known)};
  const record::Manifest& manifest = run.manifest;
  std::vector<diagnosis::Warning>& warnings = run.warnings = manifest.warnings;
  wire::Rows& rows = run.rows;
  run.bytes = record::read_blocks(folder / wire::events_file, rows);
  record::read_blocks(folder / wire::totals_file, rows);
  std::size_t impossible = drop_impossible(rows);

  const bool is_unsealed = manifest.ending == record::Ending::running;
  const bool is_cut = run.bytes < manifest.event_bytes;
  if (is_unsealed || is_cut) {
    record::append_rows(rows, record::recover(folder, manifest, rows, last_time(rows, manifest.begin_ns)));
    impossible += drop_impossible(rows);
  }
  if (rows.lives.empty() && (is_unsealed || is_cut)) {
    throw Error(
        fmt::format("{} holds no readable events: it is missing, cut short or damaged. Copy the recording again, "
                    "or record the program again.",
                    (folder / wire::events_file).string()));
  }

  const Ns stated_end = std::clamp(manifest.end_ns, manifest.begin_ns, manifest.begin_ns + longest_run);
  const Ns run_end = run.end_ns = is_unsealed || is_cut ? last_time(rows, manifest.begin_ns) : stated_end;
  run.detail_end_ns =
      manifest.detail_until_ns > 0 ? std::clamp(manifest.detail_until_ns, manifest.begin_ns, run_end) : run_end;
  impossible += unpack_messages(run);
  run.is_whole = manifest.ending == record::Ending::exited && !is_cut && run.detail_end_ns == run_end;
  run.has_lost_records = manifest.lost_records + impossible > 0;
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
  if (const std::uint64_t lost = manifest.lost_records + impossible; lost > 0) {
    warnings.push_back({"lost-records",
                        fmt::format("{} records were lost or unreadable, so some waits may be missing. A less "
                                    "loaded machine or a faster disk would help.",
                                    format_count(static_cast<std::int64_t>(lost))),
                        diagnosis::Warning::whole_run});
  }
  if (manifest.lost_samples > rows.samples.size() / kept_per_tolerated_loss) {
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
