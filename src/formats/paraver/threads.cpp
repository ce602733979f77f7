#include "formats/paraver/threads.hpp"

#include <fmt/format.h>

#include "base/sort.hpp"
#include "base/text.hpp"
#include "formats/events/thread_records.hpp"

namespace culprit::formats::paraver {
namespace {

using events::RegionId;
using events::Role;
using trace::WaitKind;

constexpr std::uint32_t idle = 0;
constexpr std::uint32_t running = 1;

/// By Extrae's numbers for them.
Role role_of_state(std::uint32_t state) {
  constexpr std::array<std::uint32_t, 8> may_wait{3, 4, 5, 6, 8, 9, 13, 16};
  if (state == idle || state == 2) return Role::idle;
  if (state == 7) return Role::openmp;
  return std::ranges::count(may_wait, state) > 0 ? Role::blocking : Role::fixed;
}

std::optional<WaitKind> collective_kind(std::string_view name) {
  if (name == "MPI_Barrier") return WaitKind::barrier;
  if (starts_with_any(name, {"MPI_Bcast", "MPI_Scatter"})) return WaitKind::late_broadcast;
  if (name == "MPI_Reduce" || name.starts_with("MPI_Gather")) return WaitKind::early_reduce;
  if (name == "MPI_Scan" || name == "MPI_Exscan") return WaitKind::early_scan;
  return starts_with_any(name, {"MPI_All", "MPI_Reduce_scatter"}) ? std::optional(WaitKind::all_to_all) : std::nullopt;
}

class Player {
 public:
  Player(const Thread& thread, const Labels& labels, events::Track& track)
      : thread_(thread), labels_(labels), track_(track) {}

  void play(Ns end) {
    track_.advance(0);
    for (const Note& note : thread_.notes) {
      catch_up(note.time);
      act(note);
    }
    for (const State& state : thread_.states) end = std::max(end, state.end);
    catch_up(std::max(end, track_.now()));
    set_state(track_.now(), running);
  }

 private:
  /// Only the running state is work. Where no event says what the thread is in, a stand-in for the state does.
  void set_state(Ns time, std::uint32_t state) {
    if (state == state_) return;
    if (state_ != running) track_.leave(time, regions_[state_]);
    if ((state_ = state) == running) return;
    const auto [entry, is_new] = regions_.try_emplace(state);
    const std::string_view label = labels_.state(state);
    if (is_new)
      entry->second = catalogue_.intern(
          events::Region{label.empty() ? fmt::format("state {}", state) : fmt::format("the state '{}'", label),
                         role_of_state(state), false});
    track_.enter(time, entry->second);
  }

  void catch_up(Ns time) {
    const bool follows_states = !thread_.states.empty() && (state_ != running || !track_.in_call());
    for (Ns now = track_.now(); follows_states && now < time;) {
      while (next_ != thread_.states.end() && next_->end <= now) ++next_;
      const bool is_gap = next_ == thread_.states.end() || next_->begin > now;
      set_state(now, is_gap ? idle : next_->number);
      now = next_ == thread_.states.end() ? time : is_gap ? next_->begin : next_->end;
    }
    track_.advance(time);
  }

  void act(const Note& note) {
    const Ns now = track_.now();
    if (note.kind == Note::Kind::sample) return track_.sample(now, note.stack);
    if (note.kind == Note::Kind::begin_team) {
      if (!note.is_root && !track_.in_call()) set_state(now, idle);
      threads_.begin_team(note.group, static_cast<std::uint32_t>(note.value));
    }
    set_state(now, running);
    switch (note.kind) {
      case Note::Kind::enter: return enter(note);
      case Note::Kind::leave: return track_.leave(now, note.region);
      case Note::Kind::fork: return threads_.fork();
      case Note::Kind::end_team: return threads_.end_team();
      case Note::Kind::meet: return threads_.meet(static_cast<std::uint32_t>(note.value));
      case Note::Kind::acquire: return threads_.acquire(note.value, true);
      case Note::Kind::release: return threads_.release(note.value, true);
      default: return;
    }
  }

