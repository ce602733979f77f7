/* Adds up 1 to 1000 in three ways. A team that is split between two OpenMP libraries gets other sums, or crashes. */
int run(void) {
  int total = 0;
#pragma omp parallel num_threads(2)
  {
#pragma omp for reduction(+ : total)
    for (int i = 1; i <= 1000; ++i) total += i;
#pragma omp for schedule(dynamic) reduction(+ : total)
    for (int i = 1; i <= 1000; ++i) total += i;
#pragma omp single
    for (int i = 1; i <= 1000; ++i) {
#pragma omp task shared(total)
#pragma omp critical
      total += i;
    }
  }
  return total;
}

#ifdef AT_LOAD
static int early_total;
__attribute__((constructor)) static void run_early(void) { early_total = run(); }
#endif
