#pragma once

// The one model that every source of data is turned into: a timeline for each location, whose calls name the objects
// through which locations depend on one another. Times are from the start of the trace.
// Start at Trace. calls.hpp has the calls, objects.hpp the objects, and code.hpp the functions and stacks.

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "diagnosis/diagnosis.hpp"
#include "trace/objects.hpp"

namespace culprit::trace {

enum class SampleKind : std::uint8_t {
  work,
  spin,
  synchronising,  ///< In a call that was too cheap to time.
  measuring,      ///< In Culprit's own code.
  faults,
  kernel,  ///< At the call that entered it. Such samples only divide the kernel's time, and do not measure it.
};

struct Sample {
  Ns time = 0;
  std::int64_t weight = 0;  ///< Nanoseconds, or a number of faults.
  StackId stack;
  SampleKind kind = SampleKind::work;

  [[nodiscard]] bool is_of_user_code() const { return kind < SampleKind::faults; }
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

// There is one of each of these for nearly every event, so they have no padding.
#pragma pack(push, 4)

/// From `time` on, whatever the location does outside its calls is in `stack`.
struct Slice {
  Ns time = 0;
  StackId stack;
};

/// "This call could not end before that one began": the only edge between locations. An importer that knows both ends
/// writes it, and analysis/graph writes it for calls that only name an object. A call with several has several rows.
struct Dependency {
  enum class Role : std::uint8_t {
    follows,  ///< `number` is the peer's call.
    gives,    ///< In these three, it counts the meetings on the object, and the peer is the last of those who give.
    takes,
    meets,  ///< Gives and takes.
  };
  /// As a `number`: the peer is known and its call is not, as after folding. Such a wait is blamed like any other, and
  /// replayed as a fixed delay.
  static constexpr std::uint32_t unknown_call = (1U << 30U) - 1;

