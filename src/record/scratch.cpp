#include "record/scratch.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/command.hpp"
#include "base/private_files.hpp"
#include "base/sort.hpp"
#include "base/text.hpp"
#include "record/clocks.hpp"
#include "record/proc.hpp"

namespace culprit::record {
namespace {

constexpr const char* scratch_label_file = "label";
constexpr const char* scratch_lock_file = "lock";
/// A place with less is used only if no other has more.
constexpr std::uint64_t ample_disk_bytes = std::uint64_t{1} << 30U;
/// An owner that cannot be asked is taken for gone once its files have been still for this long.
constexpr std::chrono::seconds longest_stillness{30};
/// For another command that is going through the same leftovers.
constexpr Ns longest_turn = 10 * second;

Path variable_as_path(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && value[0] == '/' ? value : "";
}

Path users_folder_in(const Path& place) { return resolved(place) / fmt::format("culprit-live-{}", geteuid()); }

/// In a place that all can write to, another user may have taken the name.
bool is_own_folder(const Path& folder) {
  struct stat status{};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

std::vector<Path> entries_of(const Path& folder) {
  std::vector<Path> entries;
  std::error_code problem;
  for (std::filesystem::directory_iterator entry(folder, problem); !problem && entry != end(entry);
       entry.increment(problem))
    entries.push_back(entry->path());
  return entries;
}

/// Names and values in turn, each ended by a zero byte, since paths need not be valid text.
Scratch::Label read_label(const Path& folder) {
  const std::string text = read_file(folder / scratch_label_file).value_or("");
  const std::vector<std::string_view> fields = split(text, '\0');
  Scratch::Label label;
  for (std::size_t i = 0; i + 1 < fields.size(); i += 2) label.emplace(fields[i], fields[i + 1]);
  return label;
}

/// Within one of these, a process id means the same to all.
std::string process_space() {
  std::error_code problem;
  return fmt::format("{} {}", boot_identity(), std::filesystem::read_symlink("/proc/self/ns/pid", problem).string());
}

bool has_been_still(const Path& folder) {
  std::vector<Path> paths = entries_of(folder);
  paths.push_back(folder);
  return std::ranges::all_of(paths, [](const Path& path) {
    std::error_code problem;
    return std::filesystem::last_write_time(path, problem) <
           std::filesystem::file_time_type::clock::now() - longest_stillness;
  });
}

/// Takes the lock if it is free. Some file systems have no locks, and on others they do not reach across hosts.
bool is_owner_gone(const Path& folder, const Descriptor& lock, Scratch::Label label) {
  const bool is_free = flock(lock.get(), LOCK_EX | LOCK_NB) == 0;
  if (!is_free && errno == EWOULDBLOCK) return false;
  if (is_free && label["locked-in-boot"] == std::to_string(boot_identity())) return true;
  if (label["process-space"] == process_space())
    return has_ended(static_cast<pid_t>(std::strtol(label["process"].c_str(), nullptr, 10)));
  return has_been_still(folder);
}

}  // namespace

Sight::Sight(const std::vector<std::string>& command) : folders_{resolved(".")} {
  for (const Path& path : possible_paths(command)) {
    std::error_code problem;
    if (std::filesystem::is_directory(path, problem)) folders_.push_back(resolved(path));
  }
}

bool Sight::covers(const Path& path) const {
  return std::ranges::any_of(folders_, [path = resolved(path)](const Path& one) { return is_within(path, one); });
}

bool Sight::covers_closely(const Path& path) const {
  return std::ranges::any_of(
      folders_, [path = resolved(path)](const Path& one) { return one.has_relative_path() && is_within(path, one); });
}

std::vector<Path> places_on_disk() {
  const Path home = variable_as_path("HOME");
  const Path cache = variable_as_path("XDG_CACHE_HOME");
  const Path at_home = !cache.empty() || home.empty() ? cache : home / ".cache";
  // A scheduler wipes a node's own folders after a job, and the next command will run on another host.
  const bool is_batch_job = std::ranges::any_of(std::array{"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"},
                                                [](const char* name) { return std::getenv(name) != nullptr; });
  std::vector<Path> places{"/var/tmp", variable_as_path("TMPDIR"), "/tmp", "/dev/shm"};
  places.insert(is_batch_job ? places.begin() : places.end() - 1, at_home);
  std::erase(places, Path());
  return places;
}

std::vector<Path> places_in_memory() {
  std::vector<Path> places{"/dev/shm", variable_as_path("XDG_RUNTIME_DIR"), "/tmp"};
  std::erase(places, Path());
  return places;
}

Scratch::Scratch(Path path, Descriptor lock, Label label)
    : path_(std::move(path)), lock_(std::move(lock)), label_(std::move(label)) {}

Scratch::Scratch(Scratch&& other) noexcept
    : path_(std::exchange(other.path_, {})), lock_(std::move(other.lock_)), label_(std::move(other.label_)) {}

Scratch& Scratch::operator=(Scratch&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(lock_, other.lock_);
  std::swap(label_, other.label_);
  return *this;
}

Scratch::~Scratch() {
  if (path_.empty()) return;
  const int cause = errno;
  // Without its label, nobody adopts what is half removed. NFS cannot remove a file that is open.
  unlink((path_ / scratch_label_file).c_str());
  lock_ = {};
  std::error_code problem;
  std::filesystem::remove_all(path_, problem);
  rmdir(path_.parent_path().c_str());
  errno = cause;
}

std::optional<Scratch> Scratch::make(const Path& place, Label label) {
  constexpr int attempts = 8;
  const Path parent = users_folder_in(place);
  // Another Culprit removes the parent when it leaves it empty.
  for (int attempt = 0; attempt < attempts; ++attempt) {
    if (!make_private_folder(parent) && errno != ENOENT) return std::nullopt;
    std::string name = parent / "XXXXXX";
    if (!is_own_folder(parent) || mkdtemp(name.data()) == nullptr) continue;
    Descriptor lock(open((Path(name) / scratch_lock_file).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, private_file_mode));
    const bool is_locked = flock(lock.get(), LOCK_EX) == 0;
    Scratch scratch(name, std::move(lock), std::move(label));
    scratch.add_to_label({{"locked-in-boot", is_locked ? std::to_string(boot_identity()) : ""},
                          {"process-space", process_space()},
                          {"process", std::to_string(getpid())}});
    return scratch;
  }
  return std::nullopt;
}

std::optional<Scratch> Scratch::make_on_disk(const Sight& sight, const Label& label) {
  std::vector<std::pair<std::pair<bool, std::uint64_t>, Path>> ranked;
  for (const Path& place : places_on_disk()) {
    std::error_code problem;
    const std::uint64_t room = std::filesystem::space(nearest_existing(place), problem).available;
    const bool is_hidden = !sight.covers_closely(users_folder_in(place));
    if (!problem && room > 0) ranked.push_back({{is_hidden, std::min(room, ample_disk_bytes)}, place});
  }
  rank_by(ranked, [](const auto& one) { return one.first; });
  for (const auto& [rank, place] : ranked) {
    // Only the cache folder is ours to make.
    if (access(place.parent_path().c_str(), F_OK) != 0) continue;
    if (auto scratch = make(place, label)) return scratch;
  }
  return std::nullopt;
}

void Scratch::take_leftovers(const Path& place, const std::function<void(Scratch)>& take) {
  const Path parent = users_folder_in(place);
  if (!is_own_folder(parent)) return;
  // A command must not go on to look for a recording that another is still moving.
  const Descriptor turn(open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (const Ns deadline = monotonic_now() + longest_turn;
       flock(turn.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && monotonic_now() < deadline;)
    pause_for(millisecond);
  for (const Path& folder : entries_of(parent)) {
    Descriptor lock(open((folder / scratch_lock_file).c_str(), O_RDWR | O_CLOEXEC));
    const Label before = read_label(folder);
    if (before.empty() && !has_been_still(folder)) continue;  // Its owner may be about to lock it.
    if (!is_owner_gone(folder, lock, before)) continue;
    // The owner may have added to the label, or ended in good order, before it let go.
    take(Scratch(folder, std::move(lock), read_label(folder)));
  }
  rmdir(parent.c_str());
}

std::vector<std::pair<Path, Scratch::Label>> Scratch::list(const Path& place) {
  std::vector<std::pair<Path, Label>> all;
  const Path parent = users_folder_in(place);
  if (!is_own_folder(parent)) return all;
  for (const Path& folder : entries_of(parent)) all.emplace_back(folder, read_label(folder));
  return all;
}

std::string Scratch::entry(const std::string& name) const {
  const auto found = label_.find(name);
  return found == label_.end() ? "" : found->second;
}

void Scratch::add_to_label(const Label& more) {
  for (const auto& [name, value] : more) label_[name] = value;
  std::string text;
  for (const auto& [name, value] : label_) text.append(name).append(1, '\0').append(value).append(1, '\0');
  replace_private_file(path_ / scratch_label_file, text);
}

void Scratch::abandon() {
  path_.clear();
  lock_ = {};
}

}  // namespace culprit::record
