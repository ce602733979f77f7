! A triangular loop in a module's procedure.
module mesh
  implicit none
contains
  subroutine sweep(x)
    real(8) :: x(200)
    integer :: i, j
    !$omp parallel do private(j)
    do i = 1, size(x)
      do j = 1, i * 600
        x(i) = x(i) * 0.5d0 + 1
      end do
    end do
  end subroutine
end module

program triangle
  use mesh
  real(8) :: x(200) = 0
  integer :: step
  do step = 1, 25
    call sweep(x)
  end do
  print *, x(1)
end program
