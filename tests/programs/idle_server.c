/* One thread waits in accept and one in epoll_wait, for clients that never come. */
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "team.h"

static void* serve(void* argument) {
  if (number_of(argument) == 0) {
    const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    const struct sockaddr_un unnamed = {AF_UNIX, ""};
    const struct timeval patience = {0, 400000};
    setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (bind(listener, (const struct sockaddr*)&unnamed, sizeof(sa_family_t)) == 0 && listen(listener, 1) == 0)
      accept(listener, NULL, NULL);
  } else {
    struct epoll_event event;
    epoll_wait(epoll_create1(0), &event, 1, 400);
  }
  return NULL;
}

int main(void) { run_team(2, serve); }
