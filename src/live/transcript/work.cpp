#include <sys/syscall.h>

#include "base/statistics.hpp"
#include "live/transcript/writer.hpp"

namespace culprit::live {
namespace {

/// A thread with this many tenths of the CPU time that we expected has lost the rest only to our looking.
constexpr Ns least_cpu_tenths = 7;
/// The scheduler's count misses a thread's time before the first look and after the last, which is much of a shorter
/// one.
constexpr Ns shortest_counted_time = 50 * millisecond;
/// Perf events sample at least this much of the CPU time of a thread that stays out of the kernel.
constexpr double least_sampled_share = 0.75;

}  // namespace

wire::Op Transcript::Writer::op_for_io(long call) {
  if (call == SYS_read || call == SYS_readv || call == SYS_pread64 || call == SYS_recvfrom || call == SYS_recvmsg)
    return Op::read;
  return call == SYS_write || call == SYS_writev || call == SYS_pwrite64 || call == SYS_sendto || call == SYS_sendmsg
             ? Op::write
             : Op::other_io;
}

bool Transcript::Writer::is_much_in_kernel(const Thread& thread) const {
  return all_.sampler_.has_perf() && ratio(thread.sampled, thread.cpu) < least_sampled_share;
}

void Transcript::Writer::add_faults(const Look& look, Thread& thread, pid_t id) {
  for (const wire::SampleRow& row : look.samples) {
    if (row.thread != as_id(id) || row.kind != wire::SampleKind::faults) continue;
    thread.usage.faults += row.weight;
    rows_.samples.push_back(row);
  }
  if (thread.usage.faults > 0 || is_much_in_kernel(thread))
    thread.usage.system_ns = portion(thread.usage.cpu_ns, std::max<Ns>(thread.cpu - thread.sampled, 0), thread.cpu);
}

void Transcript::Writer::add_work(const Look& look, const std::map<pid_t, std::uint32_t>& shown) {
  for (const Entry& entry : look.entries) {
    Thread& thread = threads_[entry.thread];
    const auto [from, to, free] = free_time(entry.thread, look);
    const Ns end = std::min(to - step, cut_short_[entry.thread] > look.from ? cut_short_[entry.thread] : to);
    if (!thread.wait && entry.activity == Activity::io && end > from + step)
      add_call(entry, op_for_io(entry.call), from + step, end, entry.object);
    // A little less than expected is only our own looking.
    const bool is_exact =
        is_timed(entry, look) || (entry.activity == Activity::running && !timed_[entry.thread].empty());
    const Ns own = is_exact           ? portion(share_of(look), free, look.to - look.from)
                   : entry.is_blocked ? 0
                                      : share_of(look);
    const bool had_rivals =
        thread.expected > shortest_counted_time && thread.cpu * 10 < thread.expected * least_cpu_tenths;
    const Ns cpu = had_rivals ? portion(own, thread.cpu, thread.expected) : own;
    thread.usage.time_ns = look.to;
    thread.usage.cpu_ns += cpu;
    add_faults(look, thread, entry.thread);
    thread.usage.blocks += entry.is_blocked ? 1 : 0;
    thread.usage.preemptions += !entry.is_blocked && cpu < look.to - look.from ? 1 : 0;
    if (!entry.is_parked || thread.last == look.to) rows_.usages.push_back(thread.usage);
    const std::uint32_t stack = shown.contains(entry.thread) ? shown.at(entry.thread) : entry.stack;
    // A thread that is in the kernel shows the user code that it ran last, so then only true samples will do.
    const bool takes_samples = is_exact || (is_much_in_kernel(thread) && !spins(entry));
    if (takes_samples && !shown.contains(entry.thread) && all_.sampler_.has_perf()) {
      std::ranges::copy_if(look.samples, std::back_inserter(rows_.samples), [&](const wire::SampleRow& row) {
        return row.thread == as_id(entry.thread) &&
               (row.kind == wire::SampleKind::running || row.kind == wire::SampleKind::in_kernel);
      });
    } else if ((entry.activity == Activity::running || spins(entry)) && stack != 0)
      rows_.samples.push_back({(look.from + look.to) / 2, as_id(entry.process), as_id(entry.thread),
                               spins(entry) ? wire::SampleKind::spinning : wire::SampleKind::running, stack, cpu});
  }
}

}  // namespace culprit::live
