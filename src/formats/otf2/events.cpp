#include "formats/otf2/events.hpp"

#include <fmt/format.h>

#include <span>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "formats/events/mpi_records.hpp"
#include "formats/events/thread_records.hpp"

namespace culprit::formats::otf2 {
namespace {

using events::Damage;
using events::LocationId;
using events::RegionId;
using trace::WaitKind;
using Stance = events::Attendance::Stance;
using Ref = std::uint32_t;
using Count = std::uint64_t;

WaitKind kind_of(OTF2_CollectiveOp operation) {
  switch (operation) {
    case OTF2_COLLECTIVE_OP_BARRIER: return WaitKind::barrier;
    case OTF2_COLLECTIVE_OP_BCAST:
    case OTF2_COLLECTIVE_OP_SCATTER:
    case OTF2_COLLECTIVE_OP_SCATTERV: return WaitKind::late_broadcast;
    case OTF2_COLLECTIVE_OP_GATHER:
    case OTF2_COLLECTIVE_OP_GATHERV:
    case OTF2_COLLECTIVE_OP_REDUCE: return WaitKind::early_reduce;
    case OTF2_COLLECTIVE_OP_SCAN:
    case OTF2_COLLECTIVE_OP_EXSCAN: return WaitKind::early_scan;
    default: return operation < OTF2_COLLECTIVE_OP_CREATE_HANDLE ? WaitKind::all_to_all : WaitKind::start_stop;
  }
}

class Listener : public Callee {
 public:
  Listener(Definitions& definitions, LocationId id, events::Shard& shard)
      : track(shard, id),
        mpi(track),
        known_(definitions),
        shard_(shard),
        factor_((Wide{second} << fraction_bits) / definitions.ticks_per_second) {
    // A thread speaks for its process's rank.
    const trace::Process& process = shard.layout.processes[track.location().process];
    own_ = process.rank >= 0 ? shard.layout.groups[shard.layout.world].members[process.rank] : id;
  }

  events::Track track;
  events::MpiRecords mpi;

  [[nodiscard]] std::optional<Ns> time_of(OTF2_TimeStamp ticks) const {
    Wide product = 0;
    if (__builtin_mul_overflow(Wide{static_cast<Ns>(ticks - known_.origin)}, factor_, &product)) return std::nullopt;
    const Wide time = (product + (Wide{1} << (fraction_bits - 1))) >> fraction_bits;
    return time > events::latest_time || time < -events::latest_time ? std::nullopt
                                                                     : std::optional(static_cast<Ns>(time));
  }

  void enter(Ref region) { track.enter(track.now(), region_of(region)); }
  void leave(Ref region) { close(region_of(region)); }
  void enter_context(Ref context, std::uint32_t /*distance*/) {
    if (const Context known = context_of(context); known.region) track.enter(track.now(), known.region, known.stack);
  }
  void leave_context(Ref context) {
    if (const Context known = context_of(context); known.region) close(known.region);
  }
  void sample(Ref context, std::uint32_t /*distance*/, Ref /*generator*/) {
    if (const Context known = context_of(context); known.region) track.sample(track.now(), known.stack);
  }

  void send(Ref rank, Ref communicator, Ref tag, Count bytes) { mpi.send(envelope(rank, communicator, tag, bytes)); }
  void isend(Ref rank, Ref communicator, Ref tag, Count bytes, Count request) {
    mpi.send(envelope(rank, communicator, tag, bytes), request);
  }
  void isend_complete(Count request) { mpi.complete_send(request); }
  void irecv_request(Count request) { mpi.post_receive(request); }
  void recv(Ref rank, Ref communicator, Ref tag, Count bytes) { mpi.receive(envelope(rank, communicator, tag, bytes)); }
  void irecv(Ref rank, Ref communicator, Ref tag, Count bytes, Count request) {
    mpi.receive(envelope(rank, communicator, tag, bytes), request);
  }
  void cancel(Count request) { mpi.cancel(request); }
  void collective(OTF2_CollectiveOp operation, Ref communicator, Ref root, Count sent, Count received) {
    mpi.collective(describe(operation, communicator, root, std::max(sent, received)));
  }
  void collective_request(Count request) { mpi.post_collective(request); }
  void collective_complete(OTF2_CollectiveOp operation, Ref communicator, Ref root, Count sent, Count received,
                           Count request) {
    mpi.collective(describe(operation, communicator, root, std::max(sent, received)), request);
  }
  void window_collective(OTF2_CollectiveOp operation, OTF2_RmaSyncLevel /*level*/, Ref window, Ref /*root*/,
                         Count /*sent*/, Count /*received*/) {
    if (is_mpi(track.call_role()))
      mpi.collective({value_at(known_.windows, window),
                      operation == OTF2_COLLECTIVE_OP_BARRIER ? WaitKind::one_sided : WaitKind::start_stop});
  }

