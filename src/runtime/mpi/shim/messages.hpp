#pragma once

// Handlers for point-to-point calls and for requests. Their template arguments are positions in the argument list.

#include <utility>

#include "runtime/mpi/shim/invocation.hpp"

namespace culprit::runtime::mpi {

/// A wildcard's match is only in the status, so one that the program ignores is replaced.
inline void keep_status(MPI_Status*& given, MPI_Status& spare) {
  if (given == MPI_STATUS_IGNORE) given = &spare;
}

inline void address(wire::MessageRecord& record, Role role, int rank, int tag) {
  record.role = role;
  record.peer = rank_of(rank);
  record.tag = tag_of(tag);
}

template <class Sized>
struct Local {
  static int handle(auto& call) {
    call.record.role = Role::local;
    return call.run([&] {
      call.record.bytes = Sized::of(call);
      if constexpr (!std::is_same_v<Sized, NoSize>) call.note_request();
    });
  }
};

template <int flags>
struct Send {
  static int handle(auto& call) {
    address(call.record, Role::send, call.template at<3>(), call.template at<4>());
    call.record.handle = number_of(call.template at<5>());
    call.record.flags = flags;
    return call.run([&] {
      call.record.bytes = Size<1, 2>::of(call);
      call.note_request();
    });
  }
};

/// A matched probe takes its message out of the queue, so it counts as the receive.
template <int source, int tag, int communicator, Role role = Role::receive>
struct Receive {
  template <class Call>
  static int handle(Call& call) {
    address(call.record, role, call.template at<source>(), call.template at<tag>());
    call.record.handle = number_of(call.template at<communicator>());
    if constexpr (Call::ends_in_request) {
      return call.run([&] { call.note_request(); });
    } else {
      MPI_Status spare;
      keep_status(call.last(), spare);
      return call.run([&] {
        if (call.record.peer != wire::no_rank)
          address(call.record, role, call.last()->MPI_SOURCE, call.last()->MPI_TAG);
      });
    }
  }
};

template <int source, int tag, int communicator>
struct SendReceive {
  static int handle(auto& call) {
    const int result = Receive<source, tag, communicator>::handle(call);
    if (call.thread == nullptr || result != MPI_SUCCESS) return result;
    address(call.record, Role::send, call.template at<3>(), call.template at<4>());
    call.record.bytes = Size<1, 2>::of(call);
    call.add();
    return result;
  }
};

template <Role role>
struct TryProbe {
  static int handle(auto& call) {
    if (!call.enter_poll()) return call.pass();
    MPI_Status spare;
    keep_status(call.last(), spare);
    const int result = call.pass();
    if (result != MPI_SUCCESS || *call.template at<3>() == 0) return call.fail_poll(result);
    address(call.record, role, call.last()->MPI_SOURCE, call.last()->MPI_TAG);
    if (call.template at<0>() == MPI_PROC_NULL) call.record.peer = wire::no_rank;
    call.record.handle = number_of(call.template at<2>());
    return call.leave(result);
  }
};

template <Definition what, int flags>
struct Persist {
  static int handle(auto& call) {
    call.record.role = Role::local;
    return call.run([&] {
      library.host.define(*call.thread,
                          {.what = what,
                           .flags = flags,
                           .handle = number_of(*call.last()),
                           .parent = number_of(call.template at<5>()),
                           .rank = rank_of(call.template at<3>()),
                           .tag = tag_of(call.template at<4>()),
                           .members = Size<1, 2>::of(call)},
                          nullptr);
    });
  }
};

/// Makes a partitioned request.
template <Definition what>
struct Partition {
  static int handle(auto& call) {
    call.record.role = Role::local;
    return call.run([&] {
      library.host.define(*call.thread,
                          {.what = what,
                           .flags = partitioned,
                           .handle = number_of(*call.last()),
                           .parent = number_of(call.template at<6>()),
                           .rank = rank_of(call.template at<4>()),
                           .tag = tag_of(call.template at<5>()),
                           .members = call.template at<1>() * Size<2, 3>::of(call)},
                          nullptr);
    });
  }
};

struct Ready {
  static int handle(auto& call) {
    call.record.role = Role::ready;
    call.record.request = number_of(call.last());
    return call.run([] {});
  }
};

struct TestPartition {
  static int handle(auto& call) {
    if (!call.enter_poll()) return call.pass();
    const int result = call.pass();
    if (result != MPI_SUCCESS || *call.last() == 0) return call.fail_poll(result);
    call.record.role = Role::arrived;
    call.record.request = number_of(call.template at<0>());
    return call.leave(result);
  }
};

/// A set of requests whose handles are kept over the call, since completing one erases it.
class Requests {
 public:
  Requests(int count, const MPI_Request* requests) : numbers_(count) {
    is_usable_ = count >= 0 && (count == 0 || requests != nullptr) && numbers_.data() != nullptr;
    for (int i = 0; is_usable_ && i < count; ++i) numbers_[i] = number_of(requests[i]);
  }

  [[nodiscard]] bool is_usable() const { return is_usable_; }
  std::uint32_t number(int index) { return numbers_[index]; }

