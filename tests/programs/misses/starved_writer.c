/* Three readers' turns overlap, and glibc's lock lets readers pass a waiting writer. The thread that publishes new
   routes therefore gets in only when they have all finished. The fix is a lock that prefers writers. advice:
   (?i)prefer.*writer|writer.*prefer */

#include <time.h>

#include "team.h"
#include "work.h"

enum { readers = 3, lookups = 300, editions = 40 };

static pthread_rwlock_t routes;

SEPARATE static void look_up(int reader) {
  const struct timespec turn = {.tv_nsec = 1100000 + 170000L * reader};
  pthread_rwlock_rdlock(&routes); /* planted: lock_contention in look_up */
  nanosleep(&turn, NULL);         /* planted: lock_contention in look_up */
  pthread_rwlock_unlock(&routes);
}

SEPARATE static void compute_routes(void) { COMPUTE(11000); }

SEPARATE static void publish_routes(void) {
  pthread_rwlock_wrlock(&routes); /* planted: lock_contention in publish_routes */
  pthread_rwlock_unlock(&routes);
}

static void* member(void* argument) {
  const int own = number_of(argument);
  for (int lookup = 0; lookup < lookups && own < readers; ++lookup) look_up(own);
  for (int edition = 0; edition < editions && own == readers; ++edition) {
    compute_routes();
    publish_routes();
  }
  return NULL;
}

int main(void) {
  pthread_rwlockattr_t policy;
  pthread_rwlockattr_init(&policy);
  if (FIXED) pthread_rwlockattr_setkind_np(&policy, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
  pthread_rwlock_init(&routes, &policy);
  run_team(readers + 1, member);
}
