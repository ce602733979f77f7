#pragma once

// Writes a trace and its waits for other tools, with a file for each format. timeline.hpp puts each location's moments
// in order of time, and vocabulary.hpp has the words for what a format has no record for.

#include "base/files.hpp"
#include "formats/export/timeline.hpp"

namespace culprit::formats::exports {

struct Subject {
  const trace::Trace& trace;
  const WaitLists& waits;
  const std::vector<trace::Total>& totals;  ///< Time by stack.
  const diagnosis::Diagnosis& diagnosis;
};

// Each returns the file to open, or throws an Error and leaves nothing half written. For the two that write text, "-"
// is standard output and a name that ends in .gz is compressed.

Path write_chrome(const Subject& subject, const Path& path);
Path write_folded(const Subject& subject, const Path& path);
/// `path` is an anchor's name, or a folder for the archive.
Path write_otf2(const Subject& subject, const Path& path);

}  // namespace culprit::formats::exports
