/* Uses whichever SQLite it was bound to. */
#include <sqlite3.h>
#include <stddef.h>

int run(void) {
  sqlite3* database = NULL;
  sqlite3_stmt* statement = NULL;
  sqlite3_open(":memory:", &database);
  sqlite3_exec(database, "create table t(n); insert into t values (40), (2)", NULL, NULL, NULL);
  sqlite3_prepare_v2(database, "select sum(n) from t", -1, &statement, NULL);
  sqlite3_step(statement);
  const int sum = sqlite3_column_int(statement, 0);
  sqlite3_finalize(statement);
  return sum + sqlite3_close(database);
}
