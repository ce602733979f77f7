#pragma once

// The runtime's state for one thread. It is not in thread-local storage, which would come out of a small stack.

#include <array>
#include <atomic>
#include <cstdint>

#include "runtime/openmp/state.hpp"
#include "runtime/transactions/state.hpp"
#include "wire/arena.hpp"

namespace culprit::runtime {

/// The rate budget of the sites that hash to it, as a debt that time pays off.
struct Budget {
  std::int64_t debt_until_ns;
  std::uint32_t skips;  ///< Calls that may still take the fast path before the budget is looked at again.
  bool folding;
  bool was_contended;
};

struct Fold {
  wire::CallRecord sums;
  std::uint64_t target;  ///< The address, the descriptor, or for a channel what its calls have in common.
};

/// A lock whose release must be seen, since its taking was recorded or is being timed.
struct Hold {
  std::uint64_t lock;
  Budget* budget;              ///< Of the site that took it.
  std::int64_t timed_from_ns;  ///< 0 if its taking was recorded.
};

/// Tells the time from the processor's counter, between readings of the real clock.
struct QuickClock {
  std::uint64_t read_at;
  std::uint64_t valid_for;
  std::uint64_t scale;  ///< Nanoseconds for 2^32 ticks.
  std::int64_t read_ns;
  std::int64_t latest_ns;
};

/// A call path that is recognised again by the words of its stack that may be return addresses.
struct KnownPath {
  std::uint64_t caller;
  std::uint64_t stack;
  std::uint64_t sum;
  std::uint32_t key;
  std::uint32_t last_whole_key;  ///< With managed frames, if there were any.
  std::uint8_t count;
  std::array<std::uint8_t, 11> words;
};

/// The run of failed MPI tests and probes that the thread is in.
struct Polls {
  wire::MessageRecord run;
  std::uint32_t untimed;  ///< Since the last one that was timed.
  std::uint32_t stride;
};

/// The MPI calls in the thread's chunk that can be repeated.
struct Repeatable {
  std::array<std::uint64_t, wire::message_slots / 64> is_filled;
  std::int64_t begin_ns;  ///< Of the last one.
  std::int64_t end_ns;
  std::array<wire::MessageShape, wire::message_slots> shapes;
};

/// One site's MPI calls since the last window.
struct MessageSum {
  std::uint32_t stack_key;  ///< 0 if the entry is free.
  std::uint16_t function;
  std::uint32_t count;
  std::uint32_t sends;
  std::int64_t inside_ns;
};

/// The time between two windows, as wire::Cadence has it, in which the thread only sums its MPI calls.
struct Rest {
  std::int64_t from_ns;
  std::int64_t until_ns;
  std::uint32_t calls_owed;  ///< Still to be recorded singly.
  std::uint32_t sites;       ///< Entries of `sums` in use.
  /// While calls follow one another rapidly, only some are timed. These say how many more may pass, and what has
  /// passed.
  std::uint32_t skips, untimed, untimed_sends;
  std::int64_t timed_ns;       ///< When the last timed call ended,
  std::int64_t heartbeat_ns;   ///< and the launcher's heartbeat then.
  std::int64_t wary_until_ns;  ///< All are timed until then, after a long call or a long pause.
  MessageSum* last;            ///< Null unless the last call was summed.
  std::array<MessageSum, 32> sums;
};

/// The stack that was last copied for a caller at one depth.
struct SiteStack {
  std::uint32_t site;
  std::uint32_t key;
};

/// Progress marks of one name that are not yet recorded.
struct Progress {
  std::uint64_t hash;
  std::int64_t recorded_ns;
  std::uint32_t count;
  std::array<char, 64> name;
};

/// Tells whether the thread has time in the kernel that no wrapped call and no page fault explains.
struct KernelWatch {
  std::int64_t from_ns;
  std::int64_t system_ns;  ///< Its totals then.
  std::int64_t faults;
  std::int64_t in_calls_ns;  ///< Since then.
};

/// The last stack with managed frames of one native caller.
struct ManagedSite {
  std::uint32_t site;
  std::uint32_t key;
  std::int64_t debt_until_ns;
};

/// For the frames of a language's own runtime.
struct Managed {
  std::array<ManagedSite, 64> sites;
  std::array<std::uint32_t, 128> defined;
  void* environment;  ///< The JVM's, while it is a Java thread.
};

struct AllocationSite {
  std::uint16_t tag, seen, skips;
};

struct Thread {
  std::uint32_t id;  ///< 0 if unused.
  bool busy;         ///< In our own bookkeeping, so a signal handler's calls must pass through.
  bool is_left_out;  ///< The plan traces only another thread.
  std::uint8_t hold_count;
  std::uint8_t fold_count;
  std::uint8_t exit_rounds;
  std::uint32_t muted;  ///< Families whose calls now come from inside an MPI or OpenMP library, and pass through.

  wire::Chunk* chunk;
  std::uint32_t used_bytes;
  std::uint32_t unwatched_releases;
  std::uint32_t counted_releases;  ///< Since the last timed hold, which stands for all the others.
  std::uint64_t stack_low;
  std::uint64_t stack_high;
  std::int64_t started_ns;
  std::int64_t usage_read_ns;
  std::int64_t folds_due_ns;
  std::int64_t debt_until_ns;  ///< Over all sites.

  std::array<Hold, 8> holds;
  std::array<Budget, 64> budgets;
  std::array<Fold, 24> folds;
  std::array<std::array<std::uint32_t, 2>, 128> stacks_defined;  ///< Keys, in sets of two.
  std::array<std::uint32_t, 8> stacks_in_chunk;

  std::int64_t stack_debt_until_ns;
  std::array<KnownPath, 64> paths;
  std::array<SiteStack, 128> site_stacks;

  QuickClock clock;
  Polls polls;
  Rest rest;
  Repeatable repeatable;
  KernelWatch kernel;
  Managed managed;
  std::array<Progress, 4> progress;
  openmp::State openmp;
  transactions::State transactions;

  std::uint32_t unwatched_allocations;
  std::int64_t allocation_debt_ns;
  std::array<AllocationSite, 256> allocation_sites;

  // Filled in by the creating thread.
  void* (*routine)(void*);
  void* argument;
  std::uint64_t ticket;
  std::uint64_t stack_bytes;
  std::uint32_t creator;

  std::int64_t faults_sampled;
  int timer;
  bool has_timer;
  bool is_scout;  ///< Its timer does not sample yet.
  bool has_ticked_in_fault;
  void* signal_stack;
};

extern constinit thread_local Thread* this_thread;

/// Marks the thread as busy for a scope.
class Bookkeeping {
 public:
  explicit Bookkeeping(Thread& thread) : thread_(thread) { set(true); }
  ~Bookkeeping() { set(false); }
  Bookkeeping(const Bookkeeping&) = delete;
  Bookkeeping& operator=(const Bookkeeping&) = delete;

 private:
  void set(bool busy) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    thread_.busy = busy;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  Thread& thread_;
};

void prepare_threads();

/// A cleared state for a thread to come, or null if there are too many.
Thread* take_slot();
void leave_slot(Thread& thread);

/// Makes `thread` the calling thread's state, and records its start.
void start_thread(Thread& thread);

/// Gives a state to a thread that no wrapper saw start: the first of a process, or one that libc made for itself.
Thread* adopt_thread();

void record_end(Thread& thread, wire::Life event);

/// The calling thread's CPU time, faults and context switches so far. Costs two system calls.
wire::UsageRecord read_usage();
void record_usage(Thread& thread);

}  // namespace culprit::runtime