  void fork(OTF2_Paradigm /*model*/, std::uint32_t /*threads*/) { threads_.fork(); }
  void begin_team(Ref team) { threads_.begin_team(value_at(known_.communicators, team).group); }
  void end_team(Ref /*team*/) { threads_.end_team(); }
  void acquire(OTF2_Paradigm model, Ref lock, Ref /*order*/) { threads_.acquire(lock, model != OTF2_PARADIGM_PTHREAD); }
  void release(OTF2_Paradigm model, Ref lock, Ref /*order*/) { threads_.release(lock, model != OTF2_PARADIGM_PTHREAD); }
  template <auto Method>
  void task(Ref team, Ref creator, Ref generation) {
    (threads_.*Method)(generation == 0 ? 0 : word_of(team << 16U ^ creator, generation));
  }
  template <auto Method>
  void thread(Ref contingent, Count number) {
    if (contingent != OTF2_UNDEFINED_COMM && number != OTF2_UNDEFINED_UINT64) (threads_.*Method)(number);
  }

  void parameter(Ref parameter, Count value) {
    const auto statement = known_.statements.find(parameter);
    if (statement == known_.statements.end()) return;
    const auto [kind, releases] = statement->second;
    releases ? threads_.release_stated(kind, value) : threads_.await_stated(kind, value);
  }
  void flush(OTF2_TimeStamp stop) {
    const RegionId region = shard_.catalogue.intern(events::Region{"(writing the trace)", events::Role::fixed, false});
    // The event that filled the buffer comes after this record, but has the time from before it.
    flushed_ = {region, time_of(stop).value_or(0)};
  }
  void pause(OTF2_MeasurementMode mode) { shard_.damages[Damage::pause] += mode == OTF2_MEASUREMENT_OFF ? 1 : 0; }
  void begin_program(Ref name, std::uint32_t /*count*/, const Ref* /*arguments*/) {
    if (track.own_events.summary.id.index == 0) shard_.layout.program = base_name(value_at(known_.strings, name));
  }

  /// False if the time is impossible.
  bool advance(OTF2_TimeStamp ticks) {
    const std::optional<Ns> time = time_of(ticks);
    if (!time) ++shard_.damages[Damage::bad_record];
    if (time && flushed_.first && *time >= flushed_.second) [[unlikely]] {
      track.enter(track.now(), flushed_.first);
      track.leave(std::max(flushed_.second, track.now()), std::exchange(flushed_.first, {}));
    }
    if (time) track.advance(*time);
    return time.has_value();
  }

 private:
  __extension__ using Wide = __int128;
  static constexpr unsigned fraction_bits = 60;

  RegionId region_of(Ref region) {
    if (const auto known = known_.regions.find(region); known != known_.regions.end()) [[likely]]
      return known->second;
    ++shard_.damages[Damage::undefined_region];
    return shard_.catalogue.named(fmt::format("region {}", region));
  }

  Context context_of(Ref context) {
    const Context known = value_at(known_.contexts, context);
    if (!known.region && context != OTF2_UNDEFINED_CALLING_CONTEXT) ++shard_.damages[Damage::bad_record];
    return known;
  }

  void close(RegionId region) {
    if (track.ends_call(region)) {
      mpi.close_call();
      threads_.close_call();
    }
    track.leave(track.now(), region);
  }

