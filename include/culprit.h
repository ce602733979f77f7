#ifndef CULPRIT_H
#define CULPRIT_H

/* Optional marks that tell Culprit what a program is doing. There is nothing to link. Without Culprit, a mark is one
   load and one branch that is never taken. Names are copied, and cut to 63 bytes. */

#if defined(__linux__) && defined(__x86_64__) && defined(__GNUC__) && !defined(CULPRIT_DISABLE)
static __inline__ void culprit_mark_(int kind, const char* name) {
  /* Through the global offset table, since a linker sets a weak function's address to 0 in a fixed executable. */
  void (*mark)(int, const char*);
  __asm__(".weak culprit_mark_v1\n\t{movq culprit_mark_v1@GOTPCREL(%%rip), %0|mov %0, [rip + culprit_mark_v1@GOTPCREL]}"
          : "=r"(mark));
  if (__builtin_expect(!!mark, 0)) mark(kind, name);
}
#else
#define culprit_mark_(kind, name) ((void)(kind), (void)(name))
#endif

/* A phase is a stretch of the calling thread's run, such as "setup" or "solve". Phases may nest. */
#define culprit_phase_begin(name) culprit_mark_(0, name)
#define culprit_phase_end(name) culprit_mark_(1, name)

/* The calling thread is in this state until it names another. */
#define culprit_state(name) culprit_mark_(2, name)

/* One unit of useful work is done, such as a request or a time step. Gains are then also given as throughput. */
#define culprit_progress(name) culprit_mark_(3, name)

#endif
