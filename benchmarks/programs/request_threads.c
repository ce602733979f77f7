/* Starts a thread for each request, four at a time. Usage: request_threads REQUESTS */

#include <stdlib.h>

#include "team.h"
#include "work.h"

enum { at_a_time = 4 };

static void* answer(void* argument) {
  COMPUTE(250);
  return argument;
}

int main(int count, char** words) {
  const long requests = count > 1 ? atol(words[1]) : 8000;
  for (long done = 0; done < requests; done += at_a_time) run_team(at_a_time, answer);
}
