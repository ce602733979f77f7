/* Two threads or processes conflict in the system that the first argument names. Each prints how often it had to retry.
 */

#include <culprit.h>
#include <fcntl.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

static const char* mode;
static int rounds = 30;
static useconds_t pause_us = 100;
static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static atomic_long version, clients;
static _Thread_local long retries;

SEPARATE static void settle(void) { COMPUTE(4000); }
SEPARATE static void prepare(void) { COMPUTE(1000); }

static int is(const char* name) { return strcmp(mode, name) == 0; }

static int back_off(void* unused, int count) {
  (void)unused;
  ++retries;
  usleep(pause_us);
  return count < 1000000;
}

static sqlite3* connect_to_ledger(void) {
  sqlite3* database = NULL;
  sqlite3_open("ledger.db", &database);
  if (is("handler")) sqlite3_busy_handler(database, back_off, NULL);
  if (is("timeout")) sqlite3_busy_timeout(database, 60000);
  return database;
}

static void execute(sqlite3* database, const char* sql) {
  while (sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_BUSY) back_off(NULL, 0);
}

static int lock(int file, int is_taking) {
  struct flock range = {.l_type = (short)(is_taking ? F_WRLCK : F_UNLCK)};
  if (is("flock")) return flock(file, is_taking ? LOCK_EX | LOCK_NB : LOCK_UN);
  if (is("fcntl")) return fcntl(file, F_OFD_SETLK, &range);
  if (is("lockf")) return lockf(file, is_taking ? F_TLOCK : F_ULOCK, 0);
  return is_taking ? pthread_mutex_trylock(&ledger) : pthread_mutex_unlock(&ledger);
}

/* An optimistic loop, or a server that turns all but one client away and never commits for it. */
static void update_with_marks(void) {
  for (;; ++retries) {
    culprit_transaction_begin("ledger");
    long seen = version;
    settle();
    if (is("marks") ? atomic_compare_exchange_strong(&version, &seen, seen + 1) : ++clients % 4 == 0) break;
    culprit_transaction_abort("ledger");
  }
  culprit_transaction_commit("ledger");
}

static void* run(void* unused) {
  sqlite3* database = is("handler") || is("timeout") || is("loop") ? connect_to_ledger() : NULL;
  const int file = open("ledger.lock", O_RDWR | O_CREAT, 0600);
  if (database != NULL) execute(database, "PRAGMA synchronous=OFF");
  for (int i = 0; i < rounds; ++i) {
    prepare();
    if (database != NULL) {
      execute(database, "BEGIN IMMEDIATE");
      settle();
      execute(database, "INSERT INTO entries VALUES(1)");
      execute(database, "COMMIT");
    } else if (is("marks") || is("refusals")) {
      update_with_marks();
    } else {
      while (lock(file, 1) != 0) is("spin") ? ++retries : back_off(NULL, 0);
      settle();
      lock(file, 0);
    }
  }
  sqlite3_close(database);
  printf("%ld\n", retries);
  return unused;
}

int main(int argc, char** argv) {
  mode = argv[1];
  sqlite3* database = connect_to_ledger();
  execute(database, "PRAGMA synchronous=OFF; CREATE TABLE IF NOT EXISTS entries(amount)");
  sqlite3_close(database);
  if (strcmp(argv[argc - 1], "processes") == 0) {
    fork();
    run(NULL);
    wait(NULL);
  } else if (strcmp(argv[argc - 1], "crowd") == 0) {
    rounds = 8;
    pause_us = 4000; /* Or the clients would take the cores from the recorder, which then loses records. */
    run_team(16, run);
  } else {
    run_team(is("refusals") ? 1 : 2, run);
  }
}
