#include <sys/mman.h>
#include <x86intrin.h>

#include <algorithm>
#include <cstring>

#include "base/units.hpp"
#include "live/probes/assembler_x86_64.hpp"
#include "live/probes/hooks.hpp"

// The numbers are those of hooks.hpp. The probed code's stack pointer is 176 bytes up.
asm(R"(
  .pushsection .rodata
  .intel_syntax noprefix
  .macro culprit_begin
    push rax
    lahf
    seto al
    push rax
    push rdx
    push rcx
    mov rdx, qword ptr fs:[0]
    movabs rax, 0x9E3779B97F4A7C15
    imul rax, rdx
    shr rax, 55
    lea rcx, [rip + .Lculprit_hooks + 0xE0000]
    cmp [rcx + rax * 8], rdx
    je 9f
    call .Lculprit_claim
  9:
    shl rax, 15
    lea rcx, [rcx + rax + 0x1000]
  .endm
  .macro culprit_end
    pop rcx
    pop rdx
    pop rax
    add al, 127
    sahf
    pop rax
    ret
  .endm
  .macro culprit_ticks
    rdtsc
    shl rdx, 32
    or rax, rdx
  .endm

  .balign 64
  .globl culprit_hooks, culprit_hook_offsets
  .hidden culprit_hooks, culprit_hook_offsets
culprit_hooks:
.Lculprit_hooks:
  culprit_begin
  add rsi, rcx
  inc qword ptr [rsi]
  culprit_end

  .balign 64
.Lculprit_enter:
  culprit_begin
  add rsi, rcx
  inc qword ptr [rsi]
  lea rax, [rsp + 176]
  cmp qword ptr [rsi + 16], 0
  je 1f
  cmp rax, [rsi + 24]  # From no deeper in the stack, the call before was left by an exception.
  jb 2f
  mov qword ptr [rsi + 16], 0
1:
  mov [rsi + 24], rax
  mov rax, [rax]
  mov [rsi + 32], rax
  inc qword ptr [rsi + 56]
  culprit_ticks
  mov [rsi + 16], rax
2:
  culprit_end

  .balign 64
.Lculprit_leave:
  culprit_begin
  add rsi, rcx
  push rdi
  call .Lculprit_close
1:
  mov rsi, [rsi + 48]
  test rsi, rsi
  jz 2f
  add rsi, rcx
  call .Lculprit_close
  test rdi, rdi
  jnz 1b
2:
  pop rdi
  culprit_end

.Lculprit_close:  # Leaves 0 in rdi unless the cell's call ends here.
  xor edi, edi
  lea rax, [rsp + 192]
  cmp rax, [rsi + 24]
  jne 1f
  add rdi, [rsi + 16]
  jz 1f
  mov qword ptr [rsi + 16], 0
  culprit_ticks
  mov edx, [rcx]  # If the latest note is of this call, it gets the times.
  dec edx
  movzx edx, dl
  shl edx, 6
  sub rsi, rcx
  cmp [rcx + rdx + 0x4006], si
  jne 2f
  cmp qword ptr [rcx + rdx + 0x4038], 0
  jne 2f
  mov [rcx + rdx + 0x4030], rdi
  mov [rcx + rdx + 0x4038], rax
2:
  add rsi, rcx
  sub rax, rdi
  add [rsi + 8], rax
  inc qword ptr [rsi + 40]
1:
  ret

  .balign 64
.Lculprit_hand_over:
  culprit_begin
  mov eax, esi
  shr eax, 16
  movzx esi, si
  mov [rcx + rax + 48], rsi
  culprit_end

  .balign 64
.Lculprit_note:
  culprit_begin
  movzx eax, byte ptr [rcx]
  shl eax, 6
  lea rax, [rcx + rax + 0x4000]
  mov rdx, [rsp + 176]
  mov [rax], rdx
  mov [rax + 6], si
  mov [rax + 8], rdi
  mov rdx, [rsp + 40]
  mov [rax + 16], rdx
  mov rdx, [rsp + 8]
  mov [rax + 24], rdx
  mov rdx, [rsp]
  mov [rax + 32], rdx
  mov [rax + 40], r8
  mov qword ptr [rax + 56], 0
  inc qword ptr [rcx]
  culprit_end

.Lculprit_claim:  # From the slot in rax, finds or takes one for the key in rdx.
  push rbx
  push rdi
  mov ebx, eax
  mov edi, 64
1:
  mov rax, [rcx + rbx * 8]
  cmp rax, rdx
  je 3f
  test rax, rax
  jnz 2f
  lock cmpxchg [rcx + rbx * 8], rdx
  je 3f
2:
  inc ebx
  and ebx, 511
  dec edi
  jnz 1b
  mov ebx, 512
3:
  mov eax, ebx
  pop rdi
  pop rbx
  ret
.Lculprit_end:

  .balign 4
culprit_hook_offsets:
  .long 0, .Lculprit_enter - .Lculprit_hooks, .Lculprit_leave - .Lculprit_hooks
  .long .Lculprit_hand_over - .Lculprit_hooks, .Lculprit_note - .Lculprit_hooks, .Lculprit_end - .Lculprit_hooks
  .att_syntax
  .popsection
)");

