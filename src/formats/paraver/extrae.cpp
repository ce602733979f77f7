#include "formats/paraver/extrae.hpp"

#include <fmt/format.h>

namespace culprit::formats::paraver {
namespace {

using events::RegionId;
using events::Role;
using Kind = Note::Kind;

constexpr std::uint64_t first_mpi = 50000001;
constexpr std::uint64_t last_mpi = 50000005;
constexpr std::uint64_t sent_size = 50100001;
constexpr std::uint64_t received_size = 50100002;
constexpr std::uint64_t is_root = 50100003;
constexpr std::uint64_t communicator = 50100004;
constexpr std::uint64_t parallel = 60000001;
constexpr std::uint64_t barrier = 60000005;
constexpr std::uint64_t named_lock = 60000006;
constexpr std::uint64_t unnamed_lock = 60000007;
constexpr std::uint64_t join = 60000016;
constexpr std::uint64_t outlined = 60000018;
constexpr std::uint64_t user_function = 60000019;
constexpr std::uint64_t thread_function = 60000020;
constexpr std::uint64_t task_function = 60000023;
constexpr std::uint64_t lock_address = 60000032;
constexpr std::uint64_t line_of_function = 100;  ///< Added to the function's type.
constexpr std::uint64_t sampled = 30000000;
constexpr std::uint64_t callers = 70000001;
constexpr std::uint64_t line_of_caller = 10000000;
constexpr std::uint64_t most_levels = 100;
/// Lower values of a function say that it is unknown.
constexpr std::uint64_t first_resolved = 3;

}  // namespace

struct Task::Record {
  Glossary& glossary;
  Member& member;
  bool is_master;
  Ns time;
  std::span<const Pair> pairs;

  [[nodiscard]] std::uint64_t value_of(std::uint64_t type) const {
    const auto found = std::ranges::find(pairs, type, &Pair::first);
    return found == pairs.end() ? 0 : found->second;
  }

  [[nodiscard]] RegionId region(Pair pair, std::uint64_t line_type, bool is_counted) const {
    const std::uint64_t line_value = line_type == 0 ? 0 : value_of(line_type);
    const auto [entry, is_new] = glossary.regions.try_emplace({pair.first, pair.second, line_value});
    if (!is_new) return entry->second;
    const bool is_mpi_call = pair.first >= first_mpi && pair.first <= last_mpi;
    std::string name = function_in(glossary.labels.value(pair.first, pair.second));
    if (name.empty()) name = fmt::format("{} {}:{}", is_mpi_call ? "MPI call" : "function", pair.first, pair.second);
    const Role role =
        is_mpi_call ? std::max(events::role_of(name), name.starts_with("MPI_") ? Role::mpi_local : Role::mpi_blocking)
                    : Role::user;
    const auto [file, line] = line_in(glossary.labels.value(line_type, line_value));
    return entry.value() = glossary.catalogue.intern(events::Region{name, role, is_counted, file, line});
  }

  [[nodiscard]] RegionId stand_in(std::uint64_t key, const char* name, Role role) const {
    const auto [entry, is_new] = glossary.regions.try_emplace({0, key, 0});
    if (is_new) entry.value() = glossary.catalogue.intern(events::Region{name, role, false});
    return entry->second;
  }

  /// From the types `first` and up, which go outward.
  [[nodiscard]] events::StackId stack(std::uint64_t first, std::uint64_t line_step, bool is_counted) const {
    std::uint64_t levels = 0;
    while (levels < most_levels && value_of(first + levels) != 0) ++levels;
    events::StackId stack = events::Catalogue::root;
    for (std::uint64_t type = first + levels; type-- > first;) {
      if (value_of(type) >= first_resolved)
        stack = glossary.catalogue.push(stack, region({type, value_of(type)}, type + line_step, is_counted));
    }
    return stack;
  }

