#pragma once

// What an importer makes of its partition's share of a trace. Times are still those of the file.

#include <limits>

#include "base/error.hpp"
#include "base/files.hpp"
#include "formats/events/catalogue.hpp"
#include "formats/events/damage.hpp"

namespace culprit::formats::events {

inline constexpr std::uint32_t no_call = ~std::uint32_t{0};
inline constexpr std::size_t most_locations = 1'000'000;
/// Times from a file must lie within this of 0, so that their differences cannot overflow.
inline constexpr Ns latest_time = Ns{4'500'000'000} * second;

/// Throws an Error past `most_locations`.
void check_locations(std::uint64_t count);

/// Calls `read()` for one of a trace's files. If there are several, an Error then says which.
template <class Read>
auto in_file(const std::vector<Path>& paths, std::size_t index, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    if (paths.size() == 1) throw;
    throw Error("in " + paths[index].filename().string() + ", " + error.what());
  }
}

/// A communicator, a window or a team of threads.
struct Group {
  std::string name;
  std::vector<LocationId> members;  ///< By rank.
};

/// What every partition knows alike.
struct Layout {
  std::string format;
  std::string program;  ///< Empty if unknown.
  Table<trace::ProcessId, trace::Process> processes;
  Table<LocationId, trace::Location> locations;  ///< Each with its process, and a name if it has one of its own.
  Table<LocationId, std::uint32_t> holders;
  Table<GroupId, Group> groups;
  GroupId world;  ///< None if the format has no collectives.
  Table<trace::DeviceId, trace::Device> devices;
  std::vector<trace::Iteration> iterations;
  std::optional<Ns> warm;  ///< When the devices' warm-up ends.
  LocationId pacer;        ///< By whose clock those two are.
  bool has_one_clock = false;
  bool states_waits = false;
  bool focuses_on_mpi = true;
  std::string remedy;  ///< How to get dependencies into this format.
};

/// One end of a message, or of another hand-over between two locations.
struct End {
  enum class Link : std::uint8_t { message, birth, signal, flow, stated };

  std::uint32_t posted = 0;      ///< The call that starts it, or with `is_either`, an earlier one that may have waited.
  std::uint32_t done = no_call;  ///< The call that completes it.
  /// For a message, the other rank's main location and the tag. For the rest, the halves of an id.
  std::uint32_t peer = 0;
  std::uint32_t tag = 0;
  std::uint32_t bytes = 0;
  std::uint32_t object : 24;
  Link link : 3;
  bool is_send : 1;
  bool is_synchronous : 1;  ///< For a flow: it passes on what it has just taken.
  bool is_either : 1;
  bool is_vague : 1;  ///< A receive from an unknown sender.
  bool is_void : 1;
};

/// One member's part in a collective, a barrier or a fork.
struct Attendance {
  enum class Pattern : std::uint8_t { all, from_root, to_root, scan };
  enum class Stance : std::uint8_t { member, root, passive };

  std::uint32_t posted = 0;
  std::uint32_t done = no_call;
  GroupId group;
  ObjectId object;
  std::uint32_t number = 0;  ///< If not 0, it names the meeting, and members may stay away.
  Pattern pattern = Pattern::all;
  Stance stance = Stance::member;
  bool holds_all = false;  ///< Nobody can leave before all have come.
};

/// What all partitions learn about one location.
struct Summary {
  LocationId id;
  Ns begin = 0;
  Ns end = 0;
  Ns init_end = std::numeric_limits<Ns>::max();
  Ns finalize_begin = std::numeric_limits<Ns>::min();
  std::uint32_t finalize_call = no_call;
  std::int64_t messages = 0;
  bool has_events = false;
  bool has_samples = false;
  bool has_locks = false;
  bool runs_openmp = false;
  bool communicates = false;  ///< In MPI.
  bool has_vague_receives = false;
};

/// One location.
struct LocationEvents {
  Summary summary;
  trace::Timeline timeline;
  Column<End> ends;  ///< In order of posting.
  Column<Attendance> attendances;
  FlatMap<Words<2>, std::uint32_t> shape_numbers;

  std::uint32_t shape_of(const trace::Call& call) {
    const auto bits = [](auto value, unsigned shift) { return static_cast<std::uint64_t>(value) << shift; };
    const std::uint64_t kind = bits(call.action, 0) | bits(call.rest, 8) | bits(call.paradigm, 16) |
                               bits(call.shared, 24) | bits(call.contended, 25) | bits(call.count, 32);
    const auto [entry, is_new] =
        shape_numbers.try_emplace({word_of(call.stack.index, call.object.index), kind}, timeline.calls.shapes.size());
    if (is_new) timeline.calls.shapes.push_back(call);
    return entry->second;
  }

  /// Changes what kind of call one is, afterwards.
  template <class Change>
  void revise(std::uint32_t index, Change change) {
    trace::Call call = timeline.calls.shape(index);
    change(call);
    timeline.calls.rows[index].shape = shape_of(call);
  }
};

struct Shard {
  Layout layout;
  Catalogue catalogue;
  std::vector<LocationEvents> by_location;   ///< Of the locations that it holds.
  Damages damages;                           ///< Each is counted by one partition only.
  std::vector<diagnosis::Warning> warnings;  ///< Those of the first partition are shown.
  std::int64_t events = 0;
  std::uint64_t bytes = 0;
};

}  // namespace culprit::formats::events
