// Where an MPI function's stub leads until the library's first call. It saves the arguments around culprit_mpi_bind,
// and goes on to the function that this returns. No MPI function takes a floating-point argument.

asm(R"(
  .pushsection .text
  .globl culprit_mpi_first_call
  .hidden culprit_mpi_first_call
  .type culprit_mpi_first_call, @function
culprit_mpi_first_call:
  .cfi_startproc
  endbr64
  .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
  push %\register
  .cfi_adjust_cfa_offset 8
  .endr
  call culprit_mpi_bind
  mov %rax, %r11
  .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
  pop %\register
  .cfi_adjust_cfa_offset -8
  .endr
  jmp *%r11
  .cfi_endproc
  .size culprit_mpi_first_call, . - culprit_mpi_first_call
  .popsection
)");
