#pragma once

/* Members that pass numbers to one another: ranks if OVER_MPI is defined, and otherwise threads with bounded queues. */

#include "options.h"

enum { most_members = 32, anyone = most_members };

#ifdef OVER_MPI
#include <mpi.h>

static inline void give(int from, int to, int value) {
  (void)from;
  if (whole_option("room", 0) == 1) {
    MPI_Ssend(&value, 1, MPI_INT, to, 0, MPI_COMM_WORLD);
  } else {
    MPI_Send(&value, 1, MPI_INT, to, 0, MPI_COMM_WORLD);
  }
}

static inline int take(int from, int to) {
  (void)to;
  int value = 0;
  MPI_Recv(&value, 1, MPI_INT, from == anyone ? MPI_ANY_SOURCE : from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return value;
}

static inline void meet(void) { MPI_Barrier(MPI_COMM_WORLD); }

static inline void run_members(int count, void (*routine)(int)) {
  (void)count;
  int rank = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  routine(rank);
  MPI_Finalize();
}

#else
#include "team.h"

enum { most_room = 256 };

static struct queue {
  pthread_mutex_t lock;
  pthread_cond_t has_item, has_room;
  int items[most_room];
  int given, taken;
} queues[most_members + 1][most_members + 1];
static pthread_barrier_t everyone;
static void (*member_routine)(int);

static inline void give(int from, int to, int value) {
  struct queue* queue = &queues[from][to];
  const int room = whole_option("room", most_room);
  pthread_mutex_lock(&queue->lock);
  while (queue->given - queue->taken >= room) pthread_cond_wait(&queue->has_room, &queue->lock);
  queue->items[queue->given++ % most_room] = value;
  pthread_cond_signal(&queue->has_item);
  pthread_mutex_unlock(&queue->lock);
}

static inline int take(int from, int to) {
  struct queue* queue = &queues[from][to];
  pthread_mutex_lock(&queue->lock);
  while (queue->given == queue->taken) pthread_cond_wait(&queue->has_item, &queue->lock);
  const int value = queue->items[queue->taken++ % most_room];
  pthread_cond_signal(&queue->has_room);
  pthread_mutex_unlock(&queue->lock);
  return value;
}

static inline void meet(void) { pthread_barrier_wait(&everyone); }

static inline void* start_member(void* number) {
  member_routine(number_of(number));
  return NULL;
}

static inline void run_members(int count, void (*routine)(int)) {
  member_routine = routine;
  pthread_barrier_init(&everyone, NULL, (unsigned)count);
  run_team(count, start_member);
}
#endif
