#pragma once

// The types of the functions that are newer than this MPI's header, as the standard gives them. A shim that was built
// for Open MPI 4 also serves Open MPI 5, which has more functions. These declarations hide any that the header has,
// and are never defined: a wrapper is offered only where the loaded library has the function.

#include "runtime/mpi/shim/library.hpp"

namespace culprit::runtime::mpi {

template <class Signature>
struct Variants;

template <class... Arguments>
struct Variants<int(Arguments...)> {
  template <class Argument>
  using Wide = std::conditional_t<std::is_same_v<Argument, int>, MPI_Count,
                                  std::conditional_t<std::is_same_v<Argument, const int*>, const MPI_Count*, Argument>>;

  using Persistent = int(Arguments..., MPI_Info, MPI_Request*);
  /// Ranks and tags widen too. Each argument has a word to itself, so they reach the library unchanged, and handlers
  /// narrow them again. It is right only where no handle is an int.
  using Large = int(Wide<Arguments>...);
};

// clang-format off
#define CULPRIT_MPI_COLLECTIVES(X) \
  X(Barrier) X(Bcast) X(Scatter) X(Scatterv) X(Reduce) X(Gather) X(Gatherv) X(Allreduce) X(Allgather) X(Allgatherv) \
  X(Alltoall) X(Alltoallv) X(Alltoallw) X(Reduce_scatter) X(Reduce_scatter_block) X(Scan) X(Exscan) \
  X(Neighbor_allgather) X(Neighbor_allgatherv) X(Neighbor_alltoall) X(Neighbor_alltoallv) X(Neighbor_alltoallw)
// clang-format on

#define CULPRIT_DECLARE_EXTENSION(name) Variants<decltype(::MPI_##name)>::Persistent MPIX_##name##_init;
CULPRIT_MPI_COLLECTIVES(CULPRIT_DECLARE_EXTENSION)

#if MPI_VERSION < 4
#define CULPRIT_DECLARE_PERSISTENT(name) Variants<decltype(::MPI_##name)>::Persistent MPI_##name##_init;
CULPRIT_MPI_COLLECTIVES(CULPRIT_DECLARE_PERSISTENT)

int MPI_Isendrecv(const void*, int, MPI_Datatype, int, int, void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);
int MPI_Isendrecv_replace(void*, int, MPI_Datatype, int, int, int, int, MPI_Comm, MPI_Request*);
int MPI_Psend_init(const void*, int, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Info, MPI_Request*);
int MPI_Precv_init(void*, int, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Info, MPI_Request*);
int MPI_Pready(int, MPI_Request);
int MPI_Pready_range(int, int, MPI_Request);
int MPI_Pready_list(int, const int*, MPI_Request);
int MPI_Parrived(MPI_Request, int, int*);
int MPI_Comm_idup_with_info(MPI_Comm, MPI_Info, MPI_Comm*, MPI_Request*);
int MPI_Comm_create_from_group(MPI_Group, const char*, MPI_Info, MPI_Errhandler, MPI_Comm*);
int MPI_Intercomm_create_from_groups(MPI_Group, int, MPI_Group, int, const char*, MPI_Info, MPI_Errhandler, MPI_Comm*);
#endif

#if MPI_VERSION < 4 || (MPI_VERSION == 4 && MPI_SUBVERSION == 0)
int MPI_Request_get_status_any(int, const MPI_Request*, int*, int*, MPI_Status*);
int MPI_Request_get_status_all(int, const MPI_Request*, int*, MPI_Status*);
int MPI_Request_get_status_some(int, const MPI_Request*, int*, int*, MPI_Status*);
#endif

}  // namespace culprit::runtime::mpi