  void enter(const Note& note) {
    track_.enter(track_.now(), note.region, note.stack ? catalogue_.push(note.stack, note.region) : note.stack);
    const std::optional<WaitKind> kind =
        note.group ? collective_kind(catalogue_.regions[note.region].name) : std::nullopt;
    if (!kind) return;
    const bool is_alone = track_.shard.layout.groups[note.group].members.size() < 2;
    mpi_.collective({is_alone ? events::GroupId() : note.group, *kind,
                     note.is_root ? events::Attendance::Stance::root : events::Attendance::Stance::member, note.value});
  }

  const Thread& thread_;
  const Labels& labels_;
  events::Track& track_;
  events::Catalogue& catalogue_ = track_.shard.catalogue;
  events::MpiRecords mpi_{track_};
  events::ThreadRecords threads_{track_};
  const State* next_ = thread_.states.begin();
  std::uint32_t state_ = running;
  std::map<std::uint32_t, RegionId> regions_;
};

/// A message's record says when, so its calls are found by time.
void attach(Column<Message>& messages, events::Shard& shard, events::LocationEvents& own_events) {
  std::ranges::sort(messages, {},
                    [](const Message& message) { return std::tuple(message.posted, message.number, message.is_send); });
  Column<trace::CallRow>& rows = own_events.timeline.calls.rows;
  std::size_t hint = 0;
  for (const Message& message : messages) {
    const events::ObjectId object = events::message_object(shard.catalogue, shard.layout.world);
    const std::size_t after =
        search_from(rows, hint, [&](const trace::CallRow& row) { return row.begin <= message.posted; });
    const bool is_in_call = after > 0 && rows[after - 1].end >= message.posted;
    const std::size_t first =
        search_from(rows, hint, [&](const trace::CallRow& row) { return row.end < message.done; });
    const std::size_t done = message.is_send
                                 ? after - 1
                                 : std::max(first, is_in_call && rows[after - 1].begin < message.done ? after - 1 : 0);
    own_events.summary.messages += message.is_send ? 1 : 0;
    if (message.is_send ? !is_in_call : done >= rows.size()) continue;
    const auto call = static_cast<std::uint32_t>(done);
    // The file does not say where a non-blocking send completes.
    const bool blocks = !message.is_send || own_events.timeline.calls.shape(call).rest != trace::Rest::fixed;
    events::End end{is_in_call ? std::min<std::uint32_t>(after - 1, call) : call,
                    blocks ? call : events::no_call,
                    message.peer.index,
                    message.number,
                    message.bytes,
                    object.index};
    end.is_send = message.is_send;
    own_events.ends.push_back(end);
    own_events.summary.communicates = true;
    rows[call].bytes += std::min(message.bytes, ~rows[call].bytes);
    if (own_events.timeline.calls.shape(call).action == trace::Action::meet) continue;
    own_events.revise(call, [&](trace::Call& shape) {
      shape.action = std::min(shape.action, message.is_send ? trace::Action::notify : trace::Action::await);
      std::tie(shape.object, shape.paradigm) = std::pair(object, trace::Paradigm::mpi);
      if (blocks) shape.rest = trace::Rest::usual;
    });
  }
}

}  // namespace

void replay(Thread thread, Ns end, const Labels& labels, events::LocationId id, events::Shard& shard) {
  const auto by_time = [](const State& state) { return std::tuple(state.begin, state.end, state.number); };
  if (!std::ranges::is_sorted(thread.states, {}, by_time)) std::ranges::sort(thread.states, {}, by_time);
  sort_by(thread.notes, &Note::time);
  events::Track track(shard, id);
  Player(thread, labels, track).play(end);
  track.finish();
  attach(thread.messages, shard, track.own_events);
}

}  // namespace culprit::formats::paraver
