#pragma once

// One call of a wrapped function, as its handler sees it.

#include <tuple>

#include "runtime/mpi/shim/library.hpp"

namespace culprit::runtime::mpi {

using wire::Definition;
using wire::Role;
using namespace wire::message_flags;

template <class... Arguments>
class Invocation {
 public:
  static constexpr int arity = sizeof...(Arguments);
  using Last = std::tuple_element_t<arity == 0 ? 0 : arity - 1, std::tuple<Arguments..., void>>;
  /// MPICH's requests are plain integers, so a handler must know that its functions end in no other pointer to one.
  static constexpr bool ends_in_request = std::is_same_v<Last, MPI_Request*>;

  Invocation(const Origin& origin, int (*real)(Arguments...), std::uint16_t function, Arguments... arguments)
      : record{.function = function}, origin_(origin), real_(real), arguments_(arguments...) {}

  template <int position>
  auto& at() {
    return std::get<position>(arguments_);
  }
  auto& last() { return at<arity - 1>(); }

  /// Makes the real call with the arguments as they now are.
  int pass() { return std::apply(real_, arguments_); }

  /// False if the call must pass through unrecorded.
  bool enter() { return (thread = library.host.enter(origin_, record)) != nullptr; }
  bool enter_poll() { return (thread = library.host.enter_poll(record)) != nullptr; }

  int leave(int result) {
    if (result != MPI_SUCCESS && result != MPI_ERR_IN_STATUS) record.role = Role::local;
    library.host.leave(*thread, origin_, record);
    return result;
  }
  int fail_poll(int result) {
    library.host.fail_poll(*thread, origin_, record);
    return result;
  }

  /// After leaving: records `record` again, as something else that the call did.
  void add() {
    record.flags |= continues;
    library.host.add(*thread, record);
  }

  /// The usual course: `after` fills in what is known only once the call has succeeded.
  template <class After>
  int run(After after) {
    if (!enter()) return pass();
    const int result = pass();
    if (result == MPI_SUCCESS) after();
    return leave(result);
  }

  void note_request() {
    if constexpr (ends_in_request) {
      record.flags |= nonblocking;
      record.request = number_of(*last());
    }
  }

  wire::MessageRecord record;
  Thread* thread = nullptr;

 private:
  const Origin& origin_;
  int (*real_)(Arguments...);
  std::tuple<Arguments...> arguments_;
};

// How much data a call moves.

struct NoSize {
  static std::uint64_t of(auto& /*call*/, MPI_Comm /*communicator*/ = {}) { return 0; }
};

/// The count and the type mean nothing where `buffer` is MPI_IN_PLACE.
template <int count, int type, int buffer = -1>
struct Size {
  static std::uint64_t of(auto& call, MPI_Comm /*communicator*/ = {}) {
    if constexpr (buffer >= 0) {
      if (call.template at<buffer>() == MPI_IN_PLACE) return 0;
    }
    return bytes_of(call.template at<count>(), call.template at<type>());
  }
};

/// From each of `ranks`, with one count and type for all, or an array of either.
template <class Counts, class Types>
std::uint64_t bytes_from(int ranks, Counts counts, Types types) {
  std::uint64_t bytes = 0;
  if constexpr (!std::is_pointer_v<Counts>) {
    bytes = bytes_of(counts * MPI_Count{ranks}, types);
  } else if constexpr (std::is_same_v<Types, MPI_Datatype>) {
    MPI_Count sum = 0;
    for (int i = 0; i < ranks; ++i) sum += counts[i];
    bytes = bytes_of(sum, types);
  } else {
    for (int i = 0; i < ranks; ++i) bytes += bytes_of(counts[i], types[i]);
  }
  return bytes;
}

template <int count, int type, bool from_remote = true>
struct FromEach {
  static std::uint64_t of(auto& call, MPI_Comm communicator) {
    int is_inter = 0;
    int ranks = 0;
    if (from_remote) library.Comm_test_inter(communicator, &is_inter);
    (is_inter != 0 ? library.Comm_remote_size : library.Comm_size)(communicator, &ranks);
    return bytes_from(ranks, call.template at<count>(), call.template at<type>());
  }
};

template <int count, int type>
using FromOwnGroup = FromEach<count, type, false>;

}  // namespace culprit::runtime::mpi
