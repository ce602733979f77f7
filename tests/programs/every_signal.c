/* Takes every signal in the way that its argument names, works for a while, and prints the signals that came.
   It then sends itself the one that the timer sampler borrows, which must come. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "work.h"

typedef void (*Handler)(int);
Handler iso_signal(int number, Handler handler) __asm__("__sysv_signal");
Handler old_sysv_signal(int number, Handler handler) __asm__("sysv_signal");
Handler old_bsd_signal(int number, Handler handler) __asm__("bsd_signal");
Handler old_sigset(int number, Handler handler) __asm__("sigset");

static volatile sig_atomic_t caught;
static void note(int number) { caught = number; }

static sigset_t every;
static int descriptor = -1;

static int take_signal(const char* way) {
  const struct timespec at_once = {0, 0};
  struct signalfd_siginfo info = {0};
  if (strstr(way, "sigwait") != NULL) return sigtimedwait(&every, NULL, &at_once) == SIGURG ? SIGURG : 0;
  if (descriptor >= 0) return read(descriptor, &info, sizeof info) > 0 ? (int)info.ssi_signo : 0;
  return caught;
}

int main(int count, char** words) {
  const char* way = words[count - 1];
  for (int number = 1; number < 32; ++number) {
    if (strcmp(way, "iso") == 0) iso_signal(number, note);
    if (strcmp(way, "sysv") == 0) old_sysv_signal(number, note);
    if (strcmp(way, "bsd") == 0) old_bsd_signal(number, note);
    if (strcmp(way, "sigset") == 0) old_sigset(number, note);
    if (strstr(way, "handled") != NULL) signal(number, note);
  }
  sigfillset(&every);
  if (strstr(way, "sigwait") != NULL || strstr(way, "signalfd") != NULL) sigprocmask(SIG_BLOCK, &every, NULL);
  if (strstr(way, "signalfd") != NULL) descriptor = signalfd(-1, &every, SFD_NONBLOCK);

  COMPUTE(60000);
  printf("%d", take_signal(way));
  kill(getpid(), SIGURG);
  printf(" %d\n", take_signal(way));
}