  /// On an inter-communicator, ranks are of the other side.
  LocationId member(const Communicator& communicator, Ref rank) {
    if (!communicator.group) return rank == 0 ? own_ : LocationId();
    const events::Layout& layout = shard_.layout;
    std::span<const LocationId> members =
        layout.groups[communicator.has_global_ranks ? layout.world : communicator.group].members;
    if (communicator.first_side > 0 && !communicator.has_global_ranks) {
      const auto first = members.first(communicator.first_side);
      const auto [side, is_new] = sides_.try_emplace(communicator.group.index);
      if (is_new) side.value() = std::ranges::find(first, own_) != first.end();
      members = side->second ? members.subspan(first.size()) : first;
    }
    return rank < members.size() ? members[rank] : LocationId();
  }

  events::Envelope envelope(Ref rank, Ref communicator, Ref tag, Count bytes) {
    const auto known = known_.communicators.find(communicator);
    const LocationId peer = known == known_.communicators.end() ? LocationId() : member(known->second, rank);
    // MPI_PROC_NULL is negative.
    if (!peer && rank < 1U << 31U) ++shard_.damages[Damage::bad_record];
    return {peer ? known->second.group : events::GroupId(), peer, tag, bytes};
  }

  events::Collective describe(OTF2_CollectiveOp operation, Ref communicator, Ref root, Count bytes) {
    const auto known = known_.communicators.find(communicator);
    if (known == known_.communicators.end()) ++shard_.damages[Damage::bad_record];
    // Freeing a communicator need not wait for anyone.
    if (known == known_.communicators.end() || operation == OTF2_COLLECTIVE_OP_DESTROY_HANDLE) return {};
    const bool is_root = root == OTF2_COLLECTIVE_ROOT_SELF || member(known->second, root) == own_;
    return {known->second.group, kind_of(operation),
            is_root                                   ? Stance::root
            : root == OTF2_COLLECTIVE_ROOT_THIS_GROUP ? Stance::passive
                                                      : Stance::member,
            bytes};
  }

