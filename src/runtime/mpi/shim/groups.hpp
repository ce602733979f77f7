#pragma once

// Handlers for the calls of a whole group: start-up, collectives, new communicators, windows and files. Their template
// arguments are positions in the argument list, with -1 for none.

#include "runtime/mpi/shim/invocation.hpp"

namespace culprit::runtime::mpi {

struct Init {
  static int handle(auto& call) {
    call.record.role = Role::init;
    call.record.handle = number_of(library.world);
    return call.run([&] { define_world(*call.thread, call.record.begin_ns); });
  }
};

struct Finalize {
  static int handle(auto& call) {
    call.record.role = Role::finalize;
    call.record.handle = number_of(library.world);
    library.is_started = false;
    library.Group_free(&library.everyone);
    return call.run([&] { library.host.define(*call.thread, {.what = Definition::finalized}, nullptr); });
  }
};

template <Role role, int communicator, class Sized = NoSize, int root = -1>
struct Collective {
  static int handle(auto& call) {
    call.record.role = role;
    call.record.handle = number_of(call.template at<communicator>());
    if constexpr (root >= 0) call.record.peer = rank_of(call.template at<root>());
    return call.run([&] {
      call.record.bytes = size_of(call, call.record.peer);
      call.note_request();
    });
  }

  static void define(auto& call, wire::DefinitionRecord definition) {
    definition.tag = static_cast<std::int32_t>(role);
    if constexpr (root >= 0) definition.rank = rank_of(call.template at<root>());
    definition.members = size_of(call, definition.rank);
    library.host.define(*call.thread, definition, nullptr);
  }

 private:
  /// In the root's group of an inter-communicator, the other arguments need not be valid.
  static std::uint64_t size_of(auto& call, std::int32_t root_rank) {
    return root_rank >= 0 ? Sized::of(call, call.template at<communicator>()) : 0;
  }
};

inline void add_partners(auto& call, int count, const int* ranks) {
  call.record.role = Role::partner;
  for (int i = 0; i < count; ++i) {
    call.record.peer = ranks[i];
    if (ranks[i] >= 0) call.add();
  }
}

template <int communicator, int counts, int types>
struct Neighbours {
  static int handle(auto& call) {
    call.record.role = Role::neighbours;
    call.record.handle = number_of(call.template at<communicator>());
    int count = 0;
    int room = 0;
    const int result = call.run([&] {
      count = count_sources(call.template at<communicator>(), room);
      call.record.bytes = bytes_from(count, call.template at<counts>(), call.template at<types>());
      call.note_request();
    });
    Scratch<int> sources(room);
    if (count == 0 || sources.data() == nullptr) return result;
    list_sources(call.template at<communicator>(), count, room, sources.data());
    add_partners(call, count, sources.data());
    return result;
  }