  /// Ends the call, with a record for each of `count` requests. `indices` and `statuses` may be null.
  int leave(auto& call, int result, Role role, int count, const int* indices, const MPI_Status* statuses) {
    bool has_left = false;
    for (int i = 0; i < count && (result == MPI_SUCCESS || result == MPI_ERR_IN_STATUS); ++i) {
      const std::uint32_t number = numbers_[indices != nullptr ? indices[i] : i];
      if (number == number_of(library.no_request)) continue;
      call.record.role = role;
      call.record.request = number;
      if (statuses != nullptr) {
        if (result == MPI_ERR_IN_STATUS && statuses[i].MPI_ERROR == MPI_ERR_PENDING) continue;
        int was_cancelled = 0;
        if (library.has_cancelled) library.Test_cancelled(&statuses[i], &was_cancelled);
        address(call.record, was_cancelled != 0 ? Role::cancelled : role, statuses[i].MPI_SOURCE, statuses[i].MPI_TAG);
      }
      if (std::exchange(has_left, true)) {
        call.add();
      } else {
        call.leave(result);
      }
    }
    call.record.role = Role::local;
    return has_left ? result : call.leave(result);
  }

 private:
  Scratch<std::uint32_t> numbers_;
  bool is_usable_;
};

/// A status is left as it is for a send, and what is in it then must not look like a match.
inline void clear(MPI_Status* statuses, int count) {
  for (int i = 0; i < count; ++i) statuses[i] = {};
}

inline bool begin_completing(auto& call, Requests& requests, bool polls) {
  call.record.role = Role::complete;
  return requests.is_usable() && (polls ? call.enter_poll() : call.enter());
}

struct Start {
  template <class Call>
  static int handle(Call& call) {
    int count = 1;
    if constexpr (Call::arity == 2) count = call.template at<0>();
    call.record.role = Role::local;
    Requests requests(count, call.last());
    if (!requests.is_usable() || !call.enter()) return call.pass();
    const int result = call.pass();
    // Open MPI gives a request a new handle if its last use is still under way inside the library.
    for (int i = 0; result == MPI_SUCCESS && i < count; ++i) {
      if (number_of(call.last()[i]) == requests.number(i)) continue;
      library.host.define(*call.thread,
                          {.time_ns = call.record.begin_ns,
                           .what = Definition::renamed,
                           .handle = number_of(call.last()[i]),
                           .parent = requests.number(i)},
                          nullptr);
    }
    return Requests(count, call.last()).leave(call, result, Role::start, count, nullptr, nullptr);
  }
};

struct CompleteOne {
  template <class Call>
  static int handle(Call& call) {
    constexpr bool polls = Call::arity == 3;
    Requests requests(1, call.template at<0>());
    if (requests.is_usable()) call.record.request = requests.number(0);
    if (!begin_completing(call, requests, polls)) return call.pass();
    MPI_Status spare{};
    keep_status(call.last(), spare);
    const int result = call.pass();
    if constexpr (polls) {
      if (result == MPI_SUCCESS && (*call.template at<1>() == 0 || requests.number(0) == number_of(library.no_request)))
        return call.fail_poll(result);
    }
    return requests.leave(call, result, Role::complete, 1, nullptr, call.last());
  }
};

struct CompleteAny {
  template <class Call>
  static int handle(Call& call) {
    constexpr bool polls = Call::arity == 5;
    Requests requests(call.template at<0>(), call.template at<1>());
    if (!begin_completing(call, requests, polls)) return call.pass();
    MPI_Status spare{};
    keep_status(call.last(), spare);
    const int result = call.pass();
    const int* index = call.template at<2>();
    const bool found = result == MPI_SUCCESS && *index != MPI_UNDEFINED;
    if (polls && !found) return call.fail_poll(result);
    return requests.leave(call, result, Role::complete, found ? 1 : 0, index, call.last());
  }
};

/// As keep_status, for an array. False if there is no memory for one.
inline bool keep_statuses(MPI_Status*& given, Scratch<MPI_Status>& spare, int count) {
  if (given != MPI_STATUSES_IGNORE) return true;
  if (spare.data() == nullptr) return false;
  clear(given = spare.data(), count);
  return true;
}

struct CompleteAll {
  template <class Call>
  static int handle(Call& call) {
    constexpr bool polls = Call::arity == 4;
    const int count = call.template at<0>();
    Requests requests(count, call.template at<1>());
    Scratch<MPI_Status> spare(count);
    if (!keep_statuses(call.last(), spare, count) || !begin_completing(call, requests, polls)) return call.pass();
    const int result = call.pass();
    if constexpr (polls) {
      if (result == MPI_SUCCESS && *call.template at<2>() == 0) return call.fail_poll(result);
    }
    return requests.leave(call, result, Role::complete, count, nullptr, call.last());
  }
};

template <bool polls>
struct CompleteSome {
  static int handle(auto& call) {
    const int count = call.template at<0>();
    Requests requests(count, call.template at<1>());
    Scratch<MPI_Status> spare(count);
    if (!keep_statuses(call.last(), spare, count) || !begin_completing(call, requests, polls)) return call.pass();
    const int result = call.pass();
    const bool has_count = result == MPI_SUCCESS || result == MPI_ERR_IN_STATUS;
    const int done = has_count && *call.template at<2>() != MPI_UNDEFINED ? *call.template at<2>() : 0;
    if (polls && done == 0) return call.fail_poll(result);
    return requests.leave(call, result, Role::complete, done, call.template at<3>(), call.last());
  }
};

/// The request is left for a later call to complete, so even a success is only one more poll.
struct Peek {
  static int handle(auto& call) { return call.enter_poll() ? call.fail_poll(call.pass()) : call.pass(); }
};

struct FreeRequest {
  static int handle(auto& call) {
    call.record.role = Role::local;
    Requests requests(1, call.last());
    if (!requests.is_usable() || !call.enter()) return call.pass();
    return requests.leave(call, call.pass(), Role::freed, 1, nullptr, nullptr);
  }
};

struct Cancel {
  static int handle(auto& call) {
    library.has_cancelled = true;
    return Local<NoSize>::handle(call);
  }
};

}  // namespace culprit::runtime::mpi
