/* Two threads take two locks in opposite orders, until an alarm ends the program. */
#include <omp.h>
#include <unistd.h>

static omp_lock_t left, right;

int main(void) {
  omp_init_lock(&left);
  omp_init_lock(&right);
#pragma omp parallel num_threads(2)
  {
    const int is_first = omp_get_thread_num() == 0;
    omp_set_lock(is_first ? &left : &right);
#pragma omp barrier
    alarm(1);
    omp_set_lock(is_first ? &right : &left);
  }
}
