/* 500 threads each serve a client that thinks between its requests, and count them under one lock.
   Usage: live_threads REQUESTS_EACH */

#include <stdlib.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

static pthread_mutex_t counting = PTHREAD_MUTEX_INITIALIZER;
static long requests;
static long served;

static void* serve(void* argument) {
  for (long i = 0; i < requests; ++i) {
    usleep(10000);
    COMPUTE(40);
    pthread_mutex_lock(&counting);
    ++served;
    pthread_mutex_unlock(&counting);
  }
  return argument;
}

int main(int count, char** words) {
  requests = count > 1 ? atol(words[1]) : 100;
  run_team(500, serve);
}
