#include "formats/gpu/links.hpp"

namespace culprit::formats::gpu {
namespace {

using trace::Action;
using trace::ObjectType;
using trace::WaitKind;
using Row = Wiring::Row;

/// A call that is not known to wait, but takes this long,
constexpr Ns shortest_hidden_wait = 200 * microsecond;
/// and returns this soon after an operation ends, has waited for it.
constexpr Ns longest_wake = 30 * microsecond;
/// An operation starts within this time of its launch and of the one before it, unless it waits for another stream.
constexpr Ns longest_start = 20 * microsecond;

class Linker {
 public:
  Linker(const NestedProcess& process, const Queues& queues, const WorkKinds& kinds, events::Shard& shard,
         Wiring& wiring)
      : threads_(process.threads),
        given_(process.given),
        queues_(queues),
        kinds_(kinds),
        shard_(shard),
        wiring_(wiring),
        launches_(threads_.size()),
        launch_(object(ObjectType::stream, WaitKind::launch)),
        stream_(object(ObjectType::stream, WaitKind::device)) {}

  void link() {
    for (std::uint32_t thread = 0; thread < threads_.size(); ++thread) {
      link_calls(thread);
      if (thread > 0 && threads_[thread].is_backward) {
        link_backward(thread);
      } else if (thread > 0 && is_bystander(threads_[thread], queues_)) {
        mark_idle(thread);
      }
    }
    std::ranges::sort(unknown_event_waits_);
    for (std::uint32_t stream = 0; stream < given_.streams.size(); ++stream) link_stream(stream);
  }

 private:
  ObjectId object(ObjectType type, WaitKind wait, std::uint64_t id = 0) {
    return device_object(shard_.catalogue, type, wait, id);
  }

  /// One for each place at which the host waits, so that a fix can do away with that place alone. It goes by names,
  /// which are the same on all partitions.
  ObjectId object_at(ObjectType type, StackId stack) {
    const auto [entry, is_new] = objects_.try_emplace(word_of(stack.index, static_cast<std::uint32_t>(type)));
    if (!is_new) return entry->second;
    const events::Catalogue& catalogue = shard_.catalogue;
    std::uint64_t id = 0;
    for (StackId at = stack; at; at = catalogue.paths[at].caller) {
      const events::Region& region = catalogue.regions[catalogue.paths[at].region];
      id = WordHash()(Words<3>{id, std::hash<std::string>()(region.name), static_cast<std::uint64_t>(region.line)});
    }
    return entry.value() = object(type, WaitKind::device, id);
  }

  [[nodiscard]] Work kind_of(Place at) const { return kinds_[queues_.operation(at).region.index]; }

  void await(std::uint32_t thread, Ns begin, Ns end, StackId stack, ObjectId via, std::span<const Place> operations) {
    const Row row = wiring_.mark(thread, begin, end, Action::await, via, stack);
    for (const Place at : operations) {
      if (at) wiring_.depend(row, wiring_.after(at), via);
    }
  }

  [[nodiscard]] Synchronisation details_of(const ApiCall& call) const {
    const auto found = given_.synchronisations.find(call.correlation);
    return found == given_.synchronisations.end() ? Synchronisation() : found->second;
  }

  /// The last operation before the event was recorded, or nothing if the tracer does not say which event that was.
  [[nodiscard]] std::optional<Place> recorded_after(const Synchronisation& details) const {
    const Place record = queues_.call_with(details.event_record);
    if (!record || details.event_stream == no_stream) return std::nullopt;
    return queues_.last_queued_before(queues_.stream_with(details.event_stream), queues_.call(record).begin);
  }

  /// What a synchronising call waits for, whether or not that had already ended: a fix may make it the later.
  [[nodiscard]] std::vector<Place> awaited_by(const ApiCall& call, Place last_launched) const {
    const Synchronisation details = details_of(call);
    if (const std::optional<Place> recorded = recorded_after(details)) return {*recorded};
    if (call.api == Api::stream_sync && details.stream != no_stream)
      return {queues_.last_queued_before(queues_.stream_with(details.stream), call.begin)};
    std::vector<Place> all;
    if (call.api != Api::device_sync) all.push_back(queues_.last_to_end(call.begin, call.end, call.begin));
    for (std::uint32_t stream = 0; stream < given_.streams.size() && call.api != Api::event_sync; ++stream) {
      const Place last = call.api == Api::device_sync || stream == last_launched.owner
                             ? queues_.last_queued_before(stream, call.begin)
                             : Place();
      // One that is still running is on a stream or a device that was not meant.
      if (last && queues_.operation(last).end <= call.end + longest_wake && std::ranges::count(all, last) == 0)
        all.push_back(last);
    }
    return all;
  }

