/* With -DLIBRARY, a library whose work is in a function that it does not export. Without, its caller. */

#include "work.h"

void solve_all(void);

#ifdef LIBRARY
SEPARATE static void solve_one(void) { COMPUTE(1000); }

void solve_all(void) {
  for (int i = 0; i < 400; ++i) solve_one();
}
#else
int main(void) { solve_all(); }
#endif
