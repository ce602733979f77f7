// Samples, each with what it shows: work, spinning, or a call that was too cheap to time.

#include <set>

#include "base/text.hpp"
#include "formats/recording/import.hpp"
#include "symbols/purpose.hpp"

namespace culprit::formats {
namespace {

enum class InOpenMp : std::uint8_t { no, scheduling, timed };

/// Whether a sample is in the OpenMP library, and if so whether in a call whose time is known already.
InOpenMp place_in_openmp(const trace::Code& code, trace::StackId stack) {
  const auto purpose = [&](trace::StackId at) {
    return symbols::purpose_of(code.function(code.function_of(at)).module);
  };
  while (stack && purpose(stack) == symbols::Purpose::runtime) stack = code.caller(stack);
  const bool is_wrapper =
      stack && purpose(stack) == symbols::Purpose::ours && starts_with_any(code.name_of(stack), {"GOMP_", "omp_"});
  if (!stack || (purpose(stack) != symbols::Purpose::openmp && !is_wrapper) ||
      code.name_of(stack) == "__kmp_invoke_microtask")
    return InOpenMp::no;
  const trace::StackId site = code.user_caller(stack);
  if (!site) return InOpenMp::timed;
  while (code.caller(stack) != site) stack = code.caller(stack);
  return contains_any(code.name_of(stack), {"parallel", "fork", "barrier", "loop_end", "sections_end", "taskwait",
                                            "taskgroup", "taskloop", "critical", "_lock", "ordered_start",
                                            "__kmpc_ordered", "reduce", "copy", "doacross_wait", "atomic_"})
             ? InOpenMp::timed
             : InOpenMp::scheduling;
}

}  // namespace

bool is_synchronising(const trace::Code& code, trace::StackId stack) {
  for (trace::StackId at = stack; at && code.function(code.function_of(at)).is_runtime; at = code.caller(at)) {
    if (contains_any(code.function(code.function_of(at)).name,
                     {"pthread_mutex_", "pthread_cond_", "pthread_rwlock_", "pthread_spin_", "sem_post", "sem_wait",
                      "mtx_", "cnd_", "std::barrier", "std::latch", "_semaphore", "__atomic_wait", "__atomic_notify",
                      "lock_contended"})) {
      return true;
    }
  }
  return false;
}

void import_samples(Import& import) {
  // The first sight of a spinning thread's state looks like work, so each place is judged by most of its samples.
  std::vector<std::int64_t> spin_lead(import.stacks.size());
  for (const wire::SampleRow& row : import.rows.samples) {
    if (row.stack >= spin_lead.size()) continue;
    if (row.kind == wire::SampleKind::spinning) spin_lead[row.stack] += 2;
    if (row.kind == wire::SampleKind::running) spin_lead[row.stack] -= 1;
  }
  std::set<std::uint32_t> using_openmp;
  for (const wire::CallRow& row : import.rows.calls) {
    if (wire::is_openmp(row.op)) using_openmp.insert(row.process);
  }
  std::unordered_map<std::uint32_t, std::pair<trace::SampleKind, InOpenMp>> kinds;
  for (const wire::SampleRow& row : import.rows.samples) {
    const trace::LocationId location = import.threads.find(row.thread, row.time_ns);
    if (!location || !import.clock.keeps(row.time_ns)) continue;
    const trace::StackId stack = import.stack(row.stack);
    const auto [entry, is_new] = kinds.try_emplace(row.stack, trace::SampleKind::work, InOpenMp::no);
    if (is_new) {
      if (stack && spin_lead[row.stack] > 0) entry->second.first = trace::SampleKind::spin;
      if (is_synchronising(import.trace.code, stack)) entry->second.first = trace::SampleKind::synchronising;
      entry->second.second = place_in_openmp(import.trace.code, stack);
    }
    auto [kind, in_openmp] = entry->second;
    if (in_openmp != InOpenMp::no && using_openmp.contains(row.process)) {
      if (in_openmp == InOpenMp::timed) continue;
      kind = trace::SampleKind::synchronising;
    } else if (row.kind == wire::SampleKind::in_call) {
      continue;
    }
    import.trace.timelines[location].samples.push_back(
        {import.clock(row.time_ns), row.weight, stack,
         row.kind == wire::SampleKind::faults ? trace::SampleKind::faults : kind});
  }
  for (trace::Timeline& timeline : import.trace.timelines)
    std::ranges::stable_sort(timeline.samples, {}, &trace::Sample::time);
}

}  // namespace culprit::formats
