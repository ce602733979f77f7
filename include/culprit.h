#ifndef CULPRIT_H
#define CULPRIT_H

/* Optional marks that tell Culprit what a program is doing. There is nothing to link. Without Culprit, a mark is one
   load and one branch that is never taken. Names are copied, and cut to 63 bytes, or a transaction's to 255. */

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

/* An attempt at a transaction, in any system that Culprit does not know by itself. It ends with a commit, or with an
   abort if it has to be made again. Those that can conflict have the same name, in all processes. */
#define culprit_transaction_begin(name) culprit_mark_(4, name)
#define culprit_transaction_commit(name) culprit_mark_(5, name)
#define culprit_transaction_abort(name) culprit_mark_(6, name)

/* CULPRIT_KNOB(variable, low, high), after a global number's definition, offers it for steering within that range.

   culprit_safe_point() is where changes to knobs land, in a program that has one. Call it from one thread, between
   iterations, and equally often on every rank: all ranks then change at the same one. */

struct culprit_knob_ {
  char name[56];
  const volatile void* address;
  double low, high;
  long size, is_real, is_signed;
  long unused[3];
};

enum { culprit_idle_, culprit_held_, culprit_armed_ };

struct culprit_point_ {
  volatile long iteration, state, due, count;
  struct {
    void* volatile address;
    volatile long size, bits;
  } changes[16];
  char decision[608];
};

#if defined(__linux__) && defined(__x86_64__) && defined(__GNUC__) && !defined(CULPRIT_DISABLE) && !defined(__ILP32__)
#ifdef __cplusplus
#define culprit_as_(type, value) static_cast<type>(value)
#define culprit_address_(pointer) reinterpret_cast<long>(pointer)
#else
#define culprit_as_(type, value) ((type)(value))
#define culprit_address_(pointer) ((long)(pointer))
#endif

#define CULPRIT_KNOB(variable, low, high)                                                                              \
  static struct culprit_knob_ culprit_knob_##variable                                                                  \
      __attribute__((used, section("culprit_knobs"), aligned(64))) = {#variable,                                       \
                                                                      &(variable),                                     \
                                                                      (low),                                           \
                                                                      (high),                                          \
                                                                      sizeof(variable),                                \
                                                                      __builtin_classify_type((variable) + 0) == 8,    \
                                                                      culprit_as_(__typeof__((variable) + 0), -1) < 1, \
                                                                      {0, 0, 0}}

/* A system call, so that this header needs no other and errno stays as it is. */
static __inline__ long culprit_ask_(long number, long first, long second, long third) {
  __asm__ __volatile__("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
  return number;
}

static __inline__ void culprit_land_(struct culprit_point_* point) {
  const long pause[2] = {0, 200000};
  long i;
  /* Culprit holds the ranks for the moment that it takes to choose an iteration. */
  for (i = 0; i < 20000 && point->state == culprit_held_; ++i) culprit_ask_(35, culprit_address_(pause), 0, 0);
  if (point->state == culprit_held_) {
    /* It has died. The first to make this link has decided for all ranks: it names the iteration, or 0 for none. */
    char text[20] = {0};
    long due = 0;
    culprit_ask_(88, culprit_address_("0"), culprit_address_(point->decision), 0);
    culprit_ask_(89, culprit_address_(point->decision), culprit_address_(text), 18);
    for (i = 0; text[i] != 0; ++i) due = due * 10 + (text[i] - '0');
    point->due = due;
    point->state = due != 0 ? culprit_armed_ : culprit_idle_;
  }
  if (point->state != culprit_armed_ || point->iteration < point->due) return;
  for (i = 0; i < point->count; ++i) {
    void* address = point->changes[i].address;
    const long size = point->changes[i].size, bits = point->changes[i].bits;
    if (size == 1) *culprit_as_(volatile char*, address) = culprit_as_(char, bits);
    if (size == 2) *culprit_as_(volatile short*, address) = culprit_as_(short, bits);
    if (size == 4) *culprit_as_(volatile int*, address) = culprit_as_(int, bits);
    if (size == 8) *culprit_as_(volatile long*, address) = bits;
  }
  point->due = point->iteration;
  point->state = culprit_idle_;
}

static __inline__ void culprit_safe_point(void) {
  /* One for each executable or library, however many of its files have safe points. */
  struct culprit_point_* point;
  __asm__(
      ".ifndef culprit_point_v1\n\t"
      ".pushsection culprit_point,\"awG\",@progbits,culprit_point_v1,comdat\n\t"
      ".balign 64\n\t.weak culprit_point_v1\n\t.hidden culprit_point_v1\n"
      "culprit_point_v1: .zero 1024\n\t.popsection\n\t.endif\n\t"
      "{leaq culprit_point_v1(%%rip), %0|lea %0, [rip + culprit_point_v1]}"
      : "=r"(point));
  point->iteration = point->iteration + 1;
  if (__builtin_expect(point->state != culprit_idle_, 0)) culprit_land_(point);
  __asm__ __volatile__("" : : : "memory");
}
#else
#define CULPRIT_KNOB(variable, low, high) struct culprit_knob_##variable
#define culprit_safe_point() ((void)0)
#endif

#endif
