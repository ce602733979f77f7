// Samples, each with what it shows: work, spinning, or a call that was too cheap to time.

#include <set>

#include "base/sort.hpp"
#include "formats/recording/import.hpp"
#include "formats/recording/languages/languages.hpp"
#include "symbols/known.hpp"
#include "symbols/purpose.hpp"

namespace culprit::formats {
namespace {

/// The first sight of a spinning thread's state looks like work. So a place is a spin wait if its samples that show
/// one, each counted this many times, outweigh the others.
constexpr std::int64_t spin_sample_weight = 2;

enum class InOpenMp : std::uint8_t { no, scheduling, taking, timed };

/// Whether a sample is in the OpenMP library, and if so whether in a call whose time is known already.
InOpenMp place_in_openmp(const trace::Code& code, trace::StackId stack) {
  const auto purpose = [&](trace::StackId at) {
    return symbols::purpose_of(code.function(code.function_of(at)).module);
  };
  while (stack && purpose(stack) == symbols::Purpose::runtime) stack = code.caller(stack);
  const bool is_wrapper = stack && purpose(stack) == symbols::Purpose::ours &&
                          symbols::has_role(code.name_of(stack), symbols::Role::openmp_entry);
  if (!stack || (purpose(stack) != symbols::Purpose::openmp && !is_wrapper) ||
      symbols::has_role(code.name_of(stack), symbols::Role::runs_region))
    return InOpenMp::no;
  const trace::StackId site = code.user_caller(stack);
  if (!site) return InOpenMp::timed;
  while (code.caller(stack) != site && !code.function(code.function_of(code.caller(stack))).is_extension)
    stack = code.caller(stack);
  if (symbols::has_role(code.name_of(stack), symbols::Role::openmp_takes_lock)) return InOpenMp::taking;
  return symbols::has_role(code.name_of(stack), symbols::Role::openmp_is_timed) ? InOpenMp::timed
                                                                                : InOpenMp::scheduling;
}

/// Of a section that is entered very often, only the slow takings are timed. Samples show what the others cost.
class Takings {
 public:
  explicit Takings(const Import& import) : threads_(import.trace.locations.size()) {
    for (const wire::CallRow& row : import.rows.calls) {
      if (row.op != wire::Op::section_enter && row.op != wire::Op::section_leave) continue;
      const trace::LocationId location = import.threads.find(row.thread, row.time_ns);
      if (!location || !import.clock.keeps(row.time_ns)) continue;
      const bool is_folded = (row.flags & wire::folded) != 0;
      threads_[location].are_folded |= is_folded;
      threads_[location].timed +=
          import.clock.rescale(row.time_ns, is_folded ? std::min(row.inside_ns, row.duration_ns) : row.duration_ns);
    }
  }

  void add(trace::LocationId location, const trace::Sample& sample) {
    if (threads_[location].are_folded) threads_[location].samples.push_back(sample);
  }

  /// Keeps of each sample the share that no call accounts for.
  void keep_untimed(trace::Trace& trace) const {
    for (const trace::LocationId location : threads_.ids()) {
      const OfThread& thread = threads_[location];
      Ns sampled = 0;
      for (const trace::Sample& sample : thread.samples) sampled += sample.weight;
      if (sampled <= thread.timed) continue;
      for (trace::Sample sample : thread.samples) {
        sample.weight = static_cast<decltype(sample.weight)>(portion(sample.weight, sampled - thread.timed, sampled));
        trace.timelines[location].samples.push_back(sample);
      }
    }
  }

 private:
  struct OfThread {
    bool are_folded = false;
    Ns timed = 0;
    std::vector<trace::Sample> samples;
  };

  Table<trace::LocationId, OfThread> threads_;
};

}  // namespace

bool is_synchronising(const trace::Code& code, trace::StackId stack) {
  // A scheduler also runs tasks, which may be all template code, as a parallel sort's are.
  bool is_in_task = false;
  for (trace::StackId at = stack; at && code.function(code.function_of(at)).is_runtime; at = code.caller(at)) {
    const trace::Function& function = code.function(code.function_of(at));
    is_in_task |= !function.in_library;
    if (symbols::has_role(function.name, symbols::Role::synchronises) ||
        (!is_in_task && symbols::is_scheduler(function.module)))
      return true;
  }
  return false;
}

void import_samples(Import& import) {
  std::vector<std::int64_t> spin_lead(import.stacks.size());
  for (const wire::SampleRow& row : import.rows.samples) {
    if (row.stack >= spin_lead.size()) continue;
    if (row.kind == wire::SampleKind::spinning) spin_lead[row.stack] += spin_sample_weight;
    if (row.kind == wire::SampleKind::running) spin_lead[row.stack] -= 1;
  }
  std::set<std::uint32_t> using_openmp;
  for (const wire::CallRow& row : import.rows.calls) {
    if (wire::is_openmp(row.op)) using_openmp.insert(row.process);
  }
  Takings takings(import);
  double factors = 0;
  double placed = 0;
  std::unordered_map<std::uint32_t, std::pair<trace::SampleKind, InOpenMp>> kinds;
  for (const wire::SampleRow& row : import.rows.samples) {
    const trace::LocationId location = import.threads.find(row.thread, row.time_ns);
    const std::optional<Clock::Place> place = import.clock.place_sample(row.time_ns);
    const bool is_ours = import.is_ours(row.stack);
    if (!location || !place || (is_ours && row.kind == wire::SampleKind::faults)) continue;
    const trace::Location& life = import.trace.locations[location];
    const Ns time = import.clock.has_gaps() ? std::clamp(place->time, life.begin, life.end) : place->time;
    const Ns weight = scaled(row.weight, place->factor);
    factors += place->factor;
    ++placed;
    const trace::StackId stack = import.stack(row.stack);
    const auto [entry, is_new] = kinds.try_emplace(row.stack, trace::SampleKind::work, InOpenMp::no);
    if (is_new) {
      if (stack && spin_lead[row.stack] > 0) entry->second.first = trace::SampleKind::spin;
      if (is_synchronising(import.trace.code, stack)) entry->second.first = trace::SampleKind::synchronising;
      if (is_ours && entry->second.first != trace::SampleKind::synchronising)
        entry->second.first = trace::SampleKind::measuring;
      entry->second.second = place_in_openmp(import.trace.code, stack);
    }
    auto [kind, in_openmp] = entry->second;
    if (in_openmp != InOpenMp::no && using_openmp.contains(row.process)) {
      kind = trace::SampleKind::synchronising;
      if (in_openmp == InOpenMp::taking && row.kind != wire::SampleKind::faults)
        takings.add(location, {time, weight, stack, kind});
      if (in_openmp != InOpenMp::scheduling) continue;
    } else if (row.kind == wire::SampleKind::in_call) {
      continue;
    }
    // Under the timer, a lock's time in the kernel is measured like the rest of it.
    const bool is_timed_sync =
        kind == trace::SampleKind::synchronising && import.manifest.plan.sampler != wire::Sampler::perf;
    if (row.kind == wire::SampleKind::in_kernel && !is_ours && !is_timed_sync && in_openmp == InOpenMp::no)
      kind = trace::SampleKind::kernel;
    import.trace.timelines[location].samples.push_back(
        {time, weight, stack, row.kind == wire::SampleKind::faults ? trace::SampleKind::faults : kind});
  }
  takings.keep_untimed(import.trace);
  for (trace::Host& host : import.trace.hosts) host.prices.samples_paid = placed > 0 ? factors / placed : 1;
  for (trace::Timeline& timeline : import.trace.timelines) sort_by(timeline.samples, &trace::Sample::time);
}

}  // namespace culprit::formats
