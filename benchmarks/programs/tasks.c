/* One thread makes small OpenMP tasks, in batches that it waits for. Usage: tasks BATCHES */

#include <stdlib.h>

#include "work.h"

enum { tasks_in_batch = 100 };

int main(int count, char** words) {
  const long batches = count > 1 ? atol(words[1]) : 5000;
#pragma omp parallel num_threads(2)
#pragma omp single
  for (long batch = 0; batch < batches; ++batch) {
    for (int task = 0; task < tasks_in_batch; ++task) {
#pragma omp task
      COMPUTE(4);
    }
#pragma omp taskwait
  }
}
