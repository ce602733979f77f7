#include "formats/export/output.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/progress.hpp"

namespace culprit::formats::exports {

Output::Output(Path path) : path_(std::move(path)) {
  std::error_code problem;
  const std::filesystem::file_status status = std::filesystem::symlink_status(path_, problem);
  if (path_ != "-" && (!exists(status) || is_regular_file(status)))
    draft_ = fmt::format("{}.{}.part", path_.string(), getpid());
  if (!draft_.empty()) note_draft(draft_);
  const int file =
      path_ == "-" ? dup(STDOUT_FILENO)
                   : open((draft_.empty() ? path_ : draft_).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (file < 0 || (file_ = gzdopen(file, path_.extension() == ".gz" ? "wb3" : "wbT")) == nullptr) fail();
}

Output::~Output() {
  if (file_ != nullptr) gzclose(file_);
  if (!draft_.empty()) unlink(draft_.c_str());
  forget_draft(draft_);
}

void Output::fail() const {
  throw Error(fmt::format("-o: cannot write {}: {}. Choose another file.", path_.string(), system_cause()));
}

void Output::flush() {
  if (draft_.empty()) hide_progress();  // It may be the terminal.
  if (buffer_.size() > 0 && gzwrite(file_, buffer_.data(), static_cast<unsigned>(buffer_.size())) == 0) fail();
  buffer_.clear();
}

void Output::finish() {
  flush();
  if (gzclose(std::exchange(file_, nullptr)) != Z_OK || (!draft_.empty() && rename(draft_.c_str(), path_.c_str()) != 0))
    fail();
}

}  // namespace culprit::formats::exports
