#include "formats/recording/waits/unwrapped.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/sort.hpp"
#include "base/statistics.hpp"
#include "formats/recording/waits/library_locks.hpp"
#include "formats/recording/waits/sources.hpp"

namespace culprit::formats {
namespace {

using trace::Action;
using trace::Call;
using trace::LocationId;
using trace::ObjectId;
using trace::ObjectKind;
using trace::ObjectType;
using trace::StackId;
using wire::Blocking;

/// A thread that uses this much of a core competes for one.
constexpr double least_competing_load = 0.2;
/// A spinner with a smaller share of its life in work has been given none.
constexpr double least_spinners_work = 0.02;
/// Unless that work comes in at least the second of these numbers of the equal parts of its life.
constexpr Ns parts_of_life = 16;
constexpr std::size_t least_parts_with_work = 4;
/// Yields that follow one another within this, and this many times at least, are a loop that waits.
constexpr Ns longest_between_yields = 20 * microsecond;
constexpr std::uint32_t least_yields = 3;
/// A lock's word can hold other values too, and a barrier's can be 2 by chance.
constexpr Ns least_lock_looks = 2;

/// Such a thread is parked, as one that never wakes from a condition is. Nobody holds it up.
bool only_spins(const trace::Trace& trace, LocationId id) {
  std::set<decltype(trace.code.line_of({}))> spinning_lines;
  const Column<trace::Sample>& samples = trace.timelines[id].samples;
  for (const trace::Sample& sample : samples) {
    const StackId site = sample.kind == trace::SampleKind::spin ? trace.code.site(sample.stack) : StackId();
    if (site) spinning_lines.insert(trace.code.line_of(site));
  }
  const Ns life = trace.locations[id].end - trace.locations[id].begin;
  Ns work = 0;
  std::set<Ns> parts;
  for (const trace::Sample& sample : samples) {
    if (sample.kind != trace::SampleKind::work || spinning_lines.contains(trace.code.line_of(sample.stack))) continue;
    work += sample.weight;
    parts.insert(portion(parts_of_life, sample.time - trace.locations[id].begin, life));
  }
  return ratio(work, life) < least_spinners_work && parts.size() < least_parts_with_work;
}

/// With more busy threads than cores, a spinner waits for a core more than for any thread's work.
bool have_cores(const trace::Trace& trace) {
  Table<trace::HostId, std::map<Ns, int>> changes(trace.hosts.size());
  for (const LocationId id : trace.locations.ids()) {
    const trace::Location& location = trace.locations[id];
    const Column<trace::Usage>& usage = trace.timelines[id].usage;
    const Ns life = location.end - location.begin;
    if (usage.empty() || ratio(life, trace.duration) < least_competing_load ||
        ratio(usage.back().cpu + usage.back().delay, life) < least_competing_load)
      continue;
    ++changes[trace.process_of(id).host][location.begin];
    --changes[trace.process_of(id).host][location.end];
  }
  for (const trace::HostId host : trace.hosts.ids()) {
    for (int busy = 0; const auto& [time, change] : changes[host]) {
      if ((busy += change) > trace.hosts[host].cores) return false;
    }
  }
  return true;
}

class WaitFinder {
 public:
  WaitFinder(Import& import, CallLists& lists, const UnwrappedObjects& objects)
      : import_(import), trace_(import.trace), lists_(lists), objects_(objects), waits_(trace_.locations.size()) {}

  void find() {
    const bool spins_count = have_cores(trace_);
    for (const LocationId id : trace_.locations.ids()) {
      if (spins_count) take_yields(id);
    }
    const bool has_spins = spins_count && !import_.rows.spins.empty();
    std::map<LocationId, std::vector<Call>> in_libc;
    for (const LocationId id : trace_.locations.ids()) {
      if (std::vector<Call> waits = library_locks_.take_waits(id); !waits.empty()) in_libc[id] = std::move(waits);
    }
    if (!has_spins && import_.rows.sightings.empty() && yields_.empty() && in_libc.empty()) return;
    for (const std::vector<Call>& calls : lists_) occupancies_.add(Occupancy(calls));
    add_sightings();
    if (has_spins) add_spins();
    for (const auto& [id, waits] : in_libc) waits_[id].insert(waits_[id].end(), waits.begin(), waits.end());
    infer_enders(trace_, occupancies_, waits_, lists_);
    for (const LocationId id : trace_.locations.ids()) deliver(id);
  }

