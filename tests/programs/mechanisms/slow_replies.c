/* A server in a child process, with a connection for each of two clients. With "timer" it sends each reply only when a
   timer fires. With "asleep" each of its workers sleeps through a request. */

#include <arpa/inet.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

enum { clients = 2, requests = 40, delay_ms = 15 };

static struct sockaddr_in address = {.sin_family = AF_INET};
static int listener;
static int has_timer;

SEPARATE static void await_timer(int connection) {
  poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, delay_ms);
}

SEPARATE static void ask_back_end(void) { usleep(1000 * delay_ms); }

static void* serve(void* unused) {
  const int connection = accept(listener, NULL, NULL);
  for (char byte = 0; read(connection, &byte, 1) == 1;) {
    COMPUTE(500);
    has_timer ? await_timer(connection) : ask_back_end();
    if (write(connection, &byte, 1) != 1) abort();
  }
  return unused;
}

static void* ask(void* unused) {
  const int connection = socket(AF_INET, SOCK_STREAM, 0);
  if (connection < 0 || connect(connection, (struct sockaddr*)&address, sizeof address) != 0) abort();
  for (int request = 0; request < requests; ++request) {
    char byte = 0;
    if (write(connection, &byte, 1) != 1 || read(connection, &byte, 1) != 1) abort();
  }
  close(connection);
  return unused;
}

int main(int count, char** arguments) {
  has_timer = count > 1 && strcmp(arguments[1], "timer") == 0;
  socklen_t size = sizeof address;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  listener = socket(AF_INET, SOCK_STREAM, 0);
  if (listener < 0 || bind(listener, (struct sockaddr*)&address, size) != 0 || listen(listener, clients) != 0) abort();
  getsockname(listener, (struct sockaddr*)&address, &size);
  run_team(clients, fork() == 0 ? serve : ask);
  wait(NULL);
}