  Row link_launch(std::uint32_t thread, const ApiCall& call, Place launched) {
    const Operation& operation = queues_.operation(launched);
    const Ns handed = std::clamp(operation.begin, call.begin, call.end);
    const bool is_pageable = kind_of(launched) == Work::pageable_copy;
    if (!is_pageable && call.api != Api::blocking_copy) {
      // The queue of launches was full.
      const std::array freed{call.end - call.begin >= shortest_hidden_wait
                                 ? queues_.last_to_end(handed - longest_wake, handed, call.begin - 1)
                                 : Place()};
      if (freed[0]) await(thread, call.begin, handed, call.stack, stream_, freed);
      return wiring_.mark(thread, handed, handed, Action::notify, launch_, call.stack);
    }
    const ObjectId via = object_at(is_pageable ? ObjectType::pageable_copy : ObjectType::device_sync, call.stack);
    const std::array earlier{launched.index > 0 ? Place{launched.owner, launched.index - 1} : Place()};
    if (earlier[0] && queues_.operation(earlier[0]).end <= handed + clock_slack)
      await(thread, call.begin, handed, call.stack, via, earlier);
    const Row row = wiring_.mark(thread, handed, handed, Action::notify, launch_, call.stack);
    if (operation.end <= call.end + clock_slack) await(thread, handed, call.end, call.stack, via, std::array{launched});
    return row;
  }

  void link_stream_wait(const ApiCall& call) {
    const Synchronisation details = details_of(call);
    const std::optional<Place> recorded = recorded_after(details);
    if (!recorded) return unknown_event_waits_.push_back(call.begin);
    const std::uint32_t stream = queues_.stream_with(details.stream);
    if (!*recorded || stream == Place::none || stream == recorded->owner) return;
    const Place last = queues_.last_queued_before(stream, call.begin);
    const Place next{stream, last ? last.index + 1 : 0};
    if (next.index < given_.streams[stream].operations.size()) link_streams(next, *recorded);
  }

  void link_streams(Place waiter, Place giver) {
    wiring_.depend(wiring_.before(waiter), wiring_.after(giver), stream_);
  }

  void link_calls(std::uint32_t thread) {
    Place last_launched;
    Ns free = threads_[thread].begin;
    for (const ApiCall& call : threads_[thread].calls) {
      const Place launched = queues_.operation_with(call.correlation);
      // A thread with no ranges that launches just as its last operation ends has polled, or used a call that is not
      // traced.
      if (launched && last_launched && call.begin - free >= shortest_hidden_wait &&
          shard_.catalogue.paths[call.stack].depth == 1 && queues_.operation(last_launched).end <= call.begin &&
          queues_.operation(last_launched).end >= call.begin - longest_wake)
        await(thread, free, call.begin, events::Catalogue::root, stream_, std::array{last_launched});
      launches_[thread].push_back(launched ? link_launch(thread, call, launched).index : 0);
      // The driver's call within the runtime's waits for the same.
      const bool is_inner = call.begin < free;
      free = std::max(free, call.end);
      if (launched) last_launched = launched;
      if (launched || is_inner) continue;
      if (call.api == Api::stream_wait) {
        link_stream_wait(call);
      } else if (call.api != Api::other && call.api != Api::blocking_copy) {
        await(thread, call.begin, call.end, call.stack, object_at(ObjectType::device_sync, call.stack),
              awaited_by(call, last_launched));
      } else if (call.end - call.begin >= shortest_hidden_wait) {
        // Such as cudaFree.
        const std::array ended{queues_.last_to_end(call.end - longest_wake, call.end, call.begin)};
        if (ended[0])
          await(thread, call.begin, call.end, call.stack, object_at(ObjectType::device_sync, call.stack), ended);
      }
    }
  }