 private:
  ObjectId inferred(ObjectId id) {
    trace_.objects[id].evidence = trace::Evidence::inferred;
    return id;
  }

  /// The flags and locks that one function spins on count as one, since a sample seldom tells them apart.
  ObjectId spun_on(LocationId id, StackId stack, std::uint64_t word, bool takes_lock) {
    ObjectId& object = spun_on_[{trace_.process_of(id).program, trace_.code.function_of(trace_.code.site(stack))}];
    if (object) return object;
    const ObjectKind kind = takes_lock ? ObjectKind::lock : ObjectKind::condition;
    const ObjectType type = takes_lock ? ObjectType::spin_lock : ObjectType::spin_flag;
    return object = inferred(word != 0 ? objects_.word(import_.threads.lives[id].process, word, kind, type)
                                       : trace_.objects.add({kind, name_of(type), false, type}));
  }

  [[nodiscard]] Call wait_on(ObjectId object, StackId stack, bool spins) const {
    const bool is_lock = trace_.objects[object].kind == ObjectKind::lock;
    return {.action = is_lock ? Action::acquire : Action::await,
            .object = object,
            .stack = stack,
            .contended = is_lock,
            .spins = spins};
  }

  /// Takes the loops of yields out of the list.
  void take_yields(LocationId id) {
    const auto is_yield = [](const Call& call) { return call.action == Action::yield && !call.synchronises; };
    std::vector<Call> yields;
    std::ranges::copy_if(lists_[id], std::back_inserter(yields), is_yield);
    if (yields.empty() || only_spins(trace_, id)) return;
    std::erase_if(lists_[id], is_yield);
    sort_by(yields, [](const Call& call) { return std::pair(call.folded, call.begin); });
    for (auto first = yields.begin(), last = first; first != yields.end(); first = ++last) {
      while (!first->folded && std::next(last) != yields.end() && !last[1].folded && last[1].stack == first->stack &&
             last[1].begin - last->end <= longest_between_yields)
        ++last;
      Call wait = *first;
      wait.end = last->end;
      if ((first->folded ? first->count : last - first + 1) < least_yields ||
          (first->folded && first->to - first->from - first->duration() > first->count * longest_between_yields)) {
        lists_[id].insert(lists_[id].end(), first, std::next(last));
        continue;
      }
      yields_[id].insert(yields_[id].end(), first, std::next(last));
      wait.action = Action::await;
      wait.object = spun_on(id, wait.stack, 0, false);
      wait.count = 1;
      wait.spins = true;
      waits_[id].push_back(wait);
    }
  }

  /// Adds the time that one look or sample stands for. It goes on with the wait before, if that is alike and `is_next`.
  void add_moment(LocationId id, Call wait, Ns time, Ns weight, bool is_next) {
    const auto [gap_begin, gap_end] = occupancies_[id].gap_at(time);
    const trace::Location& location = trace_.locations[id];
    wait.begin = std::max({time - weight / 2, gap_begin, location.begin});
    wait.end = std::min({time + weight / 2, gap_end, location.end});
    std::vector<Call>& own = waits_[id];
    // Among many recorded calls it has no room of its own.
    if (occupancies_[id].call_at(time) != nullptr || gap_end - gap_begin < weight) {
      std::tie(wait.begin, wait.end) = std::pair(std::max(time - weight, location.begin), time);
      std::tie(wait.folded, wait.from, wait.to) = std::tuple(true, wait.begin - weight, wait.end + weight);
      return own.push_back(wait);
    }
    Call* last = !own.empty() && !own.back().folded && own.back().begin <= time ? &own.back() : nullptr;
    if (last != nullptr && is_next && last->begin >= gap_begin && last->object == wait.object &&
        trace_.code.line_of(last->stack) == trace_.code.line_of(wait.stack)) {
      last->end = wait.end;
      return;
    }
    if (last != nullptr) wait.begin = std::max(wait.begin, last->end);
    if (wait.end > wait.begin) own.push_back(wait);
  }