  static void define(auto& call, wire::DefinitionRecord definition) {
    int room = 0;
    const int count = count_sources(call.template at<communicator>(), room);
    definition.tag = static_cast<std::int32_t>(Role::neighbours);
    definition.members = bytes_from(count, call.template at<counts>(), call.template at<types>());
    library.host.define(*call.thread, definition, nullptr);
    Scratch<int> sources(room);
    if (count == 0 || sources.data() == nullptr) return;
    list_sources(call.template at<communicator>(), count, room, sources.data());
    for (int i = 0; i < count; ++i) {
      if (sources[i] < 0) continue;
      library.host.define(*call.thread, {.what = Definition::source, .handle = definition.handle, .rank = sources[i]},
                          nullptr);
    }
  }
};

/// Makes a persistent collective. Its arguments are those of the blocking one, and then an info and the request.
template <class Blocking>
struct Prepare {
  template <class Call>
  static int handle(Call& call) {
    call.record.role = Role::prepare;
    call.record.handle = number_of(call.template at<Call::arity - 3>());
    return call.run([&] {
      Blocking::define(
          call, {.what = Definition::collective, .handle = number_of(*call.last()), .parent = call.record.handle});
    });
  }
};

/// Makes a communicator, window or file, with all the members of a communicator taking part.
template <int parent, int made, Definition what = Definition::communicator>
struct Derive {
  template <class Call>
  static int handle(Call& call) {
    MPI_Comm from = call.template at<parent>();
    call.record.role = what == Definition::file ? Role::collective_io : Role::all_to_all;
    call.record.handle = number_of(from);
    return call.run([&] {
      const auto handle = *call.template at<made>();
      wire::DefinitionRecord definition{.what = what, .handle = number_of(handle), .parent = number_of(from)};
      // A communicator that is still being made may not be asked, but it has its parent's members.
      constexpr bool is_deferred = made + 1 < Call::arity;
      if constexpr (is_deferred) call.note_request();
      if constexpr (what == Definition::communicator && !is_deferred) from = handle;
      if (from == library.no_communicator) return;
      describe(from, definition);
      const char* name = nullptr;
      if constexpr (what == Definition::file) name = call.template at<1>();
      library.host.define(*call.thread, definition, name);
    });
  }
};

/// Makes a communicator, with only its own members taking part.
template <int tag, int made>
struct Assemble {
  static int handle(auto& call) {
    call.record.role = Role::local;
    return call.run([&] {
      MPI_Comm communicator = *call.template at<made>();
      if (communicator == library.no_communicator) return;
      call.record.role = Role::all_to_all;
      call.record.handle = number_of(communicator);
      wire::DefinitionRecord definition{call.record.begin_ns, Definition::communicator, 0, call.record.handle};
      if constexpr (tag >= 0) definition.tag = call.template at<tag>();
      describe(communicator, definition);
      library.host.define(*call.thread, definition, nullptr);
    });
  }
};

template <Role role>
struct Free {
  static int handle(auto& call) {
    if (call.last() == nullptr) return call.pass();
    call.record.role = role;
    call.record.handle = number_of(*call.last());
    // Dated before the call returns, since another thread may be given the handle at once.
    return call.run([&] {
      library.host.define(*call.thread, {call.record.begin_ns + 1, Definition::undefined, 0, call.record.handle},
                          nullptr);
    });
  }
};

template <Role role, int window, int target = -1, class Sized = NoSize>
struct OnWindow {
  template <class Call>
  static int handle(Call& call) {
    call.record.role = role;
    call.record.handle = number_of(call.template at<window>());
    call.record.peer = wire::any;
    if constexpr (target >= 0) call.record.peer = rank_of(call.template at<target>());
    return call.run([&] {
      if (call.record.peer >= 0) call.record.bytes = Sized::of(call);
      if constexpr (window + 1 < Call::arity) call.note_request();
    });
  }
};

struct LockWindow {
  static int handle(auto& call) {
    if (call.template at<0>() == MPI_LOCK_SHARED) call.record.flags = shared;
    return OnWindow<Role::lock, 3, 1>::handle(call);
  }
};

struct TestWindow {
  static int handle(auto& call) {
    if (!call.enter_poll()) return call.pass();
    const int result = call.pass();
    if (result != MPI_SUCCESS || *call.last() == 0) return call.fail_poll(result);
    call.record.role = Role::end_exposure;
    call.record.handle = number_of(call.template at<0>());
    return call.leave(result);
  }
};

template <Role role>
struct OpenEpoch {
  static int handle(auto& call) {
    const int result = OnWindow<role, 2>::handle(call);
    if (call.thread == nullptr || result != MPI_SUCCESS) return result;
    int count = 0;
    library.Group_size(call.template at<0>(), &count);
    Scratch<int> ranks(2 * count);
    if (count == 0 || ranks.data() == nullptr) return result;
    for (int i = 0; i < count; ++i) ranks[count + i] = i;
    library.Group_translate_ranks(call.template at<0>(), count, &ranks[count], library.everyone, ranks.data());
    add_partners(call, count, ranks.data());
    return result;
  }
};

template <Role role>
struct OnFile {
  static int handle(auto& call) {
    call.record.role = role;
    call.record.handle = number_of(call.template at<0>());
    return call.run([&] { call.note_request(); });
  }
};

}  // namespace culprit::runtime::mpi
