#pragma once

// The one model that every source of data is turned into: a timeline for each location, whose calls name the objects
// through which locations depend on one another. Times are from the start of the trace.

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "base/ids.hpp"
#include "base/units.hpp"
#include "trace/code.hpp"
#include "trace/storage.hpp"

namespace culprit::trace {

using HostId = Id<struct HostTag>;
using ProcessId = Id<struct ProcessTag>;
using LocationId = Id<struct LocationTag>;
using ObjectId = Id<struct ObjectTag>;

/// The kind decides which earlier call a call on the object depends on.
enum class ObjectKind : std::uint8_t {
  lock,       ///< The releases by its holders.
  barrier,    ///< Every arrival of the same generation.
  condition,  ///< The notify that woke it, if it had to wait.
  semaphore,  ///< The notify whose token it took, whether or not it waited.
  start,      ///< The one notify, which created the location.
  end,        ///< The one notify, which is the location's last act.
  file,       ///< Nothing in the trace.
  handoff,    ///< Every notify and meet of the same generation, unless that is 0: a message, a collective or a task.
};

enum class WaitKind : std::uint8_t {
  barrier,
  lock,
  condition,
  join,
  idle,
  start_stop,
  task_wait,
  late_sender,
  late_receiver,
  all_to_all,
  late_broadcast,
  early_reduce,
  early_scan,
  one_sided,
};

enum class Paradigm : std::uint8_t { threads, openmp, mpi };

struct Object {
  ObjectKind kind = ObjectKind::file;
  std::string name;  ///< A variable or a path, if `is_named`; otherwise a description.
  bool is_named = false;
  std::string type;     ///< As users say it: "mutex", "spin lock", "pipe".
  LocationId location;  ///< For `start` and `end`.
  bool guards_queue = false;
  WaitKind wait = WaitKind::lock;  ///< For a lock or a hand-off.
};

enum class Action : std::uint8_t {
  acquire,
  release,
  meet,
  await,
  notify,
  sleep,
  io,
  yield,
  idle,      ///< Waiting for the world outside the trace.
  overhead,  ///< In MPI or OpenMP, and depending on nobody.
};

/// A stretch of time inside a synchronising or blocking call. A location's calls do not overlap.
struct Call {
  Ns begin = 0;
  Ns end = 0;
  Action action = Action::idle;
  ObjectId object;
  StackId stack;
  std::uint32_t generation = 0;
  std::uint32_t count = 1;
  std::uint64_t bytes = 0;

  /// Who ended the wait and after how long, as the caller saw it. It stands in where that call was not recorded.
  LocationId peer;
  Ns lag = 0;
  Ns armed = 0;  ///< For a wait that was renewed after time-outs: when the last one began.
  Ns held = 0;   ///< For folded releases: the time for which the lock was held.

  /// The sum of `count` calls made between `from` and `to`. It is as long as they were, but its place is arbitrary.
  bool folded = false;
  Ns from = 0;
  Ns to = 0;

  bool contended = false;
  bool shared = false;  ///< Others may hold the lock at the same time.
  bool spins = false;
  bool synchronises = false;  ///< A yield that is part of a barrier or a lock, and no open-ended spin.
  bool wakes_all = false;
  bool failed = false;      ///< It timed out.
  bool open_ended = false;  ///< It lasted until the run ended or told it to stop.
  bool implied = false;     ///< No call of the program, but part of one or of a location's life.
  bool moves_data = false;  ///< An await that is plain I/O unless another location ends it.
  /// One more dependency of the call that follows, which waits for the latest of them.
  bool joins_next = false;
  Paradigm paradigm = Paradigm::threads;

  [[nodiscard]] Ns duration() const { return end - begin; }
};

enum class SampleKind : std::uint8_t {
  work,
  spin,
  synchronising,  ///< In a call that was too cheap to time.
  faults,
};

struct Sample {
  Ns time = 0;
  std::int64_t weight = 0;  ///< Nanoseconds, or a number of faults.
  StackId stack;
  SampleKind kind = SampleKind::work;
};

/// A location's running totals.
struct Usage {
  Ns time = 0;
  Ns cpu = 0;
  Ns system = 0;
  std::int64_t faults = 0;
  std::int64_t blocks = 0;
  std::int64_t preemptions = 0;
  Ns delay = 0;  ///< Runnable but with no core; coarser than the rest.
  bool has_delay = false;
  bool has_switches = true;
};

struct Timeline {
  explicit Timeline(std::pmr::memory_resource* storage = std::pmr::get_default_resource())
      : calls(storage), samples(storage), usage(storage) {}

  Column<Call> calls;
  Column<Sample> samples;
  Column<Usage> usage;  ///< Without any, the location is taken to run whenever it is outside a call.
};

struct Host {
  std::string name;
  int cores = 1;           ///< That the run was started with.
  double quota_cores = 0;  ///< A limit on CPU time, or 0.
  Ns throttled = 0;
  Ns fault_cost = 0;  ///< Of one page fault, or 0 if unknown.
  int machine_cores = 1;
};

struct Process {
  HostId host;
  std::string name;
  int cores = 0;  ///< That it was started with, or 0 if unknown.
  bool sees_calls = true;
  int rank = -1;  ///< In its MPI job, if it has one.
  int job = 0;
};

struct Location {
  ProcessId process;
  std::string name;
  Ns begin = 0;
  Ns end = 0;
  LocationId creator;
  Ns created = 0;  ///< When its creator began to create it.
  StackId created_at;
  bool is_main = false;
  bool cut = false;  ///< It did not end by itself.
  /// The cores that it was bound to: how many, and the lowest. 0 if unknown.
  int cores = 0;
  int first_core = 0;
  int number = 0;  ///< Among its process's threads, of which the main one is 0.
};

/// A phase or a state that the program named itself.
struct Episode {
  LocationId location;
  std::string name;
  Ns begin = 0;
  Ns end = 0;
  bool is_state = false;
};

/// A sum over the whole run, for a trace that holds only part of it.
struct Total {
  StackId stack;
  std::int64_t calls = 0;  ///< 0 for samples.
  Ns time = 0;
};

struct Trace {
  std::shared_ptr<std::pmr::memory_resource> storage;  ///< First, so that it outlives the columns.

  Table<HostId, Host> hosts;
  Table<ProcessId, Process> processes;
  Table<LocationId, Location> locations;
  Table<LocationId, Timeline> timelines;
  Table<ObjectId, Object> objects;
  Code code;

  Ns duration = 0;  ///< Of what the trace holds.
  Ns wall = 0;      ///< Of the run, which is longer if only windows were kept.
  Ns window = 0;    ///< If not 0, the trace is windows of this length joined up, one from each `window_stride`.
  int window_stride = 1;
  std::vector<Total> totals;
  bool complete = true;

  /// From the first return from MPI_Init to the last call of MPI_Finalize. Efficiencies are of this part.
  Ns focus_begin = 0;
  Ns focus_end = std::numeric_limits<Ns>::max();

  std::int64_t messages = 0;
  std::int64_t unmatched = 0;  ///< Sends and receives whose other end is missing.
  std::vector<Episode> episodes;
  std::map<std::string, std::int64_t> progress;

  [[nodiscard]] const Process& process_of(LocationId id) const { return processes[locations[id].process]; }
  [[nodiscard]] bool is_rank(LocationId id) const { return locations[id].is_main && process_of(id).rank >= 0; }

  /// From a time in the trace to the time in the run.
  [[nodiscard]] Ns run_time(Ns time) const {
    return window == 0 ? time : std::min(wall, time / window * window * window_stride + time % window);
  }
};

}  // namespace culprit::trace
