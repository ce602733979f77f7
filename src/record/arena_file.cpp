#include "record/arena_file.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include <algorithm>

#include "base/private_files.hpp"
#include "wire/sealed.hpp"

namespace culprit::record {
namespace {

/// A container's /dev/shm has 64 MB. A program that needs them would itself get a SIGBUS if we took a part.
constexpr std::uint64_t least_room_for_arena = std::uint64_t{256} << 20U;

bool has_room_and_type(const Path& place, std::initializer_list<long> types) {
  struct statfs disk{};
  return statfs(place.c_str(), &disk) == 0 && std::ranges::count(types, disk.f_type) > 0 &&
         disk.f_bavail * disk.f_bsize >= least_room_for_arena;
}

/// An overlay hides the type of the file system that it writes to, but only ext4 marks its files as having extents.
bool reserves_space(const Descriptor& file) {
  struct statfs disk{};
  int flags = 0;
  return fstatfs(file.get(), &disk) == 0 &&
         (disk.f_type == TMPFS_MAGIC || disk.f_type == XFS_SUPER_MAGIC ||
          (ioctl(file.get(), FS_IOC_GETFLAGS, &flags) == 0 && (flags & FS_EXTENT_FL) != 0));
}

}  // namespace

ArenaFile ArenaFile::create(const Sight& sight, const Path& recording) {
  std::vector<Path> places;
  for (const Path& place : places_in_memory()) {
    if (has_room_and_type(place, {TMPFS_MAGIC})) places.push_back(place);
  }
  for (const Path& place : places_on_disk()) {
    if (has_room_and_type(place, {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC})) places.push_back(place);
  }
  for (const Path& place : places) {
    if (sight.covers_closely(place)) continue;
    std::optional<Scratch> scratch = Scratch::make(place, {{arena_owner_entry, recording}});
    if (!scratch) continue;
    const Path path = scratch->path() / wire::arena_file;
    Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, private_file_mode));
    if (file && reserves_space(file)) return {std::move(file), path, std::move(scratch)};
  }
  std::error_code problem;
  const Path own = Path("/proc") / std::filesystem::read_symlink("/proc/self", problem);
  Descriptor file(memfd_create("culprit-arena", MFD_CLOEXEC));
  const Path path = own / "fd" / std::to_string(file.get());
  return {std::move(file), path};
}

}  // namespace culprit::record
