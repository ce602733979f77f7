#pragma once

// What the visual report draws besides the diagnosis. Its size is bounded, however long the run.

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "diagnosis/site.hpp"

namespace culprit::diagnosis {

enum class Activity : std::uint8_t { absent, work, wait, idle, overhead, blocking, no_core };

/// Seconds, summed over locations.
struct Costs {
  double time_s = 0;  ///< With the waiting.
  double waiting_s = 0;
  double blame_s = 0;
  double critical_s = 0;
};

/// What a location is doing.
struct Label {
  Activity activity = Activity::absent;
  std::string kind;  ///< Of a wait.
  std::string call;  ///< The library function that it is in.
  Site site;
  bool is_folded = false;  ///< It stands for many short calls, and its place is approximate.
};

/// A stretch of the timeline. In one that is not exact, segments are sums and have no order.
struct Period {
  Ns from = 0;
  Ns to = 0;
  bool is_exact = false;
};

/// A part of the critical path.
struct Leg {
  int location = 0;
  Ns from = 0;
  Ns to = 0;
};

struct Timeline {
  struct Segment {
    Ns length = 0;
    std::uint32_t period = 0;
    std::uint32_t label = 0;
    int peer = -1;  ///< Who ends this wait.
  };
  struct Row {
    int location = 0;
    std::vector<Segment> segments;
  };

  std::vector<Label> labels;  ///< The first is for absence.
  std::vector<Period> periods;
  std::vector<Row> rows;
  std::vector<Leg> critical_path;
};

/// A node of the call tree, with the costs of all that it calls. Parents come first.
struct CallNode {
  int parent = -1;
  Site site;  ///< At its costliest line.
  Costs costs;
};

/// Between groups of neighbouring locations, which are single ones unless there are many.
struct Matrix {
  struct Cell {
    int from = 0;
    int to = 0;
    std::int64_t messages = 0;
    std::uint64_t bytes = 0;
    double waiting_s = 0;  ///< Of `to` for `from`.
  };
  std::vector<std::array<int, 2>> groups;  ///< The first and the last location of each.
  std::vector<Cell> cells;
};

/// The parts of a source file that matter.
struct Listing {
  struct Line {
    int number = 0;
    std::string text;
    Costs own;
    double called_s = 0;  ///< In the user's functions that it calls.
  };
  std::string file;
  /// "checked": the file agrees with the recording. "unchecked": there is nothing to check it against.
  /// "recorded": it has changed or gone, so these are only the lines that the recording holds.
  std::string origin;
  std::vector<Line> lines;
};

/// One finding, as it plays out.
struct Plot {
  struct Link {
    int waiter = 0;
    int latecomer = 0;
    Ns begin = 0;
    Ns until = 0;
    Label label;
  };
  /// Time in one function on the two paths, summed over waits.
  struct Difference {
    Site site;
    double late_s = 0;
    double early_s = 0;
  };

  Ns from = 0;  ///< A typical occurrence.
  Ns to = 0;
  std::vector<Link> chain;  ///< Of that one. Each waits for the waiter before it.
  double waited_s = 0;      ///< For the cause itself, and not down a chain.
  std::vector<int> waiters;
  std::vector<Difference> paths;
  std::size_t compared =
      0;  ///< If not 0, the paths are those before so many waits for the cause itself, and not before all.
};

struct Picture {
  Timeline timeline;
  std::vector<CallNode> calls;
  Matrix matrix;
  std::vector<Listing> listings;
  std::vector<Plot> plots;  ///< One for each finding.
};

}  // namespace culprit::diagnosis