  Ns released = 0;  ///< When the peer acted.
  std::uint32_t call = 0;
  ObjectId object;
  LocationId peer;
  StackId peer_stack;
  std::uint32_t number : 30;
  Role role : 2;
};

#pragma pack(pop)

struct Timeline {
  Calls calls;
  Column<Dependency> dependencies;  ///< In order of call, and for each call the latest last.
  Column<Slice> slices;             ///< Where regions were instrumented, in place of samples.
  Column<Sample> samples;
  Column<Usage> usage;  ///< Without any, the location is taken to run whenever it is outside a call.
};

/// A sample's use of a cache line that another location also uses, or of a page that faults.
struct Access {
  Ns time = 0;
  std::int64_t weight = 0;  ///< As the sample's, or 0 if it was only near to it.
  LocationId location;
  StackId stack;
  ObjectId object;
  std::string part;         ///< "counters[1].hits", or "offset 8".
  std::uint64_t space = 0;  ///< Equal addresses are the same memory only within one of these.
  std::uint64_t address = 0;
  std::uint32_t size = 0;
  std::uint32_t core = 0;  ///< 0 if unknown.
  bool reads = false, writes = false, is_atomic = false;
  bool faults = false, faults_again = false;
};

/// Attempts at a transaction that came to nothing, one after another. They are a wait in the timeline too.
struct FailedAttempts {
  LocationId location;
  ObjectId object;
  StackId stack;
  LocationId peer;  ///< Who last began or committed one, if that is known.
  Ns from = 0;
  Ns to = 0;
  Ns lost = 0;  ///< Less than all of that time, if this is the sum of many.
  Ns undone = 0;
  std::int64_t aborts = 0;
  std::int64_t handler_calls = 0;
};

/// What a round of a loop takes on a host, in picoseconds: its other work, with an access, and with one to a contended
/// line.
struct SharingCost {
  bool writes = false, is_atomic = false;
  Ns work = 0;
  Ns alone = 0;
  Ns shared = 0;
};

/// What measuring cost on a host. A recording that has calibrated none gets those of a usual machine.
struct Prices {
  bool are_paid = false;  ///< Culprit's runtime and sampler were in the program.
  bool samples_by_timer = false;
  Ns clock_reading = 25;
  Ns usage_reading = 500;
  Ns context_switch = 0;  ///< What the sampler adds to one.
  /// How many of the run's samples each of the trace's has to pay for. Less than 1 if it has some from between windows.
  double samples_paid = 1;
};

/// What was learnt from the rests between windows, in which MPI calls were only summed.
struct Rests {
  bool is_measured = false;  ///< There were enough of them to compare the program's progress.
  Ns message_price = 0;      ///< Of a call that is recorded singly.
  /// The windows stand for the whole run, but only they paid that price. This is the core time that the rests did not,
  Ns unpaid = 0;
  double unpaid_share = 0;  ///< and its share of the time of the threads that rested.
};

struct Host {
  std::string name;
  int cores = 1;           ///< That the run was started with.
  double quota_cores = 0;  ///< A limit on CPU time, or 0.
  Ns throttled = 0;
  Ns fault_cost = 0;  ///< Of one page fault, or 0 if unknown.
  int machine_cores = 1;
  std::vector<SharingCost> sharing_costs;  ///< Empty unless lines were contended.
  Prices prices;
  Ns launcher_cpu = 0;      ///< In the whole run.
  std::optional<Ns> idle;   ///< Of its cores in the whole run, as the kernel counted it.
  double speed_spread = 0;  ///< How much slower its slowest core is built to be than its fastest, as a share.
};

struct Process {
  HostId host;
  std::string name;
  int cores = 0;  ///< That it was started with, or 0 if unknown.
  bool sees_calls = true;
  bool is_brief = false;  ///< So brief that nothing is missed if its calls are not seen.
  int rank = -1;          ///< In its MPI job, if it has one.
  int job = 0;
  bool was_cut = false;  ///< It was killed, or was still running when the recording ended.
  bool accepts_clients = false;
  bool is_client = false;            ///< It reads from a connection that it has made.
  bool is_set_apart = false;         ///< The user has said that it only makes the load.
  ProcessId program;                 ///< The process that it is a forked copy of, or else itself.
  std::vector<std::string> aliases;  ///< Its other names: its script, and what it calls itself.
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
  /// For a stream. It is all calls, in pairs: a wait, and the kernel, copy or collective that follows. One more ends
  /// it.
  DeviceId device;
  bool is_profile_only = false;  ///< It has no lifetime and no calls: a counter, or an accelerator with no launches.
  bool is_tracers = false;       ///< One of those, with rows that the tracer has drawn and the program never ran.
  bool is_named = false;         ///< By the program, and not by its number.
  bool is_callback = false;      ///< libc has started it, as for a timer. It comes when it is due, and nobody joins it.
  bool is_helper = false;        ///< A language runtime's own, such as its collector or its compiler.
  bool runs_openmp = false;
  bool cut = false;  ///< It did not end by itself.
  /// The cores that it was bound to: how many, and the lowest. 0 if unknown.
  int cores = 0;
  int first_core = 0;
  int number = 0;  ///< Among its process's threads, of which the main one is 0.
};

/// A GPU, as one process uses it.
struct Device {
  std::string name;
  LocationId host;  ///< The main thread of that process.
  std::vector<LocationId> streams;
};

/// One round of a loop that drives a device, such as a training step.
struct Iteration {
  Ns begin = 0;
  Ns end = 0;
};

/// A phase or a state that the program named itself.
struct Episode {
  LocationId location;
  std::string name;
  Ns begin = 0;
  Ns end = 0;
  bool is_state = false;
};

/// One call of the function whose latency is wanted.
struct Request {
  LocationId location;
  Ns begin = 0;
  Ns end = 0;
  Ns duration = 0;  ///< In the run. Windows may be stretched in the trace.
};

/// An OpenMP task that was recorded singly. Tasks are in order of creation.
struct Task {
  using Number = Id<struct TaskTag>;
  Number parent;                     ///< None if an implicit task created it.
  std::vector<Number> predecessors;  ///< By its depend clauses.
  LocationId creator;
  LocationId runner;  ///< None if it never ran to its end.
  Ns created = 0;
  Ns begin = 0;
  Ns end = 0;
  StackId stack;  ///< Where it was created.
};

/// Where a frame was seen in a recording.
struct CodeAddress {
  FrameId frame;
  std::uint32_t module = 0;  ///< Among the recording's.
  std::uint64_t address = 0;
  std::uint32_t depth = 0;  ///< How many functions it is inlined in.
};

/// A sum over the whole run, for a trace that holds only part of it.
struct Total {
  StackId stack;
  std::int64_t calls = 0;  ///< 0 for samples.
  Ns time = 0;
};

/// For export.
struct Message {
  LocationId sender;
  LocationId receiver;
  Ns sent = 0;
  Ns received = 0;
  std::uint64_t bytes = 0;
  std::uint32_t tag = 0;
};

/// The sum of some matched messages from one location to another.
struct Traffic {
  LocationId sender;
  LocationId receiver;
  std::int64_t messages = 0;
  std::uint64_t bytes = 0;
};

/// For export. The peer is none if it is not known.
struct StatedWait {
  Ns begin = 0;
  Ns until = 0;
  WaitKind kind = WaitKind::idle;
  LocationId peer;
  bool is_idle = false;  ///< Nothing was lost by it.
};

struct Trace {
  Table<HostId, Host> hosts;
  Table<ProcessId, Process> processes;
  Table<LocationId, Location> locations;
  Table<LocationId, Timeline> timelines;
  Table<ObjectId, Object> objects;
  Table<DeviceId, Device> devices;
  std::vector<Iteration> iterations;  ///< On the first process that marks them. Those before the focus are warm-up.
  Code code;
  std::vector<CodeAddress> addresses;

