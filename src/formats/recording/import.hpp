#pragma once

// The steps from a recording's rows to a trace. Rows may be damaged, so no number in them is trusted.

#include <functional>
#include <map>
#include <unordered_map>

#include "formats/recording/mpi/traffic.hpp"
#include "formats/recording/parts.hpp"
#include "trace/trace.hpp"
#include "wire/sealed.hpp"

namespace culprit::formats {

/// Which location a thread id meant at a given time, since ids are reused.
class Threads {
 public:
  struct Life {
    std::uint32_t process = 0;
    std::uint64_t ticket = 0;
    std::uint64_t handle = 0;
    Ns begin = 0;    ///< On the recording's clock.
    Ns started = 0;  ///< When a created thread reached its routine.
    std::uint32_t parent_process = 0;
    bool is_helper = false;        ///< Of the MPI library, or of a client that only waits.
    bool has_own_program = false;  ///< It is more than a forked copy of its parent.
  };

  void add(std::uint32_t thread, const Life& life) { uses_[thread].push_back(lives.add(life)); }

  [[nodiscard]] trace::LocationId find(std::uint32_t thread, Ns time) const {
    const auto uses = uses_.find(thread);
    if (uses == uses_.end()) return {};
    trace::LocationId found = uses->second.front();
    for (const trace::LocationId use : uses->second) {
      if (lives[use].begin <= time) found = use;
    }
    return found;
  }

  Table<trace::LocationId, Life> lives;

 private:
  std::unordered_map<std::uint32_t, std::vector<trace::LocationId>> uses_;
};

/// Each location's calls, while they can still change.
using CallLists = Table<trace::LocationId, std::vector<trace::Call>>;

struct Import {
  const Run& run;
  const mpi::Job& job;
  const mpi::Traffic& traffic;
  Clock clock;
  trace::Trace& trace;
  const record::Manifest& manifest = run.manifest;
  const wire::Rows& rows = run.rows;
  Threads threads;
  CallLists calls;
  std::vector<trace::StackId> stacks;  ///< By the recording's number.
  std::vector<bool> own_stacks;
  std::map<std::pair<trace::StackId, const char*>, trace::StackId> named_stacks;
  /// The processes that a daemon started, by the process that waited for them.
  std::map<trace::LocationId, std::vector<trace::LocationId>> tasks_of_clients;

  [[nodiscard]] trace::StackId stack(std::uint32_t number) const {
    return number < stacks.size() ? stacks[number] : trace::StackId();
  }
  /// Whether that stack ends in Culprit's own code, and not in a function that it wraps.
  [[nodiscard]] bool is_ours(std::uint32_t number) const { return number < own_stacks.size() && own_stacks[number]; }
  /// The stack from its site outward, inside an MPI call or an OpenMP construct of this name.
  trace::StackId stack_in(trace::StackId stack, const char* name);
};

/// A row with the call that was made of it, whose action is yet to be set.
struct CallEvent {
  const wire::CallRow* row;
  trace::LocationId location;
  trace::Call call;
};

/// Whether a stack is inside a library's primitive, which spins or yields only briefly before it blocks.
bool is_synchronising(const trace::Code& code, trace::StackId stack);

void import_code(Import& import);
void import_locations(Import& import);
void import_samples(Import& import);
void import_usage(Import& import);
void import_calls(Import& import);
void import_openmp(Import& import, std::vector<CallEvent> events, CallLists& calls);
void import_marks(Import& import);
void import_requests(Import& import);
void import_accesses(Import& import);

/// Sets aside the time that each program took to load the runtime.
void add_own_starts(const Import& import, CallLists& calls);

/// Gives each process that a daemon started the client that waited for it as its creator. It needs the usage.
void adopt_tasks(Import& import);
/// Makes those clients wait for their tasks. `end_of` gives the object that stands for a location's end.
void await_tasks(const Import& import, const std::function<trace::ObjectId(trace::LocationId)>& end_of,
                 CallLists& lists);
/// Whether the location used no more CPU time than it takes to start, pass a request on, and wait.
bool only_waits(const trace::Trace& trace, trace::LocationId id);
/// Whether mpirun, srun or their like waited for tasks that are not in the trace.
bool has_launcher_without_tasks(const trace::Trace& trace);

/// Transactions are locks. Lost attempts are a wait for one, and a hold is a taking and a release. The calls
/// come with their objects.
void import_transactions(Import& import, std::vector<CallEvent> events, CallLists& calls);

namespace mpi {
void mark_ranks(Import& import);
/// Fills in the trace's traffic and, if asked, its list of messages.
void import_messages(Import& import, bool lists_messages);
void import_calls(Import& import, CallLists& calls);
/// Last, since it renumbers the locations.
void select_ranks(Import& import);
}  // namespace mpi

/// Puts one location's calls in order, resolves nested ones, and gives each fold a place in the time left free.
std::vector<trace::Call> lay_out(std::vector<trace::Call> calls, const trace::Location& location);

}  // namespace culprit::formats
