#pragma once

// A trace and its waits as other tools want them: for each location, entries, exits and other moments in order of time.

#include <functional>

#include "formats/export/vocabulary.hpp"
#include "trace/trace.hpp"

namespace culprit::formats::exports {

using trace::LocationId;
using WaitLists = Table<LocationId, Column<trace::StatedWait>>;

struct Region {
  std::string name;
  Category category = Category::user;
  std::string file;
  int line = 0;
};

struct Moment {
  /// The first three come before the exits at their time, and the next three after the entries.
  enum class Kind : std::uint8_t { receive, acquire, waits, send, release, releases, enter, leave };
  Ns time = 0;
  Kind kind = Kind::enter;
  trace::WaitKind wait = {};
  /// A region, a message's place in the trace's list, a lock, or a number that a wait shares with its release. That is
  /// 0 if nobody ended the wait.
  std::uint64_t id = 0;
};

/// A stretch in one stack. `call` is null outside calls.
using VisitStretch = std::function<void(Ns begin, Ns end, trace::StackId stack, const trace::Call* call)>;
/// They follow one another without a gap. Where the trace has only samples, each stands until the next.
void for_each_stretch(const trace::Trace& trace, LocationId id, const VisitStretch& visit);

class ExportTimeline {
 public:
  ExportTimeline(const trace::Trace& trace, const WaitLists& waits);

  const trace::Trace& trace;
  std::vector<Region> regions;  ///< It grows as the story is told.

  void tell(LocationId id, const std::function<void(const Moment&)>& listen);
  [[nodiscard]] const Column<Moment>& moments(LocationId id) const { return moments_[id]; }

 private:
  void list_regions(trace::StackId stack, const trace::Call* call, bool waits, Category plain,
                    std::vector<std::uint32_t>& path);
  std::uint32_t region_of(trace::StackId stack, Category category);

  const WaitLists& waits_;
  Table<LocationId, Column<Moment>> moments_;  ///< All but entries and exits.
  std::map<std::pair<std::uint32_t, Category>, std::uint32_t> numbers_;
};

}  // namespace culprit::formats::exports