  Call wait_in(LocationId id, const wire::SightingRow& row, bool is_lock) {
    const StackId whole = import_.stack(row.stack);
    const StackId entry = entry_of(trace_.code, whole);
    const auto stack_in = [&](const char* name) { return entry ? entry : import_.stack_in(whole, name); };
    switch (row.blocking) {
      case Blocking::mapped_file:
        return {.action = Action::io,
                .object = objects_.file(row.object),
                .stack = import_.stack_in(whole, "a page fault")};
      case Blocking::io:
        return {.action = Action::io, .object = objects_.file(row.object), .stack = stack_in("a system call")};
      case Blocking::sleep: return {.action = Action::sleep, .stack = stack_in("a system call")};
      case Blocking::idle: return {.action = Action::idle, .stack = stack_in("a system call")};
      default: break;
    }
    ObjectId object = is_lock ? library_locks_.lock_at(id, whole) : ObjectId();
    if (!object) {
      const ObjectType type = is_lock ? ObjectType::lock : row.object == 0 ? ObjectType::signal : ObjectType::futex;
      object =
          inferred(objects_.word(row.process, row.object, is_lock ? ObjectKind::lock : ObjectKind::condition, type));
    }
    return wait_on(object, stack_in("a futex"), false);
  }

  /// The launcher gets a core sooner while a thread is blocked, so its looks make waits seem longer than the thread's
  /// CPU time has room for.
  void fit_to_usage(LocationId id) {
    const Column<trace::Usage>& usage = trace_.timelines[id].usage;
    if (usage.empty()) return;
    const trace::Usage& last = usage.back();
    auto sighted =
        waits_[id] | std::views::filter([&](const Call& wait) { return !wait.spins && wait.end <= last.time; });
    Ns time = 0;
    for (const Call& wait : sighted) time += wait.duration();
    const Ns off_core = std::max<Ns>(last.time - trace_.locations[id].begin - last.cpu, 0);
    for (Call& wait : sighted) wait.begin = wait.end - portion(wait.duration(), std::min(off_core, time), time);
  }

  void add_sightings() {
    std::map<std::pair<std::uint32_t, std::uint64_t>, std::array<Ns, 2>>
        looks;  // Of each word: as a futex, and as a lock.
    for (const wire::SightingRow& row : import_.rows.sightings)
      ++looks[{row.process, row.object}][row.blocking == Blocking::lock ? 1 : 0];
    const Clock& clock = import_.clock;
    Table<LocationId, Ns> last_looks(trace_.locations.size());
    Table<LocationId, Ns> debts(trace_.locations.size());
    std::vector<wire::SightingRow> rows = import_.rows.sightings;
    sort_by(rows, &wire::SightingRow::time_ns);
    for (const wire::SightingRow& row : rows) {
      const LocationId id = import_.threads.find(row.thread, row.time_ns);
      const Ns from = clock(row.time_ns - row.since_ns);
      const Ns to = clock(row.time_ns);
      if (!id || from >= to) continue;
      const auto [others, as_lock] = looks[{row.process, row.object}];
      Call wait =
          wait_in(id, row,
                  as_lock > others && (as_lock >= least_lock_looks || entry_of(trace_.code, import_.stack(row.stack))));
      const bool is_next = std::exchange(last_looks[id], row.time_ns) == row.time_ns - row.since_ns;
      if (row.blocks == 0) {
        // A wrapper has seen that one after all.
        if (occupancies_[id].call_at(to) == nullptr) add_moment(id, wait, to, to - from, is_next);
        continue;
      }
      // The scheduler's count of a running thread is stale, so what one look has too much the next has too little.
      debts[id] += portion(row.blocked_ns, to - from, row.since_ns) - occupancies_[id].time_in_calls(from, to);
      const Ns blocked = std::clamp<Ns>(debts[id], 0, to - from);
      debts[id] = std::clamp(debts[id] - blocked, from - to, to - from);
      std::tie(wait.folded, wait.from, wait.to, wait.begin, wait.end) = std::tuple(true, from, to, to - blocked, to);
      wait.count = row.blocks;
      if (blocked > 0) waits_[id].push_back(wait);
    }
    // One that was still blocked at its last look before its end has waited for nobody.
    for (const LocationId id : trace_.locations.ids()) {
      fit_to_usage(id);
      Call* last =
          waits_[id].empty() || waits_[id].back().folded || waits_[id].back().spins ? nullptr : &waits_[id].back();
      const trace::Location& location = trace_.locations[id];
      if (last == nullptr || !location.cut || last->action == Action::io ||
          location.end - last->end > last->duration() || occupancies_[id].gap_at(last->end - 1).second < location.end)
        continue;
      std::tie(last->end, last->open_ended, last->may_end_unaided) = std::tuple(location.end, true, true);
    }
  }

