/* A server with a thread for each connection, and as argv[1] says:
 *   idle     waits in read for requests that come rarely
 *   tail     now and then has its table locked for long, in compact_table
 *   healthy  is the same, but compacts without the lock
 *   rally    has one client, which waits for each tiny reply before it asks again
 *   single   has one thread for all connections, which is saturated in render
 * Its clients are the same program under the name "loadgen". They print their 99th percentile, in milliseconds. */
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

enum { clients = 3, most_requests = 1000 };
static int connections[clients], requests = most_requests, render_us = 50, rounds = 1;
static long interval_ns = 2000000;
static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;
static atomic_int is_over;
static double waited_ms[clients * most_requests];

SEPARATE static void render(void) { COMPUTE(render_us); }
SEPARATE static void compact_table(void) { COMPUTE(16000); }

SEPARATE void serve_request(int connection) {
  pthread_mutex_lock(&table);
  pthread_mutex_unlock(&table);
  render();
  if (write(connection, "", 1) != 1) abort();
}

static void* serve(void* argument) {
  pthread_setname_np(pthread_self(), "serving");
  for (char request = 0; read(connections[number_of(argument)], &request, 1) == 1;)
    serve_request(connections[number_of(argument)]);
  return NULL;
}

static void serve_all(void) {
  struct pollfd all[clients];
  for (int i = 0; i < clients; ++i) all[i] = (struct pollfd){connections[i], POLLIN, 0};
  for (int open = clients; open > 0 && poll(all, clients, -1) > 0;) {
    for (struct pollfd* one = all; one < all + clients; ++one) {
      if (one->revents == 0) continue;
      if (read(one->fd, &(char){0}, 1) == 1)
        serve_request(one->fd);
      else
        one->fd = -1, --open;
    }
  }
}

static void* keep_house(void* locks) {
  pthread_setname_np(pthread_self(), "housekeeper");
  while (usleep(300000) == 0 && !is_over) {
    if (locks) pthread_mutex_lock(&table);
    compact_table();
    if (locks) pthread_mutex_unlock(&table);
  }
  return NULL;
}

static long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void* ask(void* argument) {
  const int me = number_of(argument);
  long due = now_ns();
  for (int i = 0; i < (rounds > 1 && me > 0 ? 0 : requests * rounds); ++i) {
    due += interval_ns;
    if (interval_ns > 0)
      clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){due / 1000000000, due % 1000000000}, NULL);
    if (write(connections[me], "", 1) != 1 || read(connections[me], &(char){0}, 1) != 1) abort();
    waited_ms[me * requests + i % requests] = (double)(now_ns() - due) / 1e6;
  }
  return NULL;
}

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

int main(int argc, char** argv) {
  const char* mode = argv[argc - 1];
  if (strcmp(mode, "idle") == 0) requests = 5, interval_ns = 200000000;
  if (strcmp(mode, "rally") == 0) requests = most_requests - 1, interval_ns = 0, render_us = 0, rounds = 20;
  if (strcmp(mode, "single") == 0) requests = 150, interval_ns = 0, render_us = 2000;
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  socklen_t size = sizeof address;
  const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  if (listener < 0 || bind(listener, (struct sockaddr*)&address, sizeof(sa_family_t)) != 0 ||
      listen(listener, clients) != 0 || getsockname(listener, (struct sockaddr*)&address, &size) != 0)
    abort();
  if (fork() == 0) {
    prctl(PR_SET_NAME, "loadgen");
    for (int i = 0; i < clients; ++i) {
      connections[i] = socket(AF_UNIX, SOCK_STREAM, 0);
      if (connections[i] < 0 || connect(connections[i], (struct sockaddr*)&address, size) != 0) abort();
    }
    run_team(clients, ask);
    qsort(waited_ms, (size_t)clients * (size_t)requests, sizeof *waited_ms, ascending);
    printf("%.3f\n", waited_ms[clients * requests * 99 / 100]);
    return 0;
  }
  for (int i = 0; i < clients; ++i) connections[i] = accept(listener, NULL, NULL);
  pthread_t housekeeper = 0;
  const int keeps_house = requests == most_requests;
  if (keeps_house) pthread_create(&housekeeper, NULL, keep_house, strcmp(mode, "tail") == 0 ? &table : NULL);
  if (interval_ns == 0) serve_all();
  if (interval_ns != 0) run_team(clients, serve);
  is_over = 1;
  if (keeps_house) pthread_join(housekeeper, NULL);
  wait(NULL);
}
