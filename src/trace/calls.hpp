#pragma once

#include <cstdint>
#include <ranges>
#include <span>

#include "base/column.hpp"
#include "base/ids.hpp"
#include "base/units.hpp"
#include "trace/code.hpp"

namespace culprit::trace {

using HostId = Id<struct HostTag>;
using ProcessId = Id<struct ProcessTag>;
using LocationId = Id<struct LocationTag>;
using ObjectId = Id<struct ObjectTag>;
using DeviceId = Id<struct DeviceTag>;

enum class Paradigm : std::uint8_t {
  threads,
  openmp,
  mpi,
  device,  ///< On a stream. It takes no core.
};

enum class Action : std::uint8_t {
  acquire,
  release,
  meet,
  await,
  notify,
  sleep,
  io,
  yield,
  idle,      ///< Waiting for the world outside the trace.
  overhead,  ///< In MPI or OpenMP, and depending on nobody.
};

/// What a call's time is for, once any wait is over.
enum class Rest : std::uint8_t {
  usual,    ///< Synchronising, a transfer or I/O, as its action says.
  work,     ///< The program's own.
  fixed,    ///< Nothing that a fix could change: starting a runtime, or writing the trace.
  ours,     ///< Culprit's runtime is being loaded.
  unknown,  ///< It may be a wait, but the trace does not say for whom.
};

/// A stretch of time inside a synchronising or blocking call. A location's calls do not overlap.
struct Call {
  Ns begin = 0;
  Ns end = 0;
  Action action = Action::idle;
  ObjectId object;
  StackId stack;
  std::uint32_t generation = 0;
  std::uint32_t count = 1;
  std::uint64_t bytes = 0;

  /// Who ended the wait and after how long, as the caller saw it. It stands in where that call was not recorded.
  LocationId peer;
  Ns lag = 0;
  Ns armed = 0;  ///< For a wait that was renewed after time-outs: when the last one began.
  Ns held = 0;   ///< For folded releases: the time for which the lock was held.

  /// The sum of `count` calls made between `from` and `to`. It is as long as they were, but its place is arbitrary.
  bool folded = false;
  Ns from = 0;
  Ns to = 0;

  bool contended = false;
  bool shared = false;  ///< Others may hold the lock at the same time.
  bool spins = false;
  bool synchronises = false;  ///< A yield that is part of a barrier or a lock, and no open-ended spin.
  bool wakes_all = false;
  bool failed = false;      ///< It timed out.
  bool open_ended = false;  ///< It lasted until the run ended or told it to stop.
  bool implied = false;     ///< No call of the program, but part of one or of a location's life.
  bool moves_data = false;  ///< An await that is plain I/O unless another location ends it.
  /// An open-ended wait that needs no other location to act: it has a deadline, its transfer is under way, or
  /// something outside the trace can end it. It is no part of a hang.
  bool may_end_unaided = false;
  Paradigm paradigm = Paradigm::threads;
  Rest rest = Rest::usual;

  bool operator==(const Call&) const = default;
  [[nodiscard]] Ns duration() const { return end - begin; }
};

struct CallRow {
  Ns begin = 0;
  Ns end = 0;
  std::uint32_t shape = 0;
  std::uint32_t bytes = 0;  ///< On top of its shape's.
};

/// One location's calls, in order of time. Those that differ only in time, size and generation share one shape.
struct Calls {
  Calls() = default;
  explicit Calls(std::span<const Call> calls);

  Column<CallRow> rows;
  Column<Call> shapes;
  Column<std::uint32_t> generations;  ///< Empty if all are 0.

  [[nodiscard]] std::size_t size() const { return rows.size(); }
  [[nodiscard]] const Call& shape(std::size_t i) const { return shapes[rows[i].shape]; }
  Call operator[](std::size_t i) const {
    Call call = shape(i);
    call.begin = rows[i].begin;
    call.end = rows[i].end;
    call.bytes += rows[i].bytes;
    call.generation = generations.empty() ? 0 : generations[i];
    return call;
  }
  [[nodiscard]] bool has(Paradigm paradigm) const { return std::ranges::count(shapes, paradigm, &Call::paradigm) > 0; }
  /// How many calls have each shape.
  [[nodiscard]] std::vector<std::int64_t> count_shapes() const;
  [[nodiscard]] auto all() const {
    return std::views::iota(std::size_t{0}, size()) |
           std::views::transform([this](std::size_t i) { return (*this)[i]; });
  }
};

}  // namespace culprit::trace
