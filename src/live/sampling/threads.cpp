#include "live/sampling/threads.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cinttypes>

#include "base/text.hpp"
#include "formats/recording/languages/languages.hpp"
#include "live/probes/body.hpp"

namespace culprit::live {
namespace {

constexpr Ns parked_after = 2 * second;
constexpr double least_load = 0.02;
constexpr Ns listing_interval = 10 * millisecond;
constexpr std::size_t most_names = 4096;
/// Samples may run ahead of the CPU time by this many, so that an old surplus hides no later gap.
constexpr Ns most_samples_ahead = 4;
/// And behind by this many, so that an old gap does not count for long.
constexpr Ns most_samples_behind = 16;
/// A running thread that lacks this many samples is in the kernel, and no mere jitter.
constexpr Ns least_missing_samples = 3;
/// A wait that was seen longer ago than this no longer explains such time.
constexpr Ns longest_wait_memory = second;
/// Threads are seldom renamed, and reading a name costs a file.
constexpr int runs_per_name_reading = 64;
/// A young thread is parked once it has not run for half its life and this, which is more than a time slice.
constexpr Ns least_parked_time = 50 * millisecond;
/// After a stop, a parked thread is back in its wait within this time, and has no more load than this from it.
constexpr Ns longest_settling = 100 * millisecond;
constexpr double most_settling_load = 0.001;

bool is_among(long call, std::initializer_list<long> calls) { return std::ranges::count(calls, call) > 0; }

bool is_in_mpi(const Route& route) { return route.calls(symbols::Role::passes_messages); }

Activity activity_of(const record::BlockedCall& call) {
  if (is_among(call.number, {SYS_wait4, SYS_waitid})) return Activity::join;
  if (is_among(call.number, {SYS_semop, SYS_semtimedop, SYS_msgrcv, SYS_msgsnd, SYS_mq_timedreceive, SYS_futex_waitv}))
    return Activity::handoff;
  if (call.number == SYS_flock || call.number == SYS_fcntl) return Activity::lock;
  if (call.blocking() == wire::Blocking::sleep) return Activity::sleep;
  return call.blocking() == wire::Blocking::idle ? Activity::idle : Activity::io;
}

}  // namespace

const std::string& Threads::callee_of(const Route& route) {
  const auto [entry, is_new] = callees_.try_emplace(&route);
  if (!is_new || route.site_frame >= route.frames.size()) return entry->second;
  const Route::Frame& frame = route.frames[route.site_frame];
  for (const Loaded& loaded : image_.modules()) {
    if (loaded.module.get() != frame.module) continue;
    const auto callee = image_.function_at(find_callee(process_, loaded.bias + frame.address + 1));
    if (callee) entry->second = callee->symbol;
  }
  return entry->second;
}

/// For a thread that is in a runtime's waiting function, whether it spins or blocks there.
std::optional<Activity> Threads::activity_in(const Route& route) {
  if (is_in_mpi(route)) return Activity::message;
  if (route.is_in_openmp) {
    const std::string& callee = callee_of(route);
    if (symbols::has_role(callee, symbols::Role::openmp_takes_lock) ||
        symbols::has_role(callee, symbols::Role::openmp_ordered))
      return Activity::lock;
    // Handing out iterations is no wait.
    return symbols::has_role(callee, symbols::Role::openmp_schedules) ? Activity::running : Activity::barrier;
  }
  if (route.calls(symbols::Role::spins_for_lock)) return Activity::lock;
  if (route.calls(symbols::Role::spinning_barrier)) return Activity::barrier;
  return std::nullopt;
}

void Threads::judge_running(Sighting& sighting, const Route& route) {
  const bool spins = sighting.sample.kind == wire::SampleKind::spinning;
  sighting.activity = activity_in(route).value_or(spins ? Activity::handoff : Activity::running);
  sighting.makes_task = route.is_in_openmp && symbols::has_role(callee_of(route), symbols::Role::makes_task);
  // The threads of a lock that is held only briefly are mostly on their way into the kernel or out of it.
  const auto lock = route.calls(symbols::Role::mutex) ? locks_.find(route.site_name()) : locks_.end();
  if (lock != locks_.end())
    std::tie(sighting.activity, sighting.object, sighting.object_name) =
        std::tuple(Activity::lock, lock->second, names_[lock->second]);
}

void Threads::list() {
  // The folder has a link for each thread, and two of its own.
  struct stat folder{};
  const bool has_more =
      stat(fmt::format("/proc/{}/task", process_.id()).c_str(), &folder) == 0 && folder.st_nlink > known_.size() + 2;
  if (!has_more && monotonic_now() - listed_ < listing_interval) return;
  listed_ = monotonic_now();
  for (const pid_t thread : threads_of(process_.id())) {
    if (!known_.contains(thread))
      known_.emplace(thread, Known{.files = {process_.id(), thread}, .last = {thread, count_++}});
  }
}

pid_t Threads::holder_of(std::uint64_t mutex) const {
  const pid_t holder = process_.get<pid_t>(mutex + 8);
  return known_.contains(holder) ? holder : 0;
}

void Threads::name_futex(Sighting& sighting, const Route& route, const record::BlockedCall& call) {
  const std::array<std::uint64_t, 6>& arguments = call.arguments;
  const auto expected = static_cast<pid_t>(arguments[2]);
  // glibc waits on a word inside the object.
  std::uint64_t offset = 0;
  if (route.calls(symbols::Role::mutex) || route.calls(symbols::Role::contended_lock) ||
      (call.waits_as_lock() && !route.calls(symbols::Role::futex_barrier))) {
    sighting.activity = Activity::lock;
  } else if (route.calls(symbols::Role::read_write_lock)) {
    std::tie(sighting.activity, offset) = std::pair(Activity::lock, 8 + arguments[0] % 8);
  } else if (route.calls(symbols::Role::barrier_wait)) {
    std::tie(sighting.activity, offset) = std::pair(Activity::barrier, 4);
  } else if ((arguments[1] & FUTEX_PRIVATE_FLAG) == 0 && known_.contains(expected)) {
    std::tie(sighting.activity, sighting.awaited) = std::pair(Activity::join, expected);
    return;
  } else {
    sighting.activity = Activity::handoff;
    if (route.calls(symbols::Role::condition)) offset = 40 + arguments[0] % 8;
  }
  sighting.object = arguments[0] - offset;
  if (names_.size() > most_names) names_.clear();
  std::string& name = names_[sighting.object];
  if (name.empty()) name = image_.name_data(sighting.object);
  sighting.object_name = name;
  if (formats::languages::is_interpreter_lock(name)) sighting.activity = Activity::lock;
}

void Threads::read_call(Known& known, Sampler& sampler) {
  Sighting& sighting = known.last;
  sighting = {sighting.thread, sighting.number, std::move(sighting.name)};
  std::optional<record::BlockedCall> call = known.files.call();
  if (!call) {
    const wire::SampleRow* latest = sampler.latest(sighting.thread);
    if (latest != nullptr) sighting.sample = *latest;
    if (!sampler.has_perf())
      sighting.sample = sampler.peek(process_, sighting.thread, [] { return true; }).value_or(sighting.sample);
    sighting.sample.stack = python_.add_to(sighting.sample.stack, sighting.thread, sampler);
    return judge_running(sighting, sampler.route(sighting.sample.stack));
  }
  sighting.is_blocked = true;
  sighting.sample = sampler.sample(process_, sighting.thread, call->stack, call->address);
  sighting.sample.stack = python_.add_to(sighting.sample.stack, sighting.thread, sampler);
  const Route& route = sampler.route(sighting.sample.stack);
  const bool has_no_deadline = call->number == SYS_futex && call->arguments[3] == 0;
  if (call->number == SYS_restart_syscall)
    call->number = route.calls(symbols::Role::sleeps)  ? SYS_nanosleep
                   : route.calls(symbols::Role::polls) ? SYS_poll
                                                       : SYS_futex;
  sighting.call = call->number;
  sighting.arguments = call->arguments;
  sighting.activity = activity_of(*call);
  if (call->number == SYS_futex) name_futex(sighting, route, *call);
  if (has_no_deadline)
    sighting.needs_a_thread = (call->arguments[1] & FUTEX_PRIVATE_FLAG) != 0 || sighting.activity == Activity::join;
  if (sighting.activity == Activity::lock && sighting.object != 0) locks_[route.site_name()] = sighting.object;
  if (call->takes_descriptor()) {
    const wire::ObjectRow file = record::file_at(sighting.thread, call->arguments[0]);
    std::tie(sighting.object, sighting.object_name) = std::tie(file.object, file.path);
  }
  sighting.activity = activity_in(route).value_or(sighting.activity);
}

/// Samples are of user code only. A thread that fights over a lock is mostly in the kernel, as is a rank that copies
/// from another.
void Threads::account_for_kernel(Known& known, Sighting& sighting, Sampler& sampler) {
  const wire::SampleRow* latest = sampler.latest(sighting.thread);
  if (latest == nullptr) return;
  known.unsampled = std::clamp(known.unsampled + sighting.cpu - sampler.take_weight(sighting.thread),
                               -most_samples_ahead * latest->weight, most_samples_behind * latest->weight);
  if (sighting.is_blocked) known.in_wait = Sighting();
  if ((sighting.is_blocked && sighting.activity == Activity::lock) || sighting.activity == Activity::message)
    known.in_wait = sighting;
  if (sighting.activity != Activity::running || known.unsampled < least_missing_samples * latest->weight ||
      monotonic_now() - known.in_wait.sample.time_ns > longest_wait_memory)
    return;
  known.unsampled -= sighting.cpu;
  std::tie(sighting.activity, sighting.sample, sighting.object, sighting.object_name) =
      std::tie(known.in_wait.activity, known.in_wait.sample, known.in_wait.object, known.in_wait.object_name);
}

std::vector<Sighting> Threads::look(Sampler& sampler) {
  list();
  const Ns now = monotonic_now();
  std::vector<Sighting> all;
  for (auto entry = known_.begin(); entry != known_.end();) {
    Known& known = entry->second;
    const std::optional<record::SchedulerTimes> times = known.files.times();
    if (!times) {
      entry = known_.erase(entry);
      continue;
    }
    const Ns cpu = times->cpu;
    const long runs = times->runs;
    const bool is_first = known.runs < 0;
    const bool has_run = runs != known.runs || cpu != known.cpu;
    // A thread that was woken, and has yet to get a core, still counts as waiting.
    if (has_run || !known.last.is_blocked) read_call(known, sampler);
    const bool was_only_stopped = now - process_.last_stop() < longest_settling && known.load < most_settling_load;
    if (((has_run && !is_first) || !known.last.is_blocked) && !was_only_stopped) known.ran = now;
    if (is_first || (has_run && runs % runs_per_name_reading == 0)) known.last.name = status_of(entry->first, "Name");
    Sighting& sighting = all.emplace_back(known.last);
    if (!is_first) std::tie(sighting.cpu, sighting.runs) = std::pair(cpu - known.cpu, runs - known.runs);
    // A thread that keeps blocking can be sampled twice in one state, and is not spinning.
    if (!sighting.is_blocked && sighting.activity == Activity::handoff && sighting.runs > 0)
      sighting.activity = Activity::running;
    account_for_kernel(known, sighting, sampler);
    std::tie(known.cpu, known.runs) = std::pair(cpu, runs);
    if (sighting.activity == Activity::lock && sighting.object != 0 && sighting.object < wire::global_object)
      sighting.awaited = holder_of(sighting.object);
    const bool may_park = sighting.activity == Activity::handoff || sighting.activity == Activity::sleep ||
                          sighting.activity == Activity::idle || sighting.activity == Activity::io;
    known.load += (ratio(sighting.cpu, now - looked_) - known.load) * std::min(ratio(now - looked_, second), 1.0);
    const bool only_listens = sighting.activity == Activity::idle && known.load < least_load;
    sighting.is_parked =
        sighting.activity == Activity::join || only_listens ||
        (may_park && now - known.ran > std::min(parked_after, (now - known.first_seen) / 2 + least_parked_time));
    ++entry;
  }
  looked_ = now;
  // Where nothing works, the waits are all there is to tell.
  if (std::ranges::all_of(all, &Sighting::is_parked)) {
    for (Sighting& sighting : all) sighting.is_parked = sighting.activity == Activity::join;
  }
  return all;
}

}  // namespace culprit::live
