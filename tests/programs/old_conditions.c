/* Uses glibc's first set of condition functions, which crash if they are mixed with the current set. */
#include <stdio.h>

#include "team.h"
#include "work.h"

__asm__(".symver pthread_cond_init, pthread_cond_init@GLIBC_2.2.5");
__asm__(".symver pthread_cond_wait, pthread_cond_wait@GLIBC_2.2.5");
__asm__(".symver pthread_cond_signal, pthread_cond_signal@GLIBC_2.2.5");
__asm__(".symver pthread_cond_destroy, pthread_cond_destroy@GLIBC_2.2.5");

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static int turn;

static void* take_turns(void* argument) {
  for (int round = 0; round < 20; ++round) {
    pthread_mutex_lock(&mutex);
    while (turn % 2 != number_of(argument)) pthread_cond_wait(&changed, &mutex);
    pthread_mutex_unlock(&mutex);
    COMPUTE(2000);
    pthread_mutex_lock(&mutex);
    ++turn;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&mutex);
  }
  return NULL;
}

int main(void) {
  pthread_cond_init(&changed, NULL);
  run_team(2, take_turns);
  printf("%d turns, %d\n", turn, pthread_cond_destroy(&changed));
}
