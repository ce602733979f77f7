/* Prints the time of one parallel region that does next to nothing. Usage: regions REGIONS */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char** words) {
  const long regions = count > 1 ? strtol(words[1], NULL, 10) : 1000000;
  const double begin = omp_get_wtime();
  for (long region = 0; region < regions; ++region) {
#pragma omp parallel num_threads(2)
    __asm__ volatile("" : : "r"(region));
  }
  printf("ns_each %.1f\n", (omp_get_wtime() - begin) * 1e9 / (double)regions);
}
