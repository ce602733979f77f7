#include "live/transcript/transcript.hpp"

#include <fmt/format.h>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "live/transcript/standstill.hpp"
#include "record/event_writer.hpp"
#include "record/machine.hpp"
#include "record/memory/calibration.hpp"
#include "record/namer.hpp"
#include "record/proc.hpp"

namespace culprit::live {
namespace {

constexpr std::size_t most_entries = 4'000'000;
/// A look that follows another sooner than this has no room for the calls that stand for it.
constexpr Ns shortest_look = 100 * microsecond;
/// A smaller share of waiting with no known cause is not worth a warning.
constexpr double least_unexplained_share = 0.05;
/// The time before the probes is dropped only if it is less than one part in this many of the run.
constexpr Ns run_over_dropped_start = 4;

}  // namespace

void Transcript::name_object(pid_t process, std::uint64_t object, const std::string& name) {
  if (object == 0 || !names_.try_emplace({process, object}, name).second) return;
  if ((object & wire::global_object) != 0) return objects_.push_back(record::file_named(name));
  if (const record::Mapping* mapping = sampler_.sealer().spaces().find(process, object, monotonic_now(), false))
    objects_.push_back({static_cast<std::uint32_t>(process), object, wire::ObjectKind::memory, "", 0,
                        mapping->module->id, object - mapping->bias});
}

void Transcript::add(const std::vector<Subject*>& subjects, const std::vector<wire::SampleRow>& samples) {
  const Ns now = monotonic_now();
  Look look{looks_.empty() ? now - millisecond : looks_.back().to, now, {}, samples};
  if (now - look.from < shortest_look) return;
  for (const Subject* subject : subjects) {
    const pid_t process = subject->process.id();
    members_[process] = subject->member;
    for (const Sighting& seen : subject->sightings) {
      look.entries.push_back({process, seen.thread, seen.awaited, seen.sample.stack, seen.object, seen.cpu,
                              static_cast<std::int32_t>(seen.runs), static_cast<std::int16_t>(seen.call), seen.activity,
                              seen.is_blocked, seen.is_parked, seen.needs_a_thread,
                              seen.sample.kind == wire::SampleKind::spinning, seen.makes_task,
                              channels_.awaited_by(*subject, seen, subjects)});
      if (!cores_.contains(seen.thread)) {
        cores_[seen.thread] = record::allowed_cores(seen.thread);
        std::ranges::move(record::names_of(process, seen.thread), std::back_inserter(sampler_.sealer().rows().names));
      }
      name_object(process, seen.object, seen.object_name);
    }
  }
  size_ += look.entries.size() + samples.size();
  if (!look.entries.empty()) looks_.push_back(std::move(look));
}

void Transcript::add_call(const Subject& subject, pid_t thread, wire::Op op, std::uint64_t function,
                          std::uint64_t object, const Note& note) {
  const pid_t process = subject.process.id();
  if (!names_.contains({process, object})) name_object(process, object, subject.image.name_data(object));
  calls_.push_back({static_cast<Ns>(note.begin), static_cast<std::uint32_t>(process),
                    static_cast<std::uint32_t>(thread), op, 0,
                    sampler_.stack_of_call(subject.process, function, note.caller),
                    static_cast<Ns>(note.end - note.begin), object, 0, 0, 1});
  ++size_;
}

void Transcript::set_traced(Activity activity, bool is_whole) {
  traced_.try_emplace(activity, monotonic_now());
  if (!is_whole) traced_[activity].reset();
}

bool Transcript::is_full() const { return size_ >= most_entries; }

std::string Transcript::name_of(const Entry& entry) const { return value_at(names_, {entry.process, entry.object}); }

void Transcript::write(const Path& folder, record::Manifest& manifest, const std::map<std::string, double>& progress) {
  // What came before the probes would only dilute the rest.
  Ns start = 0;
  for (const auto& [activity, since] : traced_)
    start = since && *since < ((run_over_dropped_start - 1) * looks_.front().from + looks_.back().to) /
                                  run_over_dropped_start
                ? std::max(start, *since)
                : start;
  std::erase_if(looks_, [&](const Look& look) { return look.from < start; });
  std::set<int> cores;
  for (const auto& [thread, own] : cores_) cores.insert(own.begin(), own.end());
  manifest.cores = std::max(static_cast<int>(cores.size()), 1);
  std::tie(manifest.begin_ns, manifest.window_origin_ns, manifest.end_ns) =
      std::tie(looks_.front().from, looks_.front().from, looks_.back().to);
  manifest.process = looks_.front().entries.front().process;
  sampler_.sealer().generated().name_late_frames(true);
  wire::Rows rows = sampler_.sealer().rows();
  rows.objects.insert(rows.objects.end(), objects_.begin(), objects_.end());
  for (const auto& [object, row] : channels_.objects()) rows.objects.push_back(row);
  for (const pid_t client : channels_.clients())
    rows.objects.push_back({static_cast<std::uint32_t>(client), 0, wire::ObjectKind::connected});
  const std::map<Activity, double> unexplained = add_rows(rows, manifest.cores);
  const auto most_faults = std::ranges::max(rows.usages, {}, &wire::UsageRow::faults).faults;
  record::price_memory(most_faults, sampler_.sealer().accesses().contended(), manifest, rows);
  const bool stands_still = add_standstills(looks_, sampler_, rows);
  for (const auto& [name, rate] : progress)
    rows.marks.push_back(
        {manifest.begin_ns, manifest.process, manifest.process, wire::Mark::progress,
         static_cast<std::uint32_t>(std::min(rate * to_seconds(manifest.end_ns - manifest.begin_ns), 4e9)), name});

  manifest.warnings.push_back(
      {"sampled-waits",
       fmt::format("An attached program has no runtime in it, so its waits are sampled, here every {}: their totals "
                   "hold, but not "
                   "their number. What ends a hand-off is inferred, unless a probe has timed it.",
                   format_seconds(to_seconds((manifest.end_ns - manifest.begin_ns) / std::ssize(looks_))))});
  if (!has_probes)
    manifest.warnings.push_back(
        {"no-probes",
         "With --probes, Culprit would patch the functions that wait. That shows who ends each hand-off, and whether "
         "the "
         "waits at barriers and for messages are a few long ones or many brief ones."});
  for (const auto& [activity, share] : unexplained) {
    if (share < least_unexplained_share || activity == Activity::join || stands_still) continue;
    manifest.warnings.push_back(
        {"waits-unrecorded",
         fmt::format(
             "{} of the threads' time is {} waits whose other end was not recorded. {} the program under Culprit "
             "to follow those chains.",
             format_share(share), activity_names[static_cast<std::size_t>(activity)],
             activity == Activity::handoff && !has_probes ? "Give --probes, or start" : "Start"),
         share});
  }
  record::Namer namer(sampler_.sealer().modules());
  namer.ask(rows);
  namer.collect(rows, true);
  record::EventWriter events(folder, manifest.begin_ns, manifest.begin_ns, wire::Plan().max_bytes);
  events.write(std::move(rows));
  manifest.event_bytes = events.bytes();
  if (!events.failure().empty() || !record::write_manifest(folder, manifest))
    throw Error(fmt::format("cannot write into {}: {}. Free some space, or use -o.", folder.string(),
                            events.failure().empty() ? system_cause() : events.failure()));
}

}  // namespace culprit::live