  Definitions& known_;
  events::Shard& shard_;
  events::ThreadRecords threads_{track};
  Wide factor_;
  LocationId own_;
  FlatMap<std::uint64_t, bool> sides_;
  std::pair<RegionId, Ns> flushed_;
};

template <auto Method, class... Arguments>
OTF2_CallbackCode on(OTF2_LocationRef /*location*/, OTF2_TimeStamp time, Count /*position*/, void* data,
                     OTF2_AttributeList* /*attributes*/, [[maybe_unused]] Arguments... arguments) {
  Listener& listener = *static_cast<Listener*>(data);
  return listener.attempt([&] {
    if (!listener.advance(time)) return;
    if constexpr (!std::is_null_pointer_v<decltype(Method)>) (listener.*Method)(arguments...);
  });
}

/// A device has none of these.
void listen_to_records(OTF2_EvtReaderCallbacks* all) {
  using events::ThreadRecords;
  OTF2_EvtReaderCallbacks_SetThreadForkCallback(all, on<&Listener::fork>);
  OTF2_EvtReaderCallbacks_SetThreadTeamBeginCallback(all, on<&Listener::begin_team>);
  OTF2_EvtReaderCallbacks_SetThreadTeamEndCallback(all, on<&Listener::end_team>);
  OTF2_EvtReaderCallbacks_SetThreadAcquireLockCallback(all, on<&Listener::acquire>);
  OTF2_EvtReaderCallbacks_SetThreadReleaseLockCallback(all, on<&Listener::release>);
  OTF2_EvtReaderCallbacks_SetThreadTaskCreateCallback(all, on<&Listener::task<&ThreadRecords::create_task>>);
  OTF2_EvtReaderCallbacks_SetThreadTaskSwitchCallback(all, on<&Listener::task<&ThreadRecords::switch_task>>);
  OTF2_EvtReaderCallbacks_SetThreadTaskCompleteCallback(all, on<&Listener::task<&ThreadRecords::complete_task>>);
  OTF2_EvtReaderCallbacks_SetThreadCreateCallback(all, on<&Listener::thread<&ThreadRecords::create_thread>>);
  OTF2_EvtReaderCallbacks_SetThreadBeginCallback(all, on<&Listener::thread<&ThreadRecords::begin_thread>>);
  OTF2_EvtReaderCallbacks_SetThreadEndCallback(all, on<&Listener::thread<&ThreadRecords::end_thread>>);
  OTF2_EvtReaderCallbacks_SetThreadWaitCallback(all, on<&Listener::thread<&ThreadRecords::join_thread>>);
  OTF2_EvtReaderCallbacks_SetMpiSendCallback(all, on<&Listener::send>);
  OTF2_EvtReaderCallbacks_SetMpiIsendCallback(all, on<&Listener::isend>);
  OTF2_EvtReaderCallbacks_SetMpiIsendCompleteCallback(all, on<&Listener::isend_complete>);
  OTF2_EvtReaderCallbacks_SetMpiIrecvRequestCallback(all, on<&Listener::irecv_request>);
  OTF2_EvtReaderCallbacks_SetMpiRecvCallback(all, on<&Listener::recv>);
  OTF2_EvtReaderCallbacks_SetMpiIrecvCallback(all, on<&Listener::irecv>);
  OTF2_EvtReaderCallbacks_SetMpiRequestCancelledCallback(all, on<&Listener::cancel>);
  OTF2_EvtReaderCallbacks_SetMpiCollectiveEndCallback(all, on<&Listener::collective>);
  OTF2_EvtReaderCallbacks_SetNonBlockingCollectiveRequestCallback(all, on<&Listener::collective_request>);
  OTF2_EvtReaderCallbacks_SetNonBlockingCollectiveCompleteCallback(all, on<&Listener::collective_complete>);
  OTF2_EvtReaderCallbacks_SetRmaCollectiveEndCallback(all, on<&Listener::window_collective>);
  OTF2_EvtReaderCallbacks_SetCallingContextSampleCallback(all, on<&Listener::sample>);
  OTF2_EvtReaderCallbacks_SetParameterUnsignedIntCallback(all, on<&Listener::parameter>);
  OTF2_EvtReaderCallbacks_SetBufferFlushCallback(all, on<&Listener::flush>);
  OTF2_EvtReaderCallbacks_SetMeasurementOnOffCallback(all, on<&Listener::pause>);
}

}  // namespace

bool read_events(OTF2_Reader* reader, OTF2_EvtReader* events, std::uint64_t most, Definitions& definitions,
                 LocationId id, events::Shard& shard) {
  const std::unique_ptr<OTF2_EvtReaderCallbacks, void (*)(OTF2_EvtReaderCallbacks*)> callbacks(
      OTF2_EvtReaderCallbacks_New(), OTF2_EvtReaderCallbacks_Delete);
  OTF2_EvtReaderCallbacks* all = callbacks.get();
  OTF2_EvtReaderCallbacks_SetEnterCallback(all, on<&Listener::enter>);
  OTF2_EvtReaderCallbacks_SetLeaveCallback(all, on<&Listener::leave>);
  OTF2_EvtReaderCallbacks_SetCallingContextEnterCallback(all, on<&Listener::enter_context>);
  OTF2_EvtReaderCallbacks_SetCallingContextLeaveCallback(all, on<&Listener::leave_context>);
  OTF2_EvtReaderCallbacks_SetProgramBeginCallback(all, on<&Listener::begin_program>);
  OTF2_EvtReaderCallbacks_SetProgramEndCallback(all, on<nullptr>);
  OTF2_EvtReaderCallbacks_SetMetricCallback(all, on<nullptr>);
  OTF2_EvtReaderCallbacks_SetRmaWinCreateCallback(all, on<nullptr>);
  OTF2_EvtReaderCallbacks_SetRmaWinDestroyCallback(all, on<nullptr>);
  if (!shard.layout.locations[id].is_profile_only) listen_to_records(all);

  Listener listener(definitions, id, shard);
  std::uint64_t count = 0;
  const bool is_read = OTF2_Reader_RegisterEvtCallbacks(reader, events, all, &listener) == OTF2_SUCCESS &&
                       OTF2_Reader_ReadLocalEvents(reader, events, most, &count) == OTF2_SUCCESS;
  listener.rethrow();
  listener.track.finish();
  listener.mpi.finish();
  shard.events += static_cast<std::int64_t>(count);
  return is_read && count < most;
}

}  // namespace culprit::formats::otf2
