/* A bounded-lag simulation of a torus of queues, for the case study in docs/hypotheses.md.
 *
 *   torus SIDE THREADS [tidy]
 *
 * Each round has three barriers: the earliest event is found, events within the lag of it are served, and the jobs that
 * they send on are delivered. With 0 threads there is one for each node. "tidy" shortens the barrier's critical
 * section. */

#include <stdio.h>
#include <stdlib.h>

#include "team.h"
#include "work.h"

enum { rounds = 800, lag = 40, largest_side = 32, directions = 4 };

static struct node {
  long next_event;
  long served;
  int jobs;
  int sent[directions];
  uint64_t chance;
} nodes[largest_side * largest_side];

static int side, count, threads, is_tidy;
static long floors[largest_team];
static pthread_barrier_t everyone;
static pthread_mutex_t monitor = PTHREAD_MUTEX_INITIALIZER;
static long arrivals;

static inline __attribute__((always_inline)) void barrier(void) {
  static _Thread_local volatile long own_arrivals;
  pthread_mutex_lock(&monitor);
  ++arrivals;
  if (!is_tidy) own_arrivals = own_arrivals + 1;
  pthread_mutex_unlock(&monitor);
  if (is_tidy) own_arrivals = own_arrivals + 1;
  pthread_barrier_wait(&everyone);
}

static int draw(struct node* node, int limit) {
  node->chance = node->chance * 6364136223846793005ULL + 1442695040888963407ULL;
  return (int)(node->chance >> 33U) % limit;
}

SEPARATE static void serve_events(struct node* node, long until) {
  for (; node->next_event < until; node->next_event += lag + draw(node, lag / 2)) {
    if (node->jobs == 0) continue;
    COMPUTE(6);
    --node->jobs;
    ++node->served;
    ++node->sent[draw(node, directions)];
  }
}

static void deliver_jobs(int own) {
  const int row = own / side;
  const int column = own % side;
  const int from[directions] = {(row + 1) % side * side + column, (row + side - 1) % side * side + column,
                                row * side + (column + 1) % side, row * side + (column + side - 1) % side};
  for (int direction = 0; direction < directions; ++direction) {
    nodes[own].jobs += nodes[from[direction]].sent[direction];
    nodes[from[direction]].sent[direction] = 0;
  }
}

static void* simulate(void* argument) {
  const int first = number_of(argument) * count / threads;
  const int last = (number_of(argument) + 1) * count / threads;
  for (int round = 0; round < rounds; ++round) {
    long floor = nodes[first].next_event;
    for (int i = first; i < last; ++i) floor = nodes[i].next_event < floor ? nodes[i].next_event : floor;
    floors[number_of(argument)] = floor;
    barrier();
    for (int i = 0; i < threads; ++i) floor = floors[i] < floor ? floors[i] : floor;
    for (int i = first; i < last; ++i) serve_events(&nodes[i], floor + lag);
    barrier();
    for (int i = first; i < last; ++i) deliver_jobs(i);
    barrier();
  }
  return NULL;
}

int main(int given, char** words) {
  side = given > 1 ? (int)strtol(words[1], NULL, 10) : 8;
  count = side * side;
  threads = given > 2 ? (int)strtol(words[2], NULL, 10) : 0;
  if (threads == 0) threads = count;
  is_tidy = given > 3;
  if (side < 2 || side > largest_side || threads < 1 || threads > count) {
    fputs("usage: torus SIDE THREADS [tidy], with a side of 2 to 32 and at most one thread for each node\n", stderr);
    return 2;
  }
  for (int i = 0; i < count; ++i) nodes[i] = (struct node){.next_event = i % lag, .jobs = 8, .chance = (uint64_t)i};
  pthread_barrier_init(&everyone, NULL, (unsigned)threads);
  run_team(threads, simulate);
  long served = 0;
  for (int i = 0; i < count; ++i) served += nodes[i].served;
  printf("%ld events\n", served);
}