  void open(std::uint64_t type, RegionId region) const {
    member.open[type].push_back(region);
    member.notes.push_back({.time = time, .kind = Kind::enter, .region = region});
  }
  void close(std::uint64_t type) const {
    std::vector<RegionId>& regions = member.open[type];
    if (regions.empty()) return;
    member.notes.push_back({.time = time, .kind = Kind::leave, .region = regions.back()});
    regions.pop_back();
  }
};

void Task::add(Glossary& glossary, std::size_t thread, Ns time, std::span<const Pair> pairs) {
  const Record record{glossary, threads_[thread], thread == 0, time, pairs};
  for (const Pair& pair : pairs) {
    switch (pair.first) {
      case named_lock:
      case unnamed_lock: add_lock(record, pair.second); break;
      case barrier:
      case join: add_barrier(record, pair); break;
      case parallel: add_parallel(record, pair.second); break;
      case outlined: add_outlined(record, pair); break;
      case user_function:
      case thread_function:
      case task_function: add_region(record, pair); break;
      case sampled:
        record.member.notes.push_back(
            {.time = time, .kind = Kind::sample, .stack = record.stack(sampled, line_of_function, true)});
        break;
      default:
        if (pair.first >= first_mpi && pair.first <= last_mpi) add_region(record, pair);
    }
  }
  for (const Pair& pair : pairs) {
    if (record.member.call > 0) add_detail(record, pair);
  }
}

void Task::add_region(const Record& record, Pair pair) {
  const bool is_mpi_call = pair.first <= last_mpi;
  if (pair.second == 0 || is_mpi_call) record.close(pair.first);
  if (pair.second == 0) return;
  record.open(pair.first, record.region(pair, is_mpi_call ? 0 : pair.first + line_of_function, true));
  if (is_mpi_call) record.member.call = record.member.notes.size();
}

void Task::add_detail(const Record& record, Pair pair) {
  Note& call = record.member.notes[record.member.call - 1];
  if (pair.first == sent_size || pair.first == received_size) call.value = std::max(call.value, pair.second);
  if (pair.first == is_root) call.is_root = pair.second != 0;
  if (pair.first == callers && pair.second != 0 && call.time == record.time)
    call.stack = record.stack(callers, line_of_caller, false);
  if (pair.first != communicator) return;
  const auto group = record.glossary.communicators.find({application_, pair.second});
  if (group != record.glossary.communicators.end()) call.group = group->second;
}

void Task::add_lock(const Record& record, std::uint64_t value) {
  constexpr std::uint64_t locking = 3;
  constexpr std::uint64_t unlocking = 5;
  constexpr std::uint64_t locked = 6;
  Member& member = record.member;
  if (value == locked) {
    member.notes.push_back({.time = record.time,
                            .kind = Kind::acquire,
                            .value = member.locks.emplace_back(record.value_of(lock_address))});
  }
  record.close(named_lock);
  if (value == locking) record.open(named_lock, record.stand_in(locking, "omp_set_lock", Role::openmp_blocking));
  if (value != unlocking) return;
  record.open(named_lock, record.stand_in(unlocking, "omp_unset_lock", Role::openmp));
  // A release seldom names its lock, and is then of the last one taken.
  if (member.locks.empty()) return;
  const auto named = std::ranges::find(member.locks, record.value_of(lock_address));
  const auto lock = named == member.locks.end() ? std::prev(named) : named;
  member.notes.push_back({.time = record.time, .kind = Kind::release, .value = *lock});
  member.locks.erase(lock);
}

std::uint64_t Task::barrier_number(std::size_t index) {
  while (barriers_.size() <= index) barriers_.push_back(++meetings_);
  return barriers_[index];
}

void Task::add_barrier(const Record& record, Pair pair) {
  record.close(barrier);
  if (pair.second != 1) return;
  record.open(barrier, record.stand_in(barrier, "the OpenMP barrier", Role::openmp_barrier));
  Member& member = record.member;
  if (member.has_joined)
    member.notes.push_back({.time = record.time, .kind = Kind::meet, .value = barrier_number(++member.barriers)});
}

void Task::add_parallel(const Record& record, std::uint64_t value) {
  if (!record.is_master || (value == 0 && depth_ == 0)) return;
  if (value != 0 && depth_++ == 0) {
    barriers_.clear();
    record.member.notes.push_back({record.time, Kind::fork});
    record.member.notes.push_back(
        {.time = record.time, .kind = Kind::begin_team, .is_root = true, .group = team_, .value = fork_ = ++meetings_});
    record.member.has_joined = true;
  }
  if (value != 0 || --depth_ > 0) return;
  for (Member& member : threads_) {
    Record{record.glossary, member, false, record.time}.close(parallel);
    if (std::exchange(member.has_joined, false)) member.notes.push_back({record.time, Kind::end_team});
    member.barriers = 0;
  }
}

/// The barrier that ends a region has no event, so it lasts from each thread's return until the master's close.
void Task::add_outlined(const Record& record, Pair pair) {
  Member& member = record.member;
  if (pair.second != 0 && depth_ > 0 && !std::exchange(member.has_joined, true))
    member.notes.push_back({.time = record.time, .kind = Kind::begin_team, .group = team_, .value = fork_});
  add_region(record, pair);
  if (pair.second != 0 || !member.has_joined || !member.open[outlined].empty() || !member.open[parallel].empty())
    return;
  record.open(parallel, record.stand_in(barrier, "the OpenMP barrier", Role::openmp_barrier));
  member.notes.push_back({.time = record.time, .kind = Kind::meet, .value = barrier_number(0)});
}

}  // namespace culprit::formats::paraver
