/* Pages are typeset in parallel and numbered in order. In two large chunks, the second thread cannot number its first
   page until the other has done all of its own. Numbering is a hundredth of the work, and innocent. The fix deals pages
   in turn. advice: schedule\( */

#include "work.h"

enum { pages = 400, chunk = FIXED ? 1 : pages / 2 };

SEPARATE static void typeset_page(void) { COMPUTE(1500); }

SEPARATE static void number_page(void) { COMPUTE(15); }

SEPARATE static void print_book(void) {
#pragma omp parallel for ordered schedule(static, chunk) num_threads(2) /* planted: lock_contention in print_book */
  for (int page = 0; page < pages; ++page) {
    typeset_page();
#pragma omp ordered
    number_page();
  }
}

int main(void) { print_book(); }
