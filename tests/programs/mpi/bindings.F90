! The same exchange through each of the three bindings. Rank 0 has more to do.
program bindings
#if BINDING == 1
  use mpi
#elif BINDING == 2
  use mpi_f08
#endif
  use culprit
  implicit none
#if BINDING == 0
  include 'mpif.h'
#endif
#if BINDING == 2
  type(MPI_Request) :: requests(2)
#else
  integer :: requests(2)
#endif
  integer :: rank, error, step, total(1), got(1), own(1)
  real(8) :: x = 1

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  own = rank + 1
  call culprit_phase_begin("stepping")
  do step = 1, 10
    call smooth(merge(12000000, 2000000, rank == 0), x)
    call MPI_Irecv(got, 1, MPI_INTEGER, MPI_ANY_SOURCE, step, MPI_COMM_WORLD, requests(1), error)
    call MPI_Isend(own, 1, MPI_INTEGER, 1 - rank, step, MPI_COMM_WORLD, requests(2), error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    total = got
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    if (rank == 0) call culprit_progress("step")
  end do
  call culprit_phase_end("stepping")
  if (rank == 0) print *, total, x > 0
  call MPI_Finalize(error)
end program

subroutine smooth(steps, x)
  implicit none
  integer :: steps, i
  real(8) :: x
  do i = 1, steps
    x = x * 0.5d0 + 1
  end do
end subroutine
