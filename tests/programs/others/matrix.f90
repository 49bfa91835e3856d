module algebra
  implicit none
contains
  pure function trace(matrix) result(total)
    real(8), intent(in) :: matrix(:, :)
    real(8) :: total
    integer :: i
    total = sum([(matrix(i, i), i = 1, size(matrix, 1))])
  end function
end module

program main
  use algebra
  implicit none
  real(8), allocatable :: a(:, :)
  complex(8) :: z
  integer :: i
  a = reshape([(real(i, 8), i = 1, 9)], [3, 3])
  z = cmplx(a(1, 1), a(2, 1), 8) * cmplx(a(3, 1), a(1, 2), 8)
  print '(a, 3i5)', trim('trace  '), nint(trace(matmul(a, transpose(a)))), nint(real(z)), nint(sqrt(a(3, 3))) ** 3
end program
