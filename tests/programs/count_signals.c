/* Prints the number of each signal as it comes, until its input ends. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

int main(void) {
  sigset_t every;
  sigfillset(&every);
  sigprocmask(SIG_BLOCK, &every, NULL);
  struct pollfd watched[] = {{signalfd(-1, &every, 0), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
  setlinebuf(stdout);
  puts("ready");
  struct signalfd_siginfo info;
  while (poll(watched, 2, -1) > 0 && watched[0].revents != 0 && read(watched[0].fd, &info, sizeof info) > 0)
    printf("%u\n", info.ssi_signo);
}
