/* Two processes take steps together, and tell each other of each through the channel that argv[1] names. They wait
 * in the way that argv[2] names. The child has extra work, in extra_work. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

/* Fewer steps, and longer ones. */
#ifndef SCALE
#define SCALE 1
#endif

static const char *channel, *way;
static int in[2], out[2]; /* By process. */

SEPARATE static void common_work(void) { COMPUTE(4000 * SCALE * SCALE); }
SEPARATE static void extra_work(void) { COMPUTE(6000 * SCALE * SCALE); }

static int is(const char* word, const char* other) { return strcmp(word, other) == 0; }

static void check(int succeeded) {
  if (!succeeded) abort();
}

/* Returns which process this is. */
static int fork_connected(int family) {
  struct sockaddr_storage address = {.ss_family = (sa_family_t)family};
  socklen_t size = family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(sa_family_t);
  if (family == AF_INET) ((struct sockaddr_in*)&address)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  const int listener = socket(family, SOCK_STREAM, 0);
  check(listener >= 0 && bind(listener, (struct sockaddr*)&address, size) == 0 && listen(listener, 1) == 0);
  size = sizeof address;
  check(getsockname(listener, (struct sockaddr*)&address, &size) == 0);
  const int me = fork() == 0;
  in[me] = out[me] = me ? socket(family, SOCK_STREAM, 0) : accept(listener, NULL, NULL);
  check(in[me] >= 0 && (!me || connect(in[me], (struct sockaddr*)&address, size) == 0));
  setsockopt(in[me], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  return me;
}

static int fork_with_channel(const sigset_t* signals) {
  if (is(channel, "tcp") || is(channel, "unix")) return fork_connected(is(channel, "tcp") ? AF_INET : AF_UNIX);
  if (is(channel, "pair")) {
    check(socketpair(AF_UNIX, SOCK_STREAM, 0, in) == 0);
    out[0] = in[0], out[1] = in[1];
  }
  for (int to = 0; to < 2; ++to) {
    int ends[2];
    if (is(channel, "eventfd")) in[to] = out[1 - to] = eventfd(0, EFD_SEMAPHORE);
    if (is(channel, "pipe") && pipe(ends) == 0) in[to] = ends[0], out[1 - to] = ends[1];
  }
  const int me = fork() == 0;
  if (is(channel, "signal")) in[me] = signalfd(-1, signals, 0);
  return me;
}

static void wait_until_ready(int descriptor, int events) {
  if (is(way, "epoll")) epoll_wait(events, &(struct epoll_event){0}, 1, -1);
  if (is(way, "poll")) poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, -1);
  if (is(way, "select")) {
    fd_set wanted;
    FD_ZERO(&wanted);
    FD_SET(descriptor, &wanted);
    select(descriptor + 1, &wanted, NULL, NULL, NULL);
  }
}

int main(int argc, char** argv) {
  check(argc == 3);
  channel = argv[1], way = argv[2];
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGRTMIN + 1);
  sigprocmask(SIG_BLOCK, &signals, NULL);
  const pid_t parent = getpid();
  const int me = fork_with_channel(&signals);
  const int events = epoll_create1(0);
  epoll_ctl(events, EPOLL_CTL_ADD, in[me], &(struct epoll_event){.events = EPOLLIN, .data.u64 = 77});
  pid_t peer = me ? parent : 0; /* The parent learns it from the first signal. */
  for (int step = 0; step < 60 / SCALE; ++step) {
    common_work();
    if (me) extra_work();
    struct signalfd_siginfo token = {.ssi_signo = 1};
    siginfo_t sent = {0};
    const size_t size = is(channel, "signal") ? sizeof token : sizeof(eventfd_t);
    check(is(channel, "signal") ? peer == 0 || kill(peer, SIGRTMIN + 1) == 0 : write(out[me], &token, size) > 0);
    wait_until_ready(in[me], events);
    check(is(way, "sigwait") ? sigwaitinfo(&signals, &sent) > 0 : read(in[me], &token, size) > 0);
    if (is(channel, "signal") && peer == 0) kill(peer = sent.si_pid + (pid_t)token.ssi_pid, SIGRTMIN + 1);
  }
  wait(NULL);
}
