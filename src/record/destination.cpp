#include "record/destination.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/command.hpp"
#include "base/private_files.hpp"
#include "wire/sealed.hpp"

namespace culprit::record {
namespace {

constexpr std::array closed_files{wire::events_file, wire::totals_file, wire::tail_file, alone_file,
                                  wire::manifest_file};
constexpr const char* ignore_file = ".gitignore";

/// Only our own, since the user may keep other files in the folder.
std::string names_to_ignore() {
  std::string names = "/.gitignore\n/live-*/\n";
  for (const char* name : closed_files) names.append("/").append(name).append("\n/").append(name).append(".new\n");
  return names;
}

}  // namespace

Path current_place_of(const Path& folder) {
  if (access((folder / wire::manifest_file).c_str(), F_OK) == 0) return folder;
  const std::string destination = resolved(folder);
  for (const Path& place : places_on_disk()) {
    for (auto& [scratch, label] : Scratch::list(place)) {
      if (label[destination_entry] == destination) return staged_in(scratch);
    }
  }
  return folder;
}

bool make_recording_folder(const Path& folder) {
  if (!make_private_folder(folder)) return false;
  if (access((folder / ignore_file).c_str(), F_OK) != 0) replace_file(folder / ignore_file, names_to_ignore());
  return true;
}

bool copy_recording(const Path& from, const Path& to) {
  std::error_code problem;
  for (const char* name : closed_files) {
    const Path source = from / name;
    const Path draft = (to / name).concat(".new");
    if (access(source.c_str(), F_OK) != 0) continue;
    unlink(draft.c_str());
    if (link(source.c_str(), draft.c_str()) != 0) std::filesystem::copy_file(source, draft, problem);
    if (!problem) std::filesystem::rename(draft, to / name, problem);
    unlink(draft.c_str());
    if (!problem) continue;
    remove_recording_files(to);
    errno = problem.value();
    return false;
  }
  return true;
}

void remove_recording_files(const Path& folder) {
  for (const char* name : closed_files) unlink((folder / name).c_str());
  if (read_file(folder / ignore_file) == names_to_ignore()) unlink((folder / ignore_file).c_str());
}

bool holds_recording_files(const Path& folder) {
  return std::ranges::any_of(closed_files, [&](const char* name) {
    std::error_code problem;
    return std::filesystem::exists(std::filesystem::symlink_status(folder / name, problem));
  });
}

}  // namespace culprit::record
