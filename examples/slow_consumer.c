/* A producer fills a ring of slots faster than its consumer empties them. The fix makes the consumer keep pace. */

#include <semaphore.h>

#include "team.h"
#include "work.h"

enum { records = 250 };

static sem_t free_slots;
static sem_t full_slots;

SEPARATE static void fetch_record(void) { COMPUTE(800); }

SEPARATE static void validate_record(void) { COMPUTE(FIXED ? 800 : 2000); /* planted: slow_stage in validate_record */ }

static void* run_stage(void* argument) {
  const int produces = number_of(argument) == 0;
  for (int record = 0; record < records; ++record) {
    sem_wait(produces ? &free_slots : &full_slots);
    (produces ? fetch_record : validate_record)();
    sem_post(produces ? &full_slots : &free_slots);
  }
  return NULL;
}

int main(void) {
  sem_init(&free_slots, 0, 8);
  sem_init(&full_slots, 0, 0);
  run_team(2, run_stage);
}
