#pragma once

// What makes the OTF2 library safe to call on any file.

#include <otf2/otf2.h>

#include <exception>
#include <memory>
#include <optional>
#include <string>

#include "base/files.hpp"

namespace culprit::formats::otf2 {

/// Keeps the library from printing its errors.
void silence_library();
/// The first of them on this thread since the last call.
std::string library_error();

/// The library trusts its input and can crash on a damaged archive. While one of these lives, a crash ends the process
/// with a message that says so.
class CrashGuard {
 public:
  explicit CrashGuard(const Path& anchor);
  ~CrashGuard();
  CrashGuard(const CrashGuard&) = delete;
  CrashGuard& operator=(const CrashGuard&) = delete;
};

/// An exception cannot pass through the library, so a callback leaves it here.
struct Callee {
  std::exception_ptr failure;

  template <class Body>
  OTF2_CallbackCode attempt(Body body) noexcept {
    try {
      body();
      return OTF2_CALLBACK_SUCCESS;
    } catch (...) {
      failure = std::current_exception();
      return OTF2_CALLBACK_INTERRUPT;
    }
  }
  void rethrow() const {
    if (failure) std::rethrow_exception(failure);
  }
};

/// An archive's files under the names that the library expects. Where they have others, or are cut off, it works on
/// links and mended copies in a temporary folder.
class Archive {
 public:
  explicit Archive(const Path& anchor);

  [[nodiscard]] Path definitions() const { return Path(stem_).concat(".def"); }
  [[nodiscard]] Path file_of(OTF2_LocationRef location, const char* ending) const;

  using Reader = std::unique_ptr<OTF2_Reader, OTF2_ErrorCode (*)(OTF2_Reader*)>;
  /// Throws an Error.
  Reader open();
  /// For one location whose events are cut off.
  Reader open_mended(OTF2_LocationRef location);

 private:
  Path mirror(const char* name);

  Path anchor_;
  Path stem_;
  std::optional<TemporaryFolder> temporary_;
};

/// Whether a file of records has the mark that ends one.
bool is_whole(const Path& path);

}  // namespace culprit::formats::otf2