  void add_spins() {
    std::map<trace::FunctionId, const wire::SpinRow*> loops;
    for (const wire::SpinRow& row : import_.rows.spins) {
      const wire::SpinRow*& known = loops[trace_.code.function_of(import_.stack(row.stack))];
      if (known == nullptr ||
          std::pair(row.takes_lock, row.object != 0) > std::pair(known->takes_lock, known->object != 0))
        known = &row;
    }
    for (const LocationId id : trace_.locations.ids()) {
      if (only_spins(trace_, id)) continue;
      bool was_spinning = false;
      for (const trace::Sample& sample : trace_.timelines[id].samples) {
        if (!sample.is_of_user_code()) continue;
        const wire::SpinRow* loop =
            sample.kind == trace::SampleKind::spin ? value_at(loops, trace_.code.function_of(sample.stack)) : nullptr;
        // What spins inside MPI or OpenMP is a part of their calls.
        if (loop != nullptr && occupancies_[id].call_at(sample.time) != nullptr) loop = nullptr;
        if (loop != nullptr) {
          const ObjectId object = spun_on(id, sample.stack, loop->object, loop->takes_lock);
          add_moment(id, wait_on(object, import_.stack_in(sample.stack, "a spin loop"), true), sample.time,
                     sample.weight,
                     was_spinning && !waits_[id].empty() && sample.time - waits_[id].back().end < sample.weight);
        }
        was_spinning = loop != nullptr;
      }
    }
  }

  /// Spinning that has become a wait is no longer a sample, and yields for which no peer was found are put back.
  void deliver(LocationId id) {
    std::vector<Call> spins;
    std::ranges::copy_if(waits_[id], std::back_inserter(spins), &Call::spins);
    const Occupancy spun(spins);
    for (const Call& yield : yields_[id]) {
      if (spun.time_in_calls(yield.begin, yield.end) == 0) lists_[id].push_back(yield);
    }
    Column<trace::Sample>& samples = trace_.timelines[id].samples;
    const auto is_waiting = [&](const trace::Sample& sample) {
      return sample.kind == trace::SampleKind::spin &&
             spun.time_in_calls(sample.time - microsecond, sample.time + microsecond) > 0;
    };
    samples.resize(std::remove_if(samples.begin(), samples.end(), is_waiting) - samples.begin());
    lists_[id].insert(lists_[id].end(), waits_[id].begin(), waits_[id].end());
  }

  Import& import_;
  trace::Trace& trace_;
  CallLists& lists_;
  const UnwrappedObjects& objects_;
  CallLists waits_;
  std::map<LocationId, std::vector<Call>> yields_;  ///< Those that waits have taken the place of.
  LibraryLocks library_locks_{trace_};
  Table<LocationId, Occupancy> occupancies_;
  std::map<std::pair<trace::ProcessId, trace::FunctionId>, ObjectId> spun_on_;
};

}  // namespace

void add_unwrapped_waits(Import& import, CallLists& lists, const UnwrappedObjects& objects) {
  WaitFinder(import, lists, objects).find();
}

}  // namespace culprit::formats
