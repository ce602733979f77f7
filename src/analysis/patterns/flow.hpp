#pragma once

// Hercule's patterns. The replay's steps are reduced to a flow (this file), the flow to who feeds whom (graph.hpp), and
// that is laid out as each pattern in turn (layout.hpp). Which layout fits is for the models in knowledge/patterns to
// say.
//
// A flow is a part of the program as its pattern sees it: actors that work, and now and then synchronise. Sleep, I/O
// and locks that guard no queue are all just work here.

#include "analysis/patterns/cover.hpp"
#include "analysis/predict/model.hpp"

namespace culprit::analysis {

/// Where to look for a pattern.
struct Scope {
  std::vector<LocationId> locations;
  bool is_of_ranks = false;  ///< Only MPI's calls are touches. Otherwise only the others are.
  Cover time;
  bool restarts = false;  ///< Each interval of that time is a new start for all: a task of the pattern around it.
  bool is_excerpt =
      false;  ///< The run is too long to read whole, so the calls before and after that time are left out.
};

/// `room` is waiting for space in a queue, or saying that there is some.
enum class SyncKind : std::uint8_t { other, give, take, meet, queue, room };
inline constexpr std::size_t sync_kinds = 6;

/// Work, and the call that ends it. Where the patterns count bursts, they mean the long ones.
struct Burst {
  Ns begin = 0;
  Ns end = 0;
  Ns ready = 0;  ///< The call has waited until now.
  Ns resumed = 0;
  Ns time = 0;    ///< Of the work, inside the scope's time.
  Ns active = 0;  ///< The part of it that was not spent waiting for a core.
  Ns cpu = 0;
  Ns lag = 0;  ///< Waiting in the call, for nothing that the flow knows.
  ObjectId object;
  StackId stack;
  std::uint32_t count = 1;  ///< More if the call is folded.
  SyncKind sync = SyncKind::other;
  bool is_long = false;  ///< It is a piece of the program's work, and not the moment between two calls.
};

struct Actor {
  LocationId location;
  std::vector<Burst> bursts;
  Ns delay = 0;  ///< Before its first, unless another actor starts it.
  Ns work = 0;
  std::vector<std::uint32_t> long_bursts;
  int parent = -1;  ///< The actor that started it.
  StackId origin;   ///< Where that was.
  TeamId team;
};

struct Place {
  std::uint32_t actor = 0;
  std::uint32_t burst = 0;
  auto operator<=>(const Place&) const = default;
};

/// The call at `to` could not end before the one at `from` began.
struct Handoff {
  enum class Kind : std::uint8_t { data, consent, start, end };
  Place from;
  Place to;
  Kind kind = Kind::data;
};

struct Meeting {
  std::vector<Place> arrivals;
  std::vector<Place> departures;
};

struct Flow {
  const Trace* trace = nullptr;
  const Model* model = nullptr;
  const Table<LocationId, Column<Step>>* steps = nullptr;  ///< Of the model's typical window.
  Scope scope;
  std::vector<Actor> actors;
  std::vector<Handoff> handoffs;
  std::vector<Meeting> meetings;
  int slots = 0;  ///< If the actors are tasks, the threads that run them.
  double cores = 1;
  Ns overhead = 0;          ///< The calls' own time, summed over locations.
  double folded_share = 0;  ///< Of the calls.
  double bulk_share = 0;    ///< Of the overhead, in large messages.

  [[nodiscard]] const Burst& at(Place place) const { return actors[place.actor].bursts[place.burst]; }
  [[nodiscard]] Ns from() const { return scope.time.intervals().front().first; }
  [[nodiscard]] Ns to() const { return scope.time.intervals().back().second; }
  [[nodiscard]] bool is_mostly_folded() const { return folded_share > 1 - folded_share; }
  [[nodiscard]] Ns work() const;
  [[nodiscard]] Ns cpu() const;
};

/// With one actor for each location. The scope's time must not be empty.
Flow flow_of(const Trace& trace, const Model& model, Scope scope);

/// With one actor for each OpenMP task, and for each thread that creates some outside any. It has none if the threads
/// do most of their work outside tasks.
Flow flow_of_tasks(const Flow& threads);

/// Sets each actor's work and bursts.
void find_long_bursts(Flow& flow);

/// A bounded queue has a condition or a semaphore for its items, and one for its room. Calls on the second hand nothing
/// over, and this marks them.
void find_room(Flow& flow);

/// When the actor is in one of its bursts.
void add_long_bursts(const Actor& actor, Intervals& intervals);

/// For each burst, how many of the actor's bursts end with it or before it. Calls with the same number follow one
/// another at once.
std::vector<std::uint32_t> number_gaps(const Actor& actor);

}  // namespace culprit::analysis
