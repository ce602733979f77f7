#include "record/lookout.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "record/clocks.hpp"
#include "record/machine.hpp"
#include "record/proc.hpp"

namespace culprit::record {
namespace {

constexpr std::size_t glances_per_tick = 8;
constexpr std::size_t most_watched = 64;
constexpr std::size_t stack_bytes = 8192;
constexpr Ns shortest_interval = millisecond;
/// What waking the launcher costs, beside the looks.
constexpr Ns waking_price = 15 * microsecond;
/// A thread that stays blocked is looked at this many times in the time for which it has been so.
constexpr Ns looks_per_standstill = 16;
/// A thread that has not been seen blocked in this many looks is let go.
constexpr Ns most_fruitless_looks = 100;
/// Looking takes a core from a thread that blocks more often than this, and so changes what is seen. Then only the
/// place comes from the looks, and the time from the scheduler.
constexpr double most_blocks_per_s = 2500;
constexpr Ns interval_at_rapid = 8 * millisecond;
constexpr double rate_memory = 0.25;

/// In these the thread makes or replaces a process, which the recording shows in another way.
bool is_about_lives(long call) {
  return call == SYS_vfork || call == SYS_clone || call == SYS_clone3 || call == SYS_execve || call == SYS_exit ||
         call == SYS_exit_group;
}

/// MPI and OpenMP mute the wrappers, and their own calls are timed as a whole.
bool is_in_timed_call(const wire::SampleRow& sample, const std::vector<StackTable::Frame>& frames) {
  const auto outer = std::ranges::find_if(frames, [](const StackTable::Frame& frame) {
    return frame.module == nullptr || frame.module->purpose == symbols::Purpose::program ||
           frame.module->purpose == symbols::Purpose::openmp;
  });
  return sample.kind == wire::SampleKind::in_call ||
         (outer != frames.end() && outer->module != nullptr && outer->module->purpose == symbols::Purpose::openmp);
}

/// The kernel does not say which address faulted, so this is the largest mapping of a file that has no code.
std::string likeliest_mapped_file(pid_t thread) {
  std::map<std::string, std::int64_t> sizes;
  std::set<std::string> programs;
  for (const Area& area : areas_of(thread)) {
    if (area.is_code) programs.insert(area.path);
    if (area.inode != 0 && !area.path.ends_with(" (deleted)") && base_name(area.path) != wire::arena_file)
      sizes[area.path] += static_cast<std::int64_t>(area.end - area.begin);
  }
  std::erase_if(sizes, [&](const auto& one) { return programs.contains(one.first); });
  return heaviest(sizes);
}

}  // namespace

void Lookout::follow() {
  using enum wire::Life;
  const std::vector<wire::LifeRow>& lives = sealer_.rows().lives;
  for (const wire::LifeRow& life : lives) {
    if (life.event == thread_start) processes_.insert(life.process);
    if (life.event == stood_down || life.event == process_end) processes_.erase(life.process);
  }
  for (const wire::LifeRow& life : lives) {
    if ((life.event == thread_start || life.event == seen) && processes_.contains(life.process))
      followed_.try_emplace(life.thread, life.process);
  }
  for (const wire::LifeRow& life : lives) {
    if (life.event == thread_end || life.event == gone || life.event == helper) followed_.erase(life.thread);
  }
}

bool Lookout::has_read_from_disk(std::uint32_t thread) {
  // The count of major faults is the tenth field after the thread's name.
  constexpr std::size_t field = 10;
  Followed& followed = followed_.at(thread);
  const std::string text = read_file(fmt::format("/proc/{}/task/{}/stat", followed.process, thread)).value_or("");
  const std::vector<std::string_view> fields = split(std::string_view(text).substr(text.rfind(')') + 1), ' ');
  const long faults = fields.size() > field ? std::strtol(std::string(fields[field]).c_str(), nullptr, 10) : 0;
  return std::exchange(followed.major_faults, faults) < faults;
}

std::uint64_t Lookout::add_file(wire::ObjectRow row) {
  const std::uint64_t object = row.path.empty() ? 0 : row.object;
  if (object != 0 && files_.insert(object).second) sealer_.rows().objects.push_back(std::move(row));
  return object;
}

std::uint64_t Lookout::object_of(std::uint32_t thread, const Place& place) {
  const std::uint32_t process = followed_.at(thread).process;
  const Ns now = monotonic_now();
  if (place.call.number == SYS_futex) return sealer_.object_at(process, place.call.arguments[0], now);
  if (place.call.takes_descriptor()) return add_file(file_at(static_cast<pid_t>(thread), place.call.arguments[0]));
  if (place.blocking != wire::Blocking::mapped_file) return 0;
  auto& [looked_up, file] = mapped_files_[process];
  if (now - looked_up > second)
    std::tie(looked_up, file) = std::pair(now, add_file(file_named(likeliest_mapped_file(static_cast<pid_t>(thread)))));
  return file;
}

std::optional<Lookout::Place> Lookout::find_place(std::uint32_t thread, const ThreadFiles& files,
                                                  const Watched* known) {
  Followed& followed = followed_.at(thread);
  const std::optional<BlockedCall> call = files.call();
  if (!call || is_about_lives(call->number)) return std::nullopt;
  const bool is_wrapped = followed.wrapped == std::pair(call->stack, call->address);
  followed.unwrapped_lead += is_wrapped ? -1 : 1;
  if (is_wrapped) return std::nullopt;
  const bool is_same = known != nullptr && known->place && known->place->call == *call;
  if (is_same && known->still_since != 0) return known->place;
  Place place{*call, call->blocking()};
  // A thread that has been stopped, or that waits for the lock on its address space, looks the same.
  if (place.blocking == wire::Blocking::mapped_file && !has_read_from_disk(thread)) return std::nullopt;

  std::array<std::byte, stack_bytes> bytes;
  const iovec to{bytes.data(), bytes.size()};
  const iovec from{reinterpret_cast<void*>(call->stack), bytes.size()};  // NOLINT(performance-no-int-to-ptr)
  const ssize_t count = process_vm_readv(static_cast<pid_t>(thread), &to, 1, &from, 1, 0);
  // The copy is worthless if the thread has moved on meanwhile.
  if (count <= 0 || files.call() != call) return is_same ? known->place : std::nullopt;
  symbols::Snapshot snapshot{{}, call->stack, std::span(bytes).first(count)};
  snapshot.registers[wire::stack_pointer] = call->stack;
  snapshot.registers[wire::program_counter] = call->address;
  snapshot.registers[wire::frame_pointer] = unknown_frame_pointer;
  wire::SampleRow sample{monotonic_now(), followed.process, thread};
  sealer_.stacks().describe(sample, snapshot);
  if (is_in_timed_call(sample, sealer_.stacks().frames())) {
    followed.wrapped = {call->stack, call->address};
    followed.unwrapped_lead -= 2;
    return std::nullopt;
  }
  place.stack = sample.stack;
  place.object = object_of(thread, place);
  // A thread that reads a terminal or an event waits for the world outside.
  if (call->takes_descriptor() && call->number == SYS_read &&
      file_at(static_cast<pid_t>(thread), call->arguments[0]).kind >= wire::ObjectKind::terminal)
    place.blocking = wire::Blocking::idle;
  return place;
}

bool Lookout::glance_at(std::uint32_t thread, Followed& followed, Ns now) {
  ThreadFiles files(static_cast<pid_t>(followed.process), static_cast<pid_t>(thread));
  const std::optional<SchedulerTimes> times = files.times();
  if (!times) return false;
  const Reading before = std::exchange(followed.last, {now, *times});
  const double blocks_per_s =
      before.time == 0 ? 0 : ratio((times->runs - before.times.runs) * second, now - before.time);
  const bool is_rapid = blocks_per_s > most_blocks_per_s;
  if (!is_rapid) followed.still_calm = followed.last;
  const std::optional<Place> place = find_place(thread, files, nullptr);
  // A brief block is hard to catch, so that takes many looks. The first row then stands for the time before them too.
  const bool is_hunted = is_rapid && followed.unwrapped_lead >= 0 && followed.hunts_left-- > 0;
  if (!place && !is_hunted) return true;
  const Reading& from = followed.still_calm;
  watched_.emplace(thread,
                   Watched{std::move(files), place, from.times, from.time, now, 0, is_rapid ? blocks_per_s : 0});
  due_ = std::min(due_, now + interval_);
  return true;
}

void Lookout::search(Ns now, bool glances) {
  follow();
  if (!glances) return;
  for (std::size_t left = std::min(glances_per_tick, followed_.size()); left > 0 && !followed_.empty(); --left) {
    auto next = followed_.upper_bound(last_glanced_);
    if (next == followed_.end()) next = followed_.begin();
    const std::uint32_t thread = last_glanced_ = next->first;
    if (watched_.contains(thread) || watched_.size() >= most_watched) continue;
    if (!glance_at(thread, next->second, now)) followed_.erase(next);
  }
}

Ns Lookout::Watched::due() const {
  if (place && blocks_per_s > most_blocks_per_s) return looked + interval_at_rapid;
  return looked + (still_since != 0 ? (looked - still_since) / looks_per_standstill : 0);
}

bool Lookout::look_at(std::uint32_t thread, Watched& watched) {
  const Ns now = monotonic_now();
  if (now < watched.due()) return true;
  const std::optional<SchedulerTimes> times = watched.files.times();
  if (!times || !followed_.contains(thread)) return false;
  const long runs = times->runs - watched.times.runs;
  if (runs > 0) watched.still_since = 0;
  Followed& followed = followed_.at(thread);
  const std::optional<Place> place = find_place(thread, watched.files, &watched);
  if (place) std::tie(watched.place, watched.seen_blocked) = std::tie(place, now);
  const bool is_fruitless = now - watched.seen_blocked >= most_fruitless_looks * interval_;
  if (!watched.place) return !is_fruitless && followed.unwrapped_lead >= 0;
  followed.last = followed.still_calm = {now, *times};
  const SchedulerTimes before = std::exchange(watched.times, *times);
  const Ns since = now - std::exchange(watched.looked, now);
  watched.blocks_per_s += (ratio(runs * second, since) - watched.blocks_per_s) * rate_memory;
  if (!place || watched.still_since == 0) watched.still_since = place ? now : 0;
  const bool is_rapid = watched.blocks_per_s > most_blocks_per_s && runs > 0;
  if (place || is_rapid) {
    const Ns blocked = std::clamp<Ns>(since - (times->cpu - before.cpu) - (times->delay - before.delay), -since, since);
    sealer_.rows().sightings.push_back({now, followed.process, thread, watched.place->blocking, watched.place->stack,
                                        watched.place->object, since, static_cast<std::uint32_t>(is_rapid ? runs : 0),
                                        is_rapid ? blocked : 0});
  }
  return !is_fruitless || (is_rapid && followed.unwrapped_lead > 0);
}

void Lookout::watch() {
  const Ns cpu_before = read_clock(CLOCK_THREAD_CPUTIME_ID);
  Ns due = std::numeric_limits<Ns>::max();
  for (auto entry = watched_.begin(); entry != watched_.end();) {
    Watched& watched = entry->second;
    if (!look_at(entry->first, watched)) {
      entry = watched_.erase(entry);
      continue;
    }
    due = std::min(due, watched.due());
    ++entry;
  }
  const Ns affordable = scaled(read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_before + waking_price, 1 / budget_);
  // One dear look, such as the first at a library, must not blind it for long.
  interval_ += scaled(std::clamp(affordable, shortest_interval, 4 * interval_) - interval_, rate_memory);
  // Uneven intervals keep step with no rhythm of the program's.
  dice_ = dice_ * 1664525 + 1013904223;
  due_ = std::max(due, monotonic_now() + interval_ * 3 / 4 + portion(interval_ / 2, dice_ >> 24U, 256));
}

}  // namespace culprit::record
