/* With WORK defined as another name, it is a later version of itself that has other code at the same addresses. */

#include "work.h"

#ifndef WORK
#define WORK library_work
#endif

void WORK(void) { COMPUTE(300); }
