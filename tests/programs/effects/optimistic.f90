! Two threads update one version optimistically, and mark each attempt. It prints how often they had to retry.
module books
  use culprit
  implicit none
  integer :: version = 0
contains
  subroutine settle()
    real(8), volatile :: amount
    integer :: i
    amount = 0
    do i = 1, 1000000
      amount = amount + i
    end do
  end subroutine

  subroutine update(retries)
    integer, intent(inout) :: retries
    character(len=16) :: name
    integer :: seen
    logical :: has_won
    name = "ledger"
    do
      call culprit_transaction_begin(name)
      !$omp atomic read
      seen = version
      call settle()
      !$omp critical
      has_won = version == seen
      if (has_won) version = seen + 1
      !$omp end critical
      if (has_won) exit
      call culprit_transaction_abort(name)
      retries = retries + 1
    end do
    call culprit_transaction_commit("ledger")
  end subroutine
end module

program optimistic
  use books
  implicit none
  integer :: retries, round
  retries = 0
  !$omp parallel num_threads(2) reduction(+:retries) private(round)
  do round = 1, 30
    call update(retries)
  end do
  !$omp end parallel
  print *, retries
end program
