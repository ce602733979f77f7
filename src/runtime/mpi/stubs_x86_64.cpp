// The exported MPI functions. Each jumps through a slot, and so needs no types and leaves no frame.

#include "wire/mpi_functions.hpp"

// An empty slot leads to culprit_mpi_bind, with the arguments saved. No MPI function takes a floating-point one.
asm(R"(
  .pushsection .text
  .type culprit_mpi_first_call, @function
culprit_mpi_first_call:
  .cfi_startproc
  .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
  push %\register
  .cfi_adjust_cfa_offset 8
  .endr
  mov %r11d, %edi
  mov 56(%rsp), %rsi
  call culprit_mpi_bind
  mov %rax, %r11
  .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
  pop %\register
  .cfi_adjust_cfa_offset -8
  .endr
  jmp *%r11
  .cfi_endproc
  .size culprit_mpi_first_call, . - culprit_mpi_first_call

  .set culprit_slot, 0
  .macro culprit_stub name, exported
  .if \exported
  .globl \name
  .type \name, @function
\name:
  .cfi_startproc
  mov culprit_mpi_slots + 8 * culprit_slot(%rip), %r11
  test %r11, %r11
  jz 1f
  jmp *%r11
1:
  mov $culprit_slot, %r11d
  jmp culprit_mpi_first_call
  .cfi_endproc
  .size \name, . - \name
  .endif
  .set culprit_slot, culprit_slot + 1
  .endm
)"
#define STUBS(name, large, ...)           \
  "culprit_stub MPI_" #name               \
  ", 1\n"                                 \
  "culprit_stub PMPI_" #name              \
  ", 1\n"                                 \
  "culprit_stub MPI_" #name "_c, " #large \
  "\n"                                    \
  "culprit_stub PMPI_" #name "_c, " #large "\n"
    CULPRIT_MPI_FUNCTIONS(STUBS) ".popsection");
