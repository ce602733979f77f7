#include "solver/keeping/pending_run.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/command.hpp"
#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/private_files.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "record/arena_file.hpp"
#include "record/destination.hpp"
#include "record/job.hpp"
#include "record/recover.hpp"

namespace culprit::solver {
namespace {

using record::Scratch;

// The entries of the label, besides the destination.
constexpr const char* store_entry = "store";
constexpr const char* command_entry = "command";
/// The nearest folder above the destination that existed at the start. If that is gone when a killed Culprit's
/// recording is found, nobody wants the recording.
constexpr const char* anchor_entry = "anchor";
/// Set before the first file is moved, so that an attempt after a kill goes to the same place.
constexpr const char* moving_entry = "moving-to";
constexpr const char* id_entry = "id";
/// Set before a leftover arena is read. If that ends the command, the next one does without it.
constexpr const char* closing_entry = "closing";
constexpr std::string_view input_prefix = "input:";

constexpr std::array<std::pair<const char*, std::string store::Provenance::*>, 8> provenance_entries{
    {{"program", &store::Provenance::program},
     {"folder", &store::Provenance::folder},
     {"executable", &store::Provenance::executable},
     {"identity", &store::Provenance::identity},
     {"host", &store::Provenance::host},
     {"capabilities", &store::Provenance::capabilities},
     {"experiment", &store::Provenance::experiment},
     {"fingerprint", &store::Provenance::fingerprint}}};

bool is_there(const Path& path) { return access(path.c_str(), F_OK) == 0; }

store::Provenance provenance_in(const Scratch& scratch, const record::Manifest& manifest) {
  store::Provenance provenance{.cores = manifest.machine_cores};
  for (const auto& [name, field] : provenance_entries) provenance.*field = scratch.entry(name);
  for (const auto& [name, stamp] : scratch.label()) {
    if (name.starts_with(input_prefix)) provenance.inputs[name.substr(input_prefix.size())] = stamp;
  }
  return provenance;
}

/// The program, or another Culprit, may have taken the folder since it was found empty.
Path free_folder_like(const Path& wanted) {
  Path folder = wanted;
  std::error_code problem;
  for (int number = 2; is_there(folder) && (!is_directory(folder, problem) || record::holds_recording_files(folder));
       ++number)
    folder = fmt::format("{}-{}", wanted.string(), number);
  return folder;
}

/// In the store's own folder, a run needs no other disk, and is safe from what happens to this host.
std::optional<Scratch> scratch_in_store(const Path& store, const Scratch::Label& label) {
  if (store.empty() || !store::Store::obstacle(store).empty()) return std::nullopt;
  std::ignore = store::Store(store);
  return Scratch::make(store, label);
}

void adopt(Scratch scratch, std::vector<std::string>& news) {
  const bool is_first_try = scratch.entry(closing_entry).empty();
  if (is_first_try) scratch.add_to_label({{closing_entry, "yes"}});
  if (const Path owner = scratch.entry(record::arena_owner_entry); !owner.empty()) {
    if (is_first_try) record::close_leftover(owner, scratch.path() / wire::arena_file);
    return;
  }
  const Path staged = record::staged_in(scratch.path());
  if (!is_there(scratch.entry(anchor_entry)) || !is_there(staged / wire::events_file) ||
      !is_there(staged / wire::manifest_file))
    return;
  const Path wanted = scratch.entry(record::destination_entry);
  PendingRun run(std::move(scratch));
  if (is_first_try) record::close_leftover(staged);
  run.deliver();
  if (!wanted.empty() && run.folder() != wanted)
    news.push_back(fmt::format("{} was taken, so the recording that an earlier Culprit left for it is in {}.",
                               wanted.string(), run.folder().string()));
}

}  // namespace

PendingRun::PendingRun(const std::vector<std::string>& command, const Path& output, const Path& store) {
  const record::Sight sight(command);
  Scratch::Label label{{command_entry, shell_join(masked(command))}};
  if (!output.empty()) {
    label[record::destination_entry] = resolved(output);
    label[anchor_entry] = nearest_existing(output);
    // A rank's part must be where other hosts can reach it, while it runs and after a scheduler has killed it.
    if (sight.covers(output) && !record::own_rank()) scratch_ = Scratch::make_on_disk(sight, label);
  } else {
    if (!store.empty()) label[store_entry] = resolved(store);
    if (!store.empty()) label[anchor_entry] = nearest_existing(store);
    if (!store.empty() && !sight.covers(store) && store::Store::exists(store)) scratch_ = Scratch::make(store, label);
    if (!scratch_) scratch_ = Scratch::make_on_disk(sight, label);
    if (!scratch_) scratch_ = scratch_in_store(store, label);
    if (!scratch_) {
      throw Error(
          "there is no folder to record into: /var/tmp, /tmp and /dev/shm are full or read-only. Set TMPDIR to one "
          "that you can write to.");
    }
  }
  folder_ = scratch_ ? record::staged_in(scratch_->path()) : output;
  if (!record::make_recording_folder(folder_))
    throw Error(
        fmt::format("cannot record into {}: {}. Choose another folder with -o.", folder_.string(), system_cause()));
}

PendingRun::PendingRun(Scratch scratch) : scratch_(std::move(scratch)), folder_(record::staged_in(scratch_->path())) {}

PendingRun::~PendingRun() {
  try {
    if (is_there(folder_ / wire::events_file)) deliver();
  } catch (const std::exception&) {
    return;  // The command has its own failure to report.
  }
}

void PendingRun::set_provenance(const store::Provenance& provenance) {
  if (!scratch_) return;
  Scratch::Label label;
  for (const auto& [name, field] : provenance_entries) label[name] = provenance.*field;
  for (const auto& [path, stamp] : provenance.inputs) label[std::string(input_prefix) + path] = stamp;
  scratch_->add_to_label(label);
}

void PendingRun::deliver() {
  if (!scratch_ && id_.empty() && is_there(folder_ / wire::events_file)) note_delivery();
  if (!scratch_) return;
  const bool is_for_folder = !scratch_->entry(record::destination_entry).empty();
  const Path store = scratch_->entry(store_entry);
  if (!is_for_folder && store.empty()) return scratch_.reset();
  if (const std::string obstacle = is_for_folder ? "" : store::Store::obstacle(store); !obstacle.empty()) {
    scratch_.reset();
    throw Error(obstacle);
  }
  try {
    is_for_folder ? deliver_to_folder() : deliver_to_store();
  } catch (const std::runtime_error& error) {
    scratch_->abandon();
    scratch_.reset();
    throw Error(fmt::format("{} The recording waits in {}, and the next command will try again.", error.what(),
                            folder_.string()));
  }
  scratch_.reset();
  note_delivery();
}

void PendingRun::note_delivery() const {
  const std::string name = id_.empty() ? shell_join({folder_}) : id_;
  note_kept(fmt::format("The recording was kept {} {}. Diagnose it:  culprit diagnose {}",
                        id_.empty() ? "in" : "as run", name, name));
}

void PendingRun::deliver_to_folder() {
  if (!scratch_) return;
  Scratch& scratch = *scratch_;
  if (scratch.entry(moving_entry).empty())
    scratch.add_to_label({{moving_entry, free_folder_like(scratch.entry(record::destination_entry))}});
  try {
    move_to(scratch.entry(moving_entry));
  } catch (const Error&) {
    scratch.add_to_label({{moving_entry, ""}});
    throw;
  }
}

void PendingRun::deliver_to_store() {
  if (!scratch_) return;
  Scratch& scratch = *scratch_;
  const record::Manifest manifest = record::read_manifest(folder_);
  store::Store store(scratch.entry(store_entry));
  std::optional<store::StoredRun> run = store.find(scratch.entry(moving_entry));
  if (!run || run->id != scratch.entry(id_entry)) {
    run = store.add(scratch.entry(command_entry), {}, manifest.started_unix_s);
    scratch.add_to_label({{id_entry, run->id}, {moving_entry, run->recording}});
  }
  if (!scratch.entry("program").empty()) store.set_provenance(run->id, provenance_in(scratch, manifest));
  if (manifest.ending != record::Ending::running) {
    const bool has_ended = manifest.ending != record::Ending::window_over;
    store.set_outcome(run->id, to_seconds(std::max<Ns>(manifest.end_ns - manifest.begin_ns, 0)),
                      has_ended ? std::optional(manifest.exit_status) : std::nullopt);
  }
  try {
    move_to(run->recording);
  } catch (const Error&) {
    store.remove(run->id);
    throw;
  }
  id_ = run->id;
}

void PendingRun::move_to(const Path& folder) {
  if (!record::make_recording_folder(folder) || !record::copy_recording(folder_, folder))
    throw Error(fmt::format("cannot write into {}: {}. Make room there.", folder.string(), system_cause()));
  folder_ = folder;
}

void PendingRun::discard() {
  if (!scratch_) record::remove_recording_files(folder_);
  scratch_.reset();
}

std::vector<std::string> adopt_leftovers() {
  std::vector<Path> places = record::places_in_memory();
  std::ranges::copy(record::places_on_disk(), std::back_inserter(places));
  places.push_back(store::Store::default_folder());
  std::vector<std::string> news;
  for (const Path& place : places) {
    Scratch::take_leftovers(place, [&](Scratch scratch) {
      try {
        adopt(std::move(scratch), news);
      } catch (const std::exception&) {
        return;  // It is no part of this command. Its own said what is wrong, unless it was killed.
      }
    });
  }
  return news;
}

std::vector<std::pair<std::string, Path>> runs_pending_for(const Path& store) {
  std::vector<Path> places = record::places_on_disk();
  places.push_back(store);
  std::map<Path, std::string> commands;
  for (const Path& place : places) {
    for (auto& [scratch, label] : Scratch::list(place)) {
      if (label[store_entry] == resolved(store)) commands[record::staged_in(scratch)] = label[command_entry];
    }
  }
  std::vector<std::pair<std::string, Path>> runs;
  runs.reserve(commands.size());
  for (const auto& [folder, command] : commands) runs.emplace_back(command, folder);
  return runs;
}

}  // namespace culprit::solver
