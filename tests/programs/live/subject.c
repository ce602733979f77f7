/* A program with something of every kind to watch and to set. It prints its variables for each line of its input. */

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "work.h"

volatile int level = 1;
volatile double factor = 0.5;
volatile unsigned char small = 3;
volatile bool flag;
volatile long steps;
const int fixed = 4;
enum mode { calm, brisk } volatile mode;
struct limits {
  int low;
  long sizes[2][3];
} volatile limits = {1, {{0}}};
volatile struct limits* current = &limits;
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static volatile int interruptions;

SEPARATE int first(int value) { return value + 1; }
SEPARATE int second(int value) { return value + 2; }
SEPARATE double unlike(double value) { return value; }
int (*volatile method)(int) = first;

SEPARATE int raise_level(int by) { return level += by; }
SEPARATE void crash(void) { *(volatile int*)(long)small = 1; }

/* Its second byte is the target of a jump from elsewhere. */
void entangled(void);
__asm__(
    ".text\n.globl entangled\n.type entangled, @function\nentangled: nop\n1: mov $200000, %ecx\n2: dec %ecx\njnz "
    "2b\nret\n"
    ".size entangled, . - entangled\n.type intruder, @function\nintruder: jmp 1b\n.size intruder, . - intruder\n");

SEPARATE void nap(void) {
  usleep(2000);
  __asm__ volatile("");
}

SEPARATE void step(void) {
  for (int i = 0; i < small + 1; ++i) method(i); /* the loop */
  entangled();
  pthread_mutex_lock(&gate);
  nap();
  pthread_mutex_unlock(&gate);
  __sync_fetch_and_add(&steps, 1);
}

static void* work(void* unused) {
  for (;;) step();
  return unused;
}

static void* listen_for_nothing(void* timeout) {
  struct epoll_event event;
  for (const int nothing = epoll_create1(0);;) {
    if (epoll_wait(nothing, &event, 1, (int)(long)timeout) < 0 && errno == EINTR) ++interruptions;
  }
  return timeout;
}

int main(void) {
  pthread_t thread;
  for (int i = 0; i < 2; ++i) pthread_create(&thread, NULL, work, NULL);
  pthread_create(&thread, NULL, listen_for_nothing, (void*)-1L);
  pthread_create(&thread, NULL, listen_for_nothing, (void*)3000L);
  puts("ready");
  for (fflush(stdout); getchar() != EOF; fflush(stdout)) {
    printf(
        "{\"level\": %d, \"factor\": %g, \"small\": %d, \"flag\": %d, \"mode\": %d, \"size\": %ld, \"method\": %d, "
        "\"steps\": %ld, "
        "\"interruptions\": %d}\n",
        level, factor, small, flag, mode, limits.sizes[1][2], method(0), steps, interruptions);
  }
  return 7;
}
