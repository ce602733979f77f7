#pragma once

// A recording that is made in a scratch folder, and moved to where it belongs once the program has ended.

#include "record/scratch.hpp"

namespace culprit::record {

/// What a run on one core has shown. It is kept with the recording, so that a later diagnosis has the finding too.
inline constexpr const char* alone_file = "alone.txt";

/// The entry of a scratch folder's label that names the folder which its recording goes to.
inline constexpr const char* destination_entry = "destination";

/// The recording's folder inside a scratch folder.
inline Path staged_in(const Path& scratch) { return scratch / "recording"; }

/// Where the recording that will be `folder` is for now. That is `folder` itself unless it is still on its way.
Path current_place_of(const Path& folder);

/// Makes a folder for a recording, which is private and which git ignores. False, with errno set, on failure.
bool make_recording_folder(const Path& folder);

/// Links or copies a recording's files, the manifest last. It can be done again after a kill. On failure none of them
/// is left in `to`, and errno has the cause.
bool copy_recording(const Path& from, const Path& to);

void remove_recording_files(const Path& folder);

/// Whether the folder has a recording's files, or a file that one would replace.
bool holds_recording_files(const Path& folder);

}  // namespace culprit::record
