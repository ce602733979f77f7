#pragma once

// The shim's view of the MPI library. It is linked to none: MPICH's relatives share one ABI under several file names,
// and linking to one of them would load a second MPI into the process.

#define OMPI_SKIP_MPICXX 1
#define MPICH_SKIP_MPICXX 1
#include <mpi.h>

#include <cstdint>
#include <type_traits>

#include "runtime/mpi/host.hpp"

// clang-format off
#define CULPRIT_MPI_QUERIES(X) \
  X(Type_size_x) X(Test_cancelled) X(Comm_rank) X(Comm_size) X(Comm_test_inter) X(Comm_remote_size) X(Comm_group) \
  X(Comm_remote_group) X(Group_size) X(Group_translate_ranks) X(Group_free) X(Topo_test) X(Cartdim_get) X(Cart_shift) \
  X(Graph_neighbors_count) X(Graph_neighbors) X(Dist_graph_neighbors_count) X(Dist_graph_neighbors)
// clang-format on

namespace culprit::runtime::mpi {

struct Library {
  Host host;
#define CULPRIT_AS_MEMBER(name) decltype(&PMPI_##name) name;
  CULPRIT_MPI_QUERIES(CULPRIT_AS_MEMBER)
#undef CULPRIT_AS_MEMBER

  MPI_Comm world;
  MPI_Comm self;
  MPI_Comm no_communicator;
  MPI_Request no_request;
  MPI_Datatype no_type;
  MPI_Group everyone;
  bool is_started;
  bool has_cancelled;
};

extern constinit Library library;

/// False if the process's MPI lacks a function that the shim needs.
bool open_library(const Host& host);

template <class Handle>
std::uint32_t number_of(Handle handle) {
  if constexpr (std::is_pointer_v<Handle>) {
    const auto address = reinterpret_cast<std::uint64_t>(handle);
    // In the standard ABI a handle is a pointer only by type, and its lowest bits count too.
    return static_cast<std::uint32_t>(address >> 3U ^ address >> 35U ^ address << 29U);
  } else {
    return static_cast<std::uint32_t>(handle);
  }
}

inline std::int32_t rank_of(int rank) {
  if (rank >= 0) return rank;
  if (rank == MPI_ANY_SOURCE) return wire::any;
  return rank == MPI_ROOT ? wire::own_rank : wire::no_rank;
}

inline std::int32_t tag_of(int tag) { return tag < 0 ? wire::any : tag; }

/// Only for arguments that a call has accepted: asking about others could end the program.
inline std::uint64_t bytes_of(MPI_Count count, MPI_Datatype type) {
  MPI_Count size = 0;
  if (count > 0 && type != library.no_type) library.Type_size_x(type, &size);
  return size > 0 ? count * size : 0;
}

/// Records the world and this rank's place in it.
void define_world(Thread& thread, std::int64_t time_ns);

/// Fills in who the communicator's members are, without communicating.
void describe(MPI_Comm communicator, wire::DefinitionRecord& definition);

/// Room for `count` items, on the stack if they are few. `data` is null if there is no memory.
template <class Item>
class Scratch {
 public:
  explicit Scratch(int count)
      : data_(count <= few ? near_ : static_cast<Item*>(__builtin_calloc(count, sizeof(Item)))) {}
  ~Scratch() {
    if (data_ != near_) __builtin_free(data_);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  Item* data() { return data_; }
  Item& operator[](int index) { return data_[index]; }

 private:
  static constexpr int few = 32;
  Item near_[few];
  Item* data_;
};

/// How many ranks a neighbourhood collective receives from, and which. `room` is that many and the number that it
/// sends to.
int count_sources(MPI_Comm communicator, int& room);
void list_sources(MPI_Comm communicator, int count, int room, int* sources);

}  // namespace culprit::runtime::mpi
