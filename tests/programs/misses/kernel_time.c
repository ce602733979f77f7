/* Both threads sign their batches for equally long. One also draws the nonces for both, which is all kernel time and
   leaves no sample. The fix has each draw its own. */

#include <sys/random.h>

#include "team.h"
#include "work.h"

enum { batches = 40, sheet_bytes = 1 << 16, sheets_a_batch = 32 };

static pthread_barrier_t batch_sealed;

SEPARATE static void draw_nonces(int sheets) {
  char sheet[sheet_bytes];
  while (sheets > 0) sheets -= getrandom(sheet, sizeof sheet, 0) > 0; /* planted: load_imbalance in draw_nonces */
}

SEPARATE static void sign_batch(void) { COMPUTE(8000); }

static void* notary(void* argument) {
  const int uneven_sheets = number_of(argument) * 2 * sheets_a_batch;
  for (int batch = 0; batch < batches; ++batch) {
    draw_nonces(FIXED ? sheets_a_batch : uneven_sheets);
    sign_batch();
    pthread_barrier_wait(&batch_sealed);
  }
  return NULL;
}

int main(void) {
  pthread_barrier_init(&batch_sealed, NULL, 2);
  run_team(2, notary);
}
