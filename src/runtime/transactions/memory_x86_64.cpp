// GCC's transactional memory. To retry, libitm returns from _ITM_beginTransaction again, as longjmp would. So the
// outermost begin is given our own return address, and no frame of ours stays on the stack.

#include <utility>

#include "runtime/binding/libraries.hpp"
#include "runtime/transactions/attempts.hpp"

asm(R"(
  .text
  .globl _ITM_beginTransaction
  .hidden _ITM_beginTransaction
  .type _ITM_beginTransaction, @function
_ITM_beginTransaction:
  .cfi_startproc
  endbr64
  push %rdi
  .cfi_adjust_cfa_offset 8
  lea 8(%rsp), %rdi
  call culprit_before_begin
  pop %rdi
  .cfi_adjust_cfa_offset -8
  jmp *%rax
  .cfi_endproc
  .size _ITM_beginTransaction, . - _ITM_beginTransaction

  .globl culprit_begun
  .hidden culprit_begun
  .type culprit_begun, @function
  .cfi_startproc
  .cfi_undefined rip
  nop
culprit_begun:
  push %rax
  push %rax
  mov %eax, %edi
  lea 16(%rsp), %rsi
  mov %rbp, %rdx
  call culprit_after_begin
  mov %rax, %rcx
  pop %rax
  pop %rax
  jmp *%rcx
  .cfi_endproc
  .size culprit_begun, . - culprit_begun
)");

extern "C" void culprit_begun();
extern "C" void begin_transaction() asm("_ITM_beginTransaction");

namespace culprit::runtime::transactions {
namespace {

constexpr unsigned was_cancelled = 0x10;
constexpr unsigned cancels_all = 0x10;
/// Beginning or committing takes longer only while it waits for another transaction.
constexpr std::int64_t longest_unhindered_ns = 3000;
/// A process's transactions may all conflict, so they have one object.
constexpr std::uint64_t all_memory = 8;

/// The program's, which a fork must not lose.
constinit thread_local std::uint64_t return_address = 0;

bool has_shadow_stack() {
  std::uint64_t pointer = 0;
  asm volatile("rdsspq %0" : "+r"(pointer));  // It does nothing where there is none.
  return pointer != 0;
}

template <class... Arguments>
[[gnu::always_inline]] inline void finish(const Origin& origin, Arguments... arguments) {
  const auto real = reinterpret_cast<void (*)(Arguments...)>(entered->real);
  Thread* thread = this_thread;
  Open* open = thread != nullptr && thread->transactions.depth == 1 ? find_open(*thread, all_memory) : nullptr;
  const std::int64_t end_ns = open != nullptr && open->begin_ns != 0 ? quick_now(*thread) : 0;
  real(arguments...);  // If it fails, it does not return.
  if (thread == nullptr || thread->transactions.depth == 0 || --thread->transactions.depth > 0 || open == nullptr)
    return;
  if (end_ns != 0) announce(*thread, all_memory);
  commit(*thread, origin, System::memory, *open, end_ns);
  if (const std::int64_t now_ns = end_ns != 0 ? quick_now(*thread) : 0; now_ns - end_ns > longest_unhindered_ns)
    lose(*thread, origin, {System::memory, all_memory, end_ns, now_ns});
  end_run(*thread);
}

}  // namespace

extern "C" [[gnu::used]] void* culprit_before_begin(std::uint64_t* slot) {
  void* real = entered->real;
  Thread* thread = recorder_for(wire::transactions);
  if (thread == nullptr || has_shadow_stack() || thread->transactions.depth++ > 0) return real;
  thread->transactions.returns = 0;
  thread->transactions.called_ns = is_timed(*thread) ? quick_now(*thread) : 0;
  return_address = std::exchange(*slot, address_of(&culprit_begun));
  return real;
}

extern "C" [[gnu::used]] std::uint64_t culprit_after_begin(unsigned actions, std::uint64_t stack, std::uint64_t frame) {
  Thread* thread = this_thread;
  if (thread == nullptr || thread->id == 0) return return_address;
  State& state = thread->transactions;
  const Origin origin{address_of(&begin_transaction), return_address, stack, frame};
  const bool is_retry = state.returns++ > 0;
  Open* open = find_open(*thread, all_memory);
  state.depth = (actions & was_cancelled) != 0 ? 0 : 1;
  if (state.depth == 0 && open != nullptr) *open = {};
  if (state.depth == 0) return return_address;
  const std::int64_t now_ns = is_retry || state.called_ns != 0 ? quick_now(*thread) : 0;
  if (is_retry) {
    const std::int64_t from_ns = open != nullptr && open->begin_ns != 0 ? open->begin_ns : now_ns;
    lose(*thread, origin, {System::memory, all_memory, from_ns, now_ns, {1, 0}, now_ns - from_ns});
  } else if (now_ns - state.called_ns > longest_unhindered_ns) {
    lose(*thread, origin, {System::memory, all_memory, state.called_ns, now_ns});
  }
  add_open(*thread, {all_memory, all_memory, now_ns});
  return return_address;
}

CULPRIT_WRAP_LIBRARY(libitm, void, _ITM_commitTransaction, ()) { finish(CULPRIT_HERE); }
CULPRIT_WRAP_LIBRARY(libitm, void, _ITM_commitTransactionEH, (void* exception)) { finish(CULPRIT_HERE, exception); }

CULPRIT_WRAP_LIBRARY(libitm, void, _ITM_abortTransaction, (unsigned reason)) {
  if (this_thread != nullptr && this_thread->transactions.depth > 1 && (reason & cancels_all) == 0)
    --this_thread->transactions.depth;
  reinterpret_cast<void (*)(unsigned)>(entered->real)(reason);
}

CULPRIT_WRAPPERS_OF(libitm)

void wrap_libitm(const Module& module) {
  if (!module.defines("_ITM_beginTransaction")) return;
  Redirector redirector(module);
  redirector.redirect("_ITM_beginTransaction", reinterpret_cast<void*>(&begin_transaction));
  redirector.redirect(wrappers());
}

}  // namespace culprit::runtime::transactions
