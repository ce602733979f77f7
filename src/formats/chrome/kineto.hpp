#pragma once

// What PyTorch's profiler, Kineto, adds to Chrome's format: categories that say what a slice is, and arguments that tie
// an operation on a GPU to its launch and to other ranks.

#include "formats/chrome/fields.hpp"
#include "formats/chrome/threads.hpp"
#include "formats/gpu/activity.hpp"

namespace culprit::formats::chrome {

/// Of one slice.
struct Tag {
  enum class Kind : std::uint8_t {
    host,
    operation,
    overlay,  ///< Drawn on a stream, over or between its operations.
    span,     ///< The tracer's own.
  };
  std::uint32_t correlation = 0;
  std::uint32_t exchange = 0;  ///< One more than its index in Kineto::exchanges_.
  Kind kind = Kind::host;
};

Tag::Kind kind_of(std::string_view category);
/// Whether a slice of this category has arguments that matter.
bool has_arguments(std::string_view category);

struct File;

/// Collects one file's tags.
class Kineto {
 public:
  Tag tag(const Fields& fields, Tag::Kind kind);
  /// Whether some operation was launched by some call, as far as the file has been read.
  [[nodiscard]] bool has_launches() const { return has_launches_; }
  /// Takes the slices out of the file.
  std::vector<gpu::Process> make_processes(File& file, events::Shard& shard) const;

 private:
  struct Exchange {
    std::uint32_t kind = 0;
    std::uint32_t sequence = 0;
  };

  bool has_launches_ = false;
  std::map<gpu::ExchangeKind, std::uint32_t> kinds_;
  std::vector<Exchange> exchanges_;
  FlatMap<std::uint64_t, gpu::Synchronisation> synchronisations_;
};

/// The region of an operator whose "Call stack" has a line of the user's, or none.
events::RegionId region_with_line(const Fields& fields, events::Catalogue& catalogue);

}  // namespace culprit::formats::chrome
