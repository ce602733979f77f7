! Rank 0 comes late to a persistent collective, through mpif.h or mpi_f08. Open MPI 4 has those as an extension.
program persistent
#if BINDING == 1
  use mpi_f08
#if EXTENSION
  use mpi_f08_ext
#endif
#endif
  implicit none
#if BINDING == 1
  type(MPI_Request) :: request
#else
  include 'mpif.h'
  integer :: request
#endif
#if EXTENSION
#define MPI_Allreduce_init MPIX_Allreduce_init
#endif
  integer :: rank, error
  integer, asynchronous :: own(1), total(1)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  own = rank + 1
  call MPI_Allreduce_init(own, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, request, error)
  if (rank == 0) call execute_command_line("sleep 0.3")
  call MPI_Start(request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  if (rank == 0) print *, total
  call MPI_Request_free(request, error)
  call MPI_Finalize(error)
end program