extern "C" const char culprit_hooks[];
extern "C" const std::uint32_t culprit_hook_offsets[];

namespace culprit::live {
namespace {

static_assert(keys_offset - hooks_offset == 0xE0000 && sizeof(Cell) * cell_count == 0x4000 && sizeof(Note) == 64);

constexpr std::size_t hook_kinds = 5;
/// For a system that lets us run no code of our own making.
constexpr std::array<double, hook_kinds> usual_costs{4, 20, 20, 4, 6};

/// The least time for a function that jumps to these hooks and back, as a probed one does.
double time_calls(char* region, std::initializer_list<Hook> hooks) {
  const auto base = reinterpret_cast<std::uint64_t>(region);
  Assembler code(base + code_offset);
  for (const Hook hook : hooks) {
    code.jump(code.here() + 5);
    code.hook(base + offset_of(hook), sizeof(Cell));
    code.jump(code.here() + 5);
  }
  code.bytes({0xC3});
  mprotect(region, keys_offset, PROT_READ | PROT_WRITE);
  hook_code().copy(region + hooks_offset, hook_code().size());
  code.text().copy(region + code_offset, code.text().size());
  if (mprotect(region, keys_offset, PROT_READ | PROT_EXEC) != 0) return 0;
  constexpr int calls = 2000;
  Ns least = second;
  for (int round = 0; round < 5; ++round) {
    const Ns begin = monotonic_now();
    for (int i = 0; i < calls; ++i) reinterpret_cast<void (*)()>(base + code_offset)();
    least = std::min(least, monotonic_now() - begin);
  }
  return static_cast<double>(least) / calls;
}

std::array<double, hook_kinds> calibrate() {
  void* mapping =
      mmap(nullptr, region_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return usual_costs;
  auto* region = static_cast<char*>(mapping);
  const double count = time_calls(region, {Hook::count});
  const double pair = time_calls(region, {Hook::enter, Hook::leave});
  const double note = time_calls(region, {Hook::note});
  munmap(mapping, region_bytes);
  return count > 0 ? std::array{count, pair / 2, pair / 2, count, note} : usual_costs;
}

}  // namespace

std::string_view hook_code() { return {culprit_hooks, culprit_hook_offsets[hook_kinds]}; }

std::uint64_t offset_of(Hook hook) { return hooks_offset + culprit_hook_offsets[static_cast<std::size_t>(hook)]; }

double nanoseconds_for(Hook hook) {
  static const std::array<double, hook_kinds> costs = calibrate();
  return costs[static_cast<std::size_t>(hook)];
}

std::uint64_t read_ticks() { return __rdtsc(); }

}  // namespace culprit::live
