/* A client and a server take turns over a socket, each behind an event loop, so only one of them works at a time. */
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

static int ends[2];

SEPARATE static void answer(void) { COMPUTE(2000); }

static void* converse(void* argument) {
  const int own = ends[number_of(argument)];
  const int events = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN};
  char token = 0;
  epoll_ctl(events, EPOLL_CTL_ADD, own, &event);
  if (number_of(argument) == 0) send(own, &token, 1, 0);
  for (int turn = 0; turn < 120; ++turn) {
    epoll_wait(events, &event, 1, -1);
    recv(own, &token, 1, MSG_DONTWAIT);
    answer();
    send(own, &token, 1, 0);
  }
  return NULL;
}

int main(void) {
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  run_team(2, converse);
}
