/* Two threads train a network in three phases. Each phase updates the shared activations under one lock, but only the
   second has so much to do there that they queue. The fix works out the update before it takes the lock. */

#include "team.h"
#include "work.h"

static pthread_mutex_t activation_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t phase_done;
static volatile long examples_seen;

SEPARATE static void propagate(int neurons) { COMPUTE(neurons); }

SEPARATE static void update_activations(int changed) {
  if (FIXED) COMPUTE(changed);
  pthread_mutex_lock(&activation_lock);
  if (!FIXED) COMPUTE(changed); /* planted: lock_contention in update_activations */
  ++examples_seen;
  pthread_mutex_unlock(&activation_lock);
}

static void* train(void* argument) {
  for (int phase = 0; phase < 3; ++phase) {
    const int is_backward = phase == 1;
    for (int example = 0; example < 200; ++example) {
      propagate(is_backward ? 60 : 1000);
      update_activations(is_backward ? 600 : 2);
    }
    pthread_barrier_wait(&phase_done);
  }
  return argument;
}

int main(void) {
  pthread_barrier_init(&phase_done, NULL, 2);
  run_team(2, train);
}
