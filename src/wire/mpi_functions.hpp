#pragma once

// Every MPI function that is wrapped. A function's place in the list is part of the recording format: add at the end.
//
// A row gives the name, its forms, and the handler in runtime/mpi with the positions of the arguments that it needs.
// The forms are 0 for MPI_name alone, 1 if MPI 4 also has MPI_name_c for large counts, and 2 for an extension, whose
// row X_name stands for MPIX_name.

#include <array>
#include <cstdint>

// clang-format off
#define CULPRIT_MPI_FUNCTIONS(X) \
  X(Init, 0, Init) \
  X(Init_thread, 0, Init) \
  X(Finalize, 0, Finalize) \
  \
  X(Send, 1, Send<0>) \
  X(Bsend, 1, Send<buffered>) \
  X(Ssend, 1, Send<synchronous>) \
  X(Rsend, 1, Send<0>) \
  X(Isend, 1, Send<0>) \
  X(Ibsend, 1, Send<buffered>) \
  X(Issend, 1, Send<synchronous>) \
  X(Irsend, 1, Send<0>) \
  X(Recv, 1, Receive<3, 4, 5>) \
  X(Irecv, 1, Receive<3, 4, 5>) \
  X(Sendrecv, 1, SendReceive<8, 9, 10>) \
  X(Sendrecv_replace, 1, SendReceive<5, 6, 7>) \
  X(Probe, 0, Receive<0, 1, 2, Role::probe>) \
  X(Iprobe, 0, TryProbe<Role::probe>) \
  X(Mprobe, 0, Receive<0, 1, 2>) \
  X(Improbe, 0, TryProbe<Role::receive>) \
  X(Mrecv, 1, Local<Size<1, 2>>) \
  X(Imrecv, 1, Local<Size<1, 2>>) \
  X(Send_init, 1, Persist<Definition::sending, 0>) \
  X(Bsend_init, 1, Persist<Definition::sending, buffered>) \
  X(Ssend_init, 1, Persist<Definition::sending, synchronous>) \
  X(Rsend_init, 1, Persist<Definition::sending, 0>) \
  X(Recv_init, 1, Persist<Definition::receiving, 0>) \
  X(Start, 0, Start) \
  X(Startall, 0, Start) \
  X(Wait, 0, CompleteOne) \
  X(Test, 0, CompleteOne) \
  X(Waitany, 0, CompleteAny) \
  X(Testany, 0, CompleteAny) \
  X(Waitall, 0, CompleteAll) \
  X(Testall, 0, CompleteAll) \
  X(Waitsome, 0, CompleteSome<false>) \
  X(Testsome, 0, CompleteSome<true>) \
  X(Request_get_status, 0, Peek) \
  X(Request_free, 0, FreeRequest) \
  X(Cancel, 0, Cancel) \
  \
  X(Barrier, 0, Collective<Role::barrier, 0>) \
  X(Ibarrier, 0, Collective<Role::barrier, 0>) \
  X(Bcast, 1, Collective<Role::one_to_all, 4, Size<1, 2>, 3>) \
  X(Ibcast, 1, Collective<Role::one_to_all, 4, Size<1, 2>, 3>) \
  X(Scatter, 1, Collective<Role::one_to_all, 7, Size<4, 5, 3>, 6>) \
  X(Iscatter, 1, Collective<Role::one_to_all, 7, Size<4, 5, 3>, 6>) \
  X(Scatterv, 1, Collective<Role::one_to_all, 8, Size<5, 6, 4>, 7>) \
  X(Iscatterv, 1, Collective<Role::one_to_all, 8, Size<5, 6, 4>, 7>) \
  X(Reduce, 1, Collective<Role::all_to_one, 6, Size<2, 3>, 5>) \
  X(Ireduce, 1, Collective<Role::all_to_one, 6, Size<2, 3>, 5>) \
  X(Gather, 1, Collective<Role::all_to_one, 7, Size<1, 2, 0>, 6>) \
  X(Igather, 1, Collective<Role::all_to_one, 7, Size<1, 2, 0>, 6>) \
  X(Gatherv, 1, Collective<Role::all_to_one, 8, Size<1, 2, 0>, 7>) \
  X(Igatherv, 1, Collective<Role::all_to_one, 8, Size<1, 2, 0>, 7>) \
  X(Allreduce, 1, Collective<Role::all_to_all, 5, Size<2, 3>>) \
  X(Iallreduce, 1, Collective<Role::all_to_all, 5, Size<2, 3>>) \
  X(Allgather, 1, Collective<Role::all_to_all, 6, FromEach<4, 5>>) \
  X(Iallgather, 1, Collective<Role::all_to_all, 6, FromEach<4, 5>>) \
  X(Allgatherv, 1, Collective<Role::all_to_all, 7, FromEach<4, 6>>) \
  X(Iallgatherv, 1, Collective<Role::all_to_all, 7, FromEach<4, 6>>) \
  X(Alltoall, 1, Collective<Role::all_to_all, 6, FromEach<4, 5>>) \
  X(Ialltoall, 1, Collective<Role::all_to_all, 6, FromEach<4, 5>>) \
  X(Alltoallv, 1, Collective<Role::all_to_all, 8, FromEach<5, 7>>) \
  X(Ialltoallv, 1, Collective<Role::all_to_all, 8, FromEach<5, 7>>) \
  X(Alltoallw, 1, Collective<Role::all_to_all, 8, FromEach<5, 7>>) \
  X(Ialltoallw, 1, Collective<Role::all_to_all, 8, FromEach<5, 7>>) \
  X(Reduce_scatter, 1, Collective<Role::all_to_all, 5, FromOwnGroup<2, 3>>) \
  X(Ireduce_scatter, 1, Collective<Role::all_to_all, 5, FromOwnGroup<2, 3>>) \
  X(Reduce_scatter_block, 1, Collective<Role::all_to_all, 5, FromOwnGroup<2, 3>>) \
  X(Ireduce_scatter_block, 1, Collective<Role::all_to_all, 5, FromOwnGroup<2, 3>>) \
  X(Scan, 1, Collective<Role::scan, 5, Size<2, 3>>) \
  X(Iscan, 1, Collective<Role::scan, 5, Size<2, 3>>) \
  X(Exscan, 1, Collective<Role::scan, 5, Size<2, 3>>) \
  X(Iexscan, 1, Collective<Role::scan, 5, Size<2, 3>>) \
  X(Neighbor_allgather, 1, Neighbours<6, 4, 5>) \
  X(Ineighbor_allgather, 1, Neighbours<6, 4, 5>) \
  X(Neighbor_allgatherv, 1, Neighbours<7, 4, 6>) \
  X(Ineighbor_allgatherv, 1, Neighbours<7, 4, 6>) \
  X(Neighbor_alltoall, 1, Neighbours<6, 4, 5>) \
  X(Ineighbor_alltoall, 1, Neighbours<6, 4, 5>) \
  X(Neighbor_alltoallv, 1, Neighbours<8, 5, 7>) \
  X(Ineighbor_alltoallv, 1, Neighbours<8, 5, 7>) \
  X(Neighbor_alltoallw, 1, Neighbours<8, 5, 7>) \
  X(Ineighbor_alltoallw, 1, Neighbours<8, 5, 7>) \
  \
  X(Comm_dup, 0, Derive<0, 1>) \
  X(Comm_dup_with_info, 0, Derive<0, 2>) \
  X(Comm_idup, 0, Derive<0, 1>) \
  X(Comm_create, 0, Derive<0, 2>) \
  X(Comm_split, 0, Derive<0, 3>) \
  X(Comm_split_type, 0, Derive<0, 4>) \
  X(Cart_create, 0, Derive<0, 5>) \
  X(Cart_sub, 0, Derive<0, 2>) \
  X(Graph_create, 0, Derive<0, 5>) \
  X(Dist_graph_create, 0, Derive<0, 8>) \
  X(Dist_graph_create_adjacent, 0, Derive<0, 9>) \
  X(Intercomm_merge, 0, Derive<0, 2>) \
  X(Comm_create_group, 0, Assemble<2, 3>) \
  X(Intercomm_create, 0, Assemble<-1, 5>) \
  X(Comm_free, 0, Free<Role::local>) \
  X(Comm_disconnect, 0, Free<Role::local>) \
  \
  X(Win_create, 1, Derive<4, 5, Definition::window>) \
  X(Win_allocate, 1, Derive<3, 5, Definition::window>) \
  X(Win_allocate_shared, 1, Derive<3, 5, Definition::window>) \
  X(Win_create_dynamic, 0, Derive<1, 2, Definition::window>) \
  X(Win_free, 0, Free<Role::fence>) \
  X(Win_fence, 0, OnWindow<Role::fence, 1>) \
  X(Win_post, 0, OpenEpoch<Role::expose>) \
  X(Win_start, 0, OpenEpoch<Role::access>) \
  X(Win_complete, 0, OnWindow<Role::end_access, 0>) \
  X(Win_wait, 0, OnWindow<Role::end_exposure, 0>) \
  X(Win_test, 0, TestWindow) \
  X(Win_lock, 0, LockWindow) \
  X(Win_unlock, 0, OnWindow<Role::unlock, 1, 0>) \
  X(Win_lock_all, 0, OnWindow<Role::remote, 1>) \
  X(Win_unlock_all, 0, OnWindow<Role::remote, 0>) \
  X(Win_flush, 0, OnWindow<Role::remote, 1, 0>) \
  X(Win_flush_local, 0, OnWindow<Role::remote, 1, 0>) \
  X(Win_flush_all, 0, OnWindow<Role::remote, 0>) \
  X(Win_flush_local_all, 0, OnWindow<Role::remote, 0>) \
  X(Put, 1, OnWindow<Role::remote, 7, 3, Size<5, 6>>) \
  X(Rput, 1, OnWindow<Role::remote, 7, 3, Size<5, 6>>) \
  X(Get, 1, OnWindow<Role::remote, 7, 3, Size<5, 6>>) \
  X(Rget, 1, OnWindow<Role::remote, 7, 3, Size<5, 6>>) \
  X(Accumulate, 1, OnWindow<Role::remote, 8, 3, Size<5, 6>>) \
  X(Raccumulate, 1, OnWindow<Role::remote, 8, 3, Size<5, 6>>) \
  X(Get_accumulate, 1, OnWindow<Role::remote, 11, 6, Size<8, 9>>) \
  X(Rget_accumulate, 1, OnWindow<Role::remote, 11, 6, Size<8, 9>>) \
  X(Fetch_and_op, 0, OnWindow<Role::remote, 6, 3>) \
  X(Compare_and_swap, 0, OnWindow<Role::remote, 6, 4>) \
  \
  X(File_open, 0, Derive<0, 4, Definition::file>) \
  X(File_close, 0, Free<Role::collective_io>) \
  X(File_sync, 0, OnFile<Role::collective_io>) \
  X(File_set_view, 0, OnFile<Role::collective_io>) \
  X(File_set_size, 0, OnFile<Role::collective_io>) \
  X(File_preallocate, 0, OnFile<Role::collective_io>) \
  X(File_seek_shared, 0, OnFile<Role::collective_io>) \
  CULPRIT_MPI_FILE_FUNCTIONS(X, read) \
  CULPRIT_MPI_FILE_FUNCTIONS(X, write) \
  \
  X(Isendrecv, 1, SendReceive<8, 9, 10>) \
  X(Isendrecv_replace, 1, SendReceive<5, 6, 7>) \
  X(Psend_init, 0, Partition<Definition::sending>) \
  X(Precv_init, 0, Partition<Definition::receiving>) \
  X(Pready, 0, Ready) \
  X(Pready_range, 0, Ready) \
  X(Pready_list, 0, Ready) \
  X(Parrived, 0, TestPartition) \
  X(Request_get_status_any, 0, Peek) \
  X(Request_get_status_all, 0, Peek) \
  X(Request_get_status_some, 0, Peek) \
  X(Comm_idup_with_info, 0, Derive<0, 2>) \
  X(Comm_create_from_group, 0, Assemble<-1, 4>) \
  X(Intercomm_create_from_groups, 0, Assemble<-1, 7>) \
  CULPRIT_MPI_PERSISTENT_COLLECTIVES(X, , 0, 1) \
  CULPRIT_MPI_PERSISTENT_COLLECTIVES(X, X_, 2, 2)