  /// Most traces do not say which event a stream waits for. It is then taken to be the last to end on another stream.
  void link_stream(std::uint32_t stream) {
    const Column<Operation>& all = given_.streams[stream].operations;
    Place last_awaited;
    for (std::uint32_t i = 0; i < all.size(); ++i) {
      const Place launch = queues_.call_with(all[i].correlation);
      if (launch)
        wiring_.depend(wiring_.before({stream, i}), {launch.owner, launches_[launch.owner][launch.index]}, launch_);
      shard_.damages[events::Damage::no_launch] += launch ? 0 : 1;
      if (given_.streams.size() == 1) continue;
      const Ns queued = queues_.queued({stream, i});
      const auto event_wait = std::ranges::lower_bound(unknown_event_waits_,
                                                       i > 0 ? queues_.queued({stream, i - 1}) : -events::latest_time);
      const bool may_wait =
          kind_of({stream, i}) == Work::exchange || (event_wait != unknown_event_waits_.end() && *event_wait <= queued);
      const Ns ready = std::max(i > 0 ? all[i - 1].end : queued, launch ? queues_.call(launch).end : queued);
      if (!may_wait && all[i].begin - ready <= longest_start) continue;
      const Place other = queues_.last_to_end(may_wait ? -events::latest_time : ready, all[i].begin, queued, stream);
      if (other && other != last_awaited) link_streams({stream, i}, last_awaited = other);
    }
  }

  /// Calls `visit(begin, end)` for each stretch in which the thread is in some range.
  template <class Visit>
  void for_each_burst(std::uint32_t thread, Visit visit) const {
    const Column<trace::Slice>& slices = threads_[thread].slices;
    for (std::size_t i = 0; i + 1 < slices.size(); ++i) {
      const Ns begin = slices[i].time;
      while (i + 1 < slices.size() && slices[i].stack != events::Catalogue::root) ++i;
      if (slices[i].time > begin) visit(begin, Ns{slices[i].time});
    }
  }

  void mark_idle(std::uint32_t thread) {
    Ns free = threads_[thread].begin;
    for_each_burst(thread, [&](Ns begin, Ns end) {
      if (begin > free) wiring_.mark(thread, free, begin, Action::idle, {}, events::Catalogue::root);
      free = end;
    });
  }

  /// backward() hands the pass to this thread, and waits. The pass is all that this thread does within one slice of the
  /// main thread's. The flows from each forward operator to its backward one follow from that.
  void link_backward(std::uint32_t thread) {
    const Column<trace::Slice>& main = threads_.front().slices;
    const ObjectId start = object(ObjectType::task, WaitKind::idle);
    const ObjectId done = object(ObjectType::task, WaitKind::task_wait);
    std::map<const trace::Slice*, std::pair<Ns, Ns>> passes;  // By the main thread's next slice.
    for_each_burst(thread, [&](Ns begin, Ns end) {
      const trace::Slice* next =
          std::ranges::upper_bound(main, begin, {}, [](const trace::Slice& one) { return one.time; });
      passes.try_emplace(next, begin, end).first->second.second = end;
    });
    Ns free = -events::latest_time;
    for (const auto& [next, pass] : passes) {
      const auto [begin, end] = pass;
      const StackId stack = next == main.begin() ? events::Catalogue::root : next[-1].stack;
      const Row waiter =
          wiring_.mark(thread, std::exchange(free, end), begin, Action::await, start, events::Catalogue::root);
      wiring_.depend(waiter, wiring_.mark(0, begin, begin, Action::notify, start, stack), start);
      if (next != main.end() && next->time + clock_slack < end) continue;
      const Row joiner = wiring_.mark(0, begin, end, Action::await, done, stack);
      wiring_.depend(joiner, wiring_.mark(thread, end, end, Action::notify, done, events::Catalogue::root), done);
    }
  }

  const std::vector<HostThread>& threads_;
  const Process& given_;
  const Queues& queues_;
  const WorkKinds& kinds_;
  events::Shard& shard_;
  Wiring& wiring_;
  std::vector<Column<std::uint32_t>> launches_;  ///< For each thread's calls: the mark of the launch.
  std::vector<Ns> unknown_event_waits_;
  FlatMap<std::uint64_t, ObjectId> objects_;
  ObjectId launch_, stream_;
};

}  // namespace

ObjectId device_object(events::Catalogue& catalogue, ObjectType type, WaitKind wait, std::uint64_t id) {
  return catalogue.intern(
      events::ObjectKey{events::ObjectKey::Family::device, static_cast<std::uint32_t>(type), id, wait});
}

void link_process(const NestedProcess& process, const Queues& queues, const WorkKinds& kinds, events::Shard& shard,
                  Wiring& wiring) {
  Linker(process, queues, kinds, shard, wiring).link();
}

bool is_bystander(const HostThread& thread, const Queues& queues) {
  return !thread.is_backward && std::ranges::none_of(thread.calls, [&](const ApiCall& call) {
    return bool(queues.operation_with(call.correlation));
  });
}

}  // namespace culprit::formats::gpu
