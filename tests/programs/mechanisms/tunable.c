/* A loop whose cost grows, under schedule(runtime). It prints its result and its own time. With "order" the result
   depends on which thread ran what, and with "once" it fails if it has run before. */

#include <omp.h>
#include <stdio.h>
#include <string.h>

#include "work.h"

SEPARATE static void solve_row(int row) { COMPUTE(row * row / 50.0); }

int main(int count, char** words) {
  const char* way = count > 1 ? words[1] : "";
  FILE* result = fopen("result.txt", strcmp(way, "once") == 0 ? "wx" : "w");
  if (result == NULL) return 1;
  const double start = omp_get_wtime();
  long sum = 0;
#pragma omp parallel for schedule(runtime) reduction(+ : sum) num_threads(2)
  for (int row = 0; row < 320; ++row) {
    solve_row(row);
    sum += strcmp(way, "order") == 0 ? row * omp_get_thread_num() : row;
  }
  fprintf(result, "%ld\n", sum);
  printf("solved in %.9f s\n", omp_get_wtime() - start);
  return fclose(result);
}