#define CULPRIT_MPI_PERSISTENT_COLLECTIVES(X, prefix, plain, large) \
  X(prefix##Barrier_init, plain, Prepare<Collective<Role::barrier, 0>>) \
  X(prefix##Bcast_init, large, Prepare<Collective<Role::one_to_all, 4, Size<1, 2>, 3>>) \
  X(prefix##Scatter_init, large, Prepare<Collective<Role::one_to_all, 7, Size<4, 5, 3>, 6>>) \
  X(prefix##Scatterv_init, large, Prepare<Collective<Role::one_to_all, 8, Size<5, 6, 4>, 7>>) \
  X(prefix##Reduce_init, large, Prepare<Collective<Role::all_to_one, 6, Size<2, 3>, 5>>) \
  X(prefix##Gather_init, large, Prepare<Collective<Role::all_to_one, 7, Size<1, 2, 0>, 6>>) \
  X(prefix##Gatherv_init, large, Prepare<Collective<Role::all_to_one, 8, Size<1, 2, 0>, 7>>) \
  X(prefix##Allreduce_init, large, Prepare<Collective<Role::all_to_all, 5, Size<2, 3>>>) \
  X(prefix##Allgather_init, large, Prepare<Collective<Role::all_to_all, 6, FromEach<4, 5>>>) \
  X(prefix##Allgatherv_init, large, Prepare<Collective<Role::all_to_all, 7, FromEach<4, 6>>>) \
  X(prefix##Alltoall_init, large, Prepare<Collective<Role::all_to_all, 6, FromEach<4, 5>>>) \
  X(prefix##Alltoallv_init, large, Prepare<Collective<Role::all_to_all, 8, FromEach<5, 7>>>) \
  X(prefix##Alltoallw_init, large, Prepare<Collective<Role::all_to_all, 8, FromEach<5, 7>>>) \
  X(prefix##Reduce_scatter_init, large, Prepare<Collective<Role::all_to_all, 5, FromOwnGroup<2, 3>>>) \
  X(prefix##Reduce_scatter_block_init, large, Prepare<Collective<Role::all_to_all, 5, FromOwnGroup<2, 3>>>) \
  X(prefix##Scan_init, large, Prepare<Collective<Role::scan, 5, Size<2, 3>>>) \
  X(prefix##Exscan_init, large, Prepare<Collective<Role::scan, 5, Size<2, 3>>>) \
  X(prefix##Neighbor_allgather_init, large, Prepare<Neighbours<6, 4, 5>>) \
  X(prefix##Neighbor_allgatherv_init, large, Prepare<Neighbours<7, 4, 6>>) \
  X(prefix##Neighbor_alltoall_init, large, Prepare<Neighbours<6, 4, 5>>) \
  X(prefix##Neighbor_alltoallv_init, large, Prepare<Neighbours<8, 5, 7>>) \
  X(prefix##Neighbor_alltoallw_init, large, Prepare<Neighbours<8, 5, 7>>)

#define CULPRIT_MPI_FILE_FUNCTIONS(X, verb) \
  X(File_##verb, 1, OnFile<Role::io>) \
  X(File_##verb##_at, 1, OnFile<Role::io>) \
  X(File_##verb##_shared, 1, OnFile<Role::io>) \
  X(File_i##verb, 1, OnFile<Role::io>) \
  X(File_i##verb##_at, 1, OnFile<Role::io>) \
  X(File_i##verb##_shared, 1, OnFile<Role::io>) \
  X(File_##verb##_all, 1, OnFile<Role::collective_io>) \
  X(File_##verb##_at_all, 1, OnFile<Role::collective_io>) \
  X(File_##verb##_ordered, 1, OnFile<Role::collective_io>) \
  X(File_i##verb##_all, 1, OnFile<Role::collective_io>) \
  X(File_i##verb##_at_all, 1, OnFile<Role::collective_io>) \
  X(File_##verb##_all_begin, 1, OnFile<Role::collective_io>) \
  X(File_##verb##_at_all_begin, 1, OnFile<Role::collective_io>) \
  X(File_##verb##_ordered_begin, 1, OnFile<Role::collective_io>) \
  X(File_##verb##_all_end, 0, OnFile<Role::collective_io>) \
  X(File_##verb##_at_all_end, 0, OnFile<Role::collective_io>) \
  X(File_##verb##_ordered_end, 0, OnFile<Role::collective_io>)
// clang-format on

namespace culprit::wire {

#define CULPRIT_AS_ENUMERATOR(name, ...) name,
enum class MpiFunction : std::uint16_t { CULPRIT_MPI_FUNCTIONS(CULPRIT_AS_ENUMERATOR) };
#undef CULPRIT_AS_ENUMERATOR

#define CULPRIT_AS_NAME(name, forms, ...) ((forms) == 2 ? "MPI" #name : "MPI_" #name),
inline constexpr std::array mpi_names{CULPRIT_MPI_FUNCTIONS(CULPRIT_AS_NAME)};
#undef CULPRIT_AS_NAME

}  // namespace culprit::wire
