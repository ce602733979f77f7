/* Every thread of a pool multiplies matrices with a BLAS that has threads of its own. */
#include "team.h"

enum { order = 400, row_major = 101, as_is = 111 };

void cblas_dgemm(int layout, int turn_a, int turn_b, int m, int n, int k, double alpha, const double* a, int step_a,
                 const double* b, int step_b, double beta, double* c, int step_c);

static double input[order * order];
static double outputs[2][order * order];

static void* multiply(void* argument) {
  for (int round = 0; round < 60; ++round) {
    cblas_dgemm(row_major, as_is, as_is, order, order, order, 1, input, order, input, order, 0,
                outputs[number_of(argument)], order);
  }
  return NULL;
}

int main(void) { run_team(2, multiply); }
