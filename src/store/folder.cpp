#include "store/folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/command.hpp"
#include "base/private_files.hpp"
#include "base/text.hpp"

namespace culprit::store {
namespace {

void withdraw_from_others(const Path& path) {
  constexpr mode_t others = S_IRWXG | S_IRWXO;
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && status.st_uid == geteuid() && (status.st_mode & others) != 0)
    chmod(path.c_str(), status.st_mode & ALLPERMS & ~others);
}

bool holds_only_store(const Path& folder) {
  std::error_code problem;
  for (const auto& entry : std::filesystem::directory_iterator(folder, problem)) {
    const std::string name = entry.path().filename();
    if (name != runs_folder && !starts_with_any(name, {database_file, ".gitignore", "culprit-live-", ".culprit-"}))
      return false;
  }
  return !is_within(resolved("."), resolved(folder));
}

/// A file with no name, on the file system that the folder is or would be on.
Descriptor trial_file(const Path& folder) {
  const Path existing = nearest_existing(folder);
  Descriptor file(open(existing.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, private_file_mode));
  if (file) return file;
  std::string name = existing / ".culprit-XXXXXX";
  file = Descriptor(mkostemp(name.data(), O_CLOEXEC));
  if (file) unlink(name.c_str());
  return file;
}

}  // namespace

void protect_folder(const Path& folder) {
  const bool is_ours = holds_only_store(folder);
  if (is_ours) withdraw_from_others(folder);
  withdraw_from_others(folder / database_file);
  withdraw_from_others(folder / runs_folder);
  const Path ignore = folder / ".gitignore";
  const Descriptor file(open(ignore.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, private_file_mode));
  if (!file) return;
  if (!write_all(file.get(), is_ours ? "*\n" : "/.gitignore\n/store.sqlite*\n/runs/\n/culprit-live-*/\n"))
    unlink(ignore.c_str());
}

bool has_locks(const Path& folder) {
  Descriptor file = open_regular(folder / database_file);
  if (!file) file = trial_file(folder);
  // SQLite locks bytes far beyond the first.
  struct flock first_byte{.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 1};
  return !file || fcntl(file.get(), F_SETLK, &first_byte) == 0 || errno == EAGAIN || errno == EACCES;
}

std::uint64_t bytes_in(const Path& folder) {
  std::uint64_t bytes = 0;
  std::error_code problem;
  for (std::filesystem::recursive_directory_iterator entry(folder, problem); !problem && entry != end(entry);
       entry.increment(problem)) {
    struct stat status{};
    if (lstat(entry->path().c_str(), &status) == 0 && S_ISREG(status.st_mode)) bytes += status.st_size;
  }
  return bytes;
}

}  // namespace culprit::store
