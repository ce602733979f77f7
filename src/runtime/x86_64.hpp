#pragma once

#include <ucontext.h>

#include <cstddef>
#include <cstdint>

#include "wire/x86_64.hpp"

/// The Origin of the wrapper in which it stands.
#define CULPRIT_HERE ::culprit::runtime::origin_of(::culprit::runtime::here(), __builtin_frame_address(0))

namespace culprit::runtime {

/// Which wrapper was called, and its caller's registers: enough to unwind from there.
struct Origin {
  std::uint64_t wrapper;
  std::uint64_t caller;
  std::uint64_t stack;
  std::uint64_t frame;
};

/// An address in the calling function.
[[gnu::always_inline]] inline std::uint64_t here() {
  std::uint64_t address = 0;
  asm volatile("lea 0(%%rip), %0" : "=r"(address));
  return address;
}

/// `frame` is the wrapper's, or that of a function which the wrapper has tail-called.
[[gnu::always_inline]] inline Origin origin_of(std::uint64_t wrapper, const void* frame) {
  const auto* saved = static_cast<const std::uint64_t*>(frame);
  return {wrapper, saved[1], reinterpret_cast<std::uint64_t>(saved + 2), saved[0]};
}

[[gnu::always_inline]] inline std::uint64_t ticks() { return __builtin_ia32_rdtsc(); }

[[gnu::always_inline]] inline void prefetch_for_writing(const void* address) {
  asm volatile("prefetchw (%0)" : : "r"(address));
}

/// A system call that leaves errno alone, is no cancellation point, and cannot be interposed. Errors are negative.
template <class A = long, class B = long, class C = long, class D = long, class E = long, class F = long>
long raw_syscall(long number, A a = 0, B b = 0, C c = 0, D d = 0, E e = 0, F f = 0) {
  register long fourth asm("r10") = (long)d;
  register long fifth asm("r8") = (long)e;
  register long sixth asm("r9") = (long)f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"((long)a), "S"((long)b), "d"((long)c), "r"(fourth), "r"(fifth), "r"(sixth)
               : "rcx", "r11", "memory");
  return number;
}

/// Not memcpy, which AddressSanitizer intercepts and would report for crossing a frame's red zones.
inline void copy_bytes(void* to, const void* from, std::size_t count) {
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
}

inline wire::Registers registers_of(const ucontext_t& context) {
  constexpr std::array order{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
                             REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  wire::Registers registers;
  for (std::size_t i = 0; i < order.size(); ++i) registers[i] = context.uc_mcontext.gregs[order[i]];
  return registers;
}

/// Whether a signal came on the way back from a fault, for which the processor sets the resume flag.
inline bool follows_fault(const ucontext_t& context) { return (context.uc_mcontext.gregs[REG_EFL] & 0x10000) != 0; }

}  // namespace culprit::runtime
