// A stub for each Redirection. It notes which one that is and jumps to its target, so it needs no types and leaves no
// frame. The calling convention leaves r10 and r11 free between functions.

#include "runtime/binding/libraries.hpp"

static_assert(sizeof(culprit::runtime::Redirection) == 48 && sizeof(culprit::runtime::Binding) == 24);

#define TEXT_OF(number) #number
#define VALUE_OF(macro) TEXT_OF(macro)

asm(R"(
  .pushsection .text
  .globl culprit_stubs
  .hidden culprit_stubs
  .type culprit_stubs, @function
  .balign 32
culprit_stubs:
  .cfi_startproc
  .set culprit_stub, 0
  .rept )" VALUE_OF(CULPRIT_MOST_REDIRECTIONS) R"(
  endbr64
  lea culprit_redirections + 48 * culprit_stub(%rip), %r11
  mov culprit_entered@gottpoff(%rip), %r10
  mov %r11, %fs:(%r10)
  jmp *24(%r11)
  .balign 32
  .set culprit_stub, culprit_stub + 1
  .endr
  .cfi_endproc
  .size culprit_stubs, . - culprit_stubs
  .popsection
)");
