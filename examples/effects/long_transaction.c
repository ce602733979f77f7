/* Each order is priced inside its write transaction, so the other thread's busy handler waits. The fix prices it first.
 */

#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

static char path[] = "/tmp/orders-XXXXXX";

SEPARATE static void price_order(void) { COMPUTE(8000); /* planted: transaction_conflict in price_order */ }

SEPARATE static void read_order(void) { COMPUTE(1500); }

static int wait_a_moment(void* unused, int count) {
  (void)unused;
  usleep(200);
  return count < 100000;
}

static sqlite3* connect_to_orders(void) {
  sqlite3* orders = NULL;
  sqlite3_open(path, &orders);
  sqlite3_busy_handler(orders, wait_a_moment, NULL);
  sqlite3_exec(orders, "PRAGMA synchronous=OFF; PRAGMA journal_mode=MEMORY; CREATE TABLE IF NOT EXISTS orders(price)",
               NULL, NULL, NULL);
  return orders;
}

static void* take_orders(void* unused) {
  sqlite3* orders = connect_to_orders();
  for (int order = 0; order < 40; ++order) {
    read_order();
    if (FIXED) price_order();
    sqlite3_exec(orders, "BEGIN IMMEDIATE", NULL, NULL, NULL);
    if (!FIXED) price_order();
    sqlite3_exec(orders, "INSERT INTO orders VALUES(1); COMMIT", NULL, NULL, NULL);
  }
  sqlite3_close(orders);
  return unused;
}

int main(void) {
  close(mkstemp(path));
  sqlite3_close(connect_to_orders());
  run_team(2, take_orders);
  return remove(path);
}
