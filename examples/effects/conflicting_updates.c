/* Each transaction of GCC's transactional memory starts by writing a shared total, and so makes the other thread's fail
   until it commits. The fix works the amount out first. */

#include "team.h"
#include "work.h"

#ifdef __clang__ /* Which has no transactions, and only ever checks this file. */
#define ATOMICALLY
#define PURE
#else
#define ATOMICALLY __transaction_atomic
#define PURE __attribute__((transaction_pure))
#endif

static long total, transfers;

SEPARATE PURE static void work_out_interest(void) {
  COMPUTE(400); /* planted: transaction_conflict in work_out_interest */
}

SEPARATE static void fetch_account(void) { COMPUTE(100); }

SEPARATE static void credit(void) {
  if (FIXED) work_out_interest();
  ATOMICALLY {
    ++transfers;
    if (!FIXED) work_out_interest();
    total += transfers;
  }
}

static void* run_branch(void* unused) {
  for (int account = 0; account < 700; ++account) {
    fetch_account();
    credit();
  }
  return unused;
}

int main(void) {
  run_team(2, run_branch);
  return transfers != 1400;
}
