#include "base/private_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/command.hpp"

namespace culprit {

bool replace_private_file(const Path& path, std::string_view bytes) {
  // The draft that replace_file fills keeps the mode that it has here.
  const std::string draft = path.string() + ".new";
  return Descriptor(open(draft.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, private_file_mode)) &&
         replace_file(path, bytes);
}

bool make_private_folder(const Path& folder) {
  const Path path = resolved(folder);
  std::error_code problem;
  std::filesystem::create_directories(path.parent_path(), problem);
  errno = problem.value();
  return !problem && (mkdir(path.c_str(), private_folder_mode) == 0 || errno == EEXIST) && could_write_in(path);
}

bool could_write_in(const Path& folder) {
  const Path existing = nearest_existing(folder);
  std::error_code problem;
  if (std::filesystem::is_directory(existing, problem)) return access(existing.c_str(), W_OK | X_OK) == 0;
  errno = ENOTDIR;
  return false;
}

Path nearest_existing(const Path& path) {
  Path existing = resolved(path);
  while (existing.has_relative_path() && access(existing.c_str(), F_OK) != 0) existing = existing.parent_path();
  return existing;
}

}  // namespace culprit