  Ns duration = 0;        ///< Of what the trace holds.
  Ns wall = 0;            ///< Of the run, which is longer if only windows were kept.
  Ns detailed = 0;        ///< How much of the run the trace has in detail.
  bool has_gaps = false;  ///< It is windows joined up.
  double stride = 1;      ///< Each moment of it stands for this many of the run.
  Rests rests;
  std::vector<Total> totals;
  bool complete = true;

  /// From the first return from MPI_Init to the last call of MPI_Finalize, or after a device's warm-up. Efficiencies
  /// are of this part.
  Ns focus_begin = 0;
  Ns focus_end = std::numeric_limits<Ns>::max();

  std::int64_t messages = 0;   ///< In the whole run.
  std::int64_t unmatched = 0;  ///< Sends and receives whose other end is missing.
  std::vector<Episode> episodes;
  std::string timed_function;
  std::vector<Request> requests;  ///< In order of location, and then of time.
  std::vector<Access> accesses;   ///< In order of time.
  std::vector<FailedAttempts> failed_attempts;
  Table<Task::Number, Task> tasks;
  std::map<std::string, std::int64_t> progress;

  std::vector<Message> message_list;  ///< Empty unless it was asked for.
  /// In no order, and a pair may come again. If the timelines are spread over processes, each message is in one's.
  std::vector<Traffic> traffic;

  /// From another tool. That matters to the wording, and to whether source files are trusted. The passes of the
  /// analysis ask the flags below, which say what the data has.
  bool is_imported = false;
  bool has_cpu_times = true;         ///< Running can be told from blocking, and from waiting for a core.
  bool knows_contention = true;      ///< A taking that had to wait says so, and waited until it returned.
  bool knows_endings = true;         ///< A timeline that stops in a wait was cut with its program, and not as a file.
  bool prefers_late_sender = false;  ///< A send may have been complete before the receive that it seems to wait for.
  bool is_instrumented = false;      ///< It has slices.
  bool has_dependencies = true;
  bool states_waits = false;                 ///< An export: each wait is given, and there are no others.
  std::vector<diagnosis::Region> regions;    ///< As the importer counted them.
  StackId kernel;                            ///< Stands in for kernel time that no call or sample places.
  StackId outside;                           ///< Its stand-in for time in no region.
  Table<LocationId, std::uint32_t> holders;  ///< If the timelines are spread over processes: which one has each.

  [[nodiscard]] const Process& process_of(LocationId id) const { return processes[locations[id].process]; }
  [[nodiscard]] bool is_rank(LocationId id) const { return locations[id].is_main && process_of(id).rank >= 0; }

  [[nodiscard]] Ns end_of_focus() const { return std::clamp(focus_end, focus_begin, std::max(duration, focus_begin)); }

  /// From a time in the trace to the time in the run.
  [[nodiscard]] Ns run_time(Ns time) const { return has_gaps ? std::min(wall, scaled(time, stride)) : time; }
};

}  // namespace culprit::trace
