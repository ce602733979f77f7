// SQLite as a shared library. A connection holds its database from when it leaves SQLITE_TXN_NONE until it is back.

#include <dlfcn.h>
#include <link.h>
#include <strings.h>

#include <cstring>

#include "runtime/transactions/attempts.hpp"
#include "runtime/transactions/bindings.hpp"

namespace culprit::runtime::transactions {
namespace {

enum Function : std::uint8_t {
  step,
  exec,
  reset,
  finalize,
  prepare,
  prepare_v3,
  busy_handler,
  db_handle,
  db_filename,
  txn_state,
  autocommit,
  is_readonly,
  sql_of,
  total_changes
};
constinit Bindings<14> sqlite({"sqlite3_step", "sqlite3_exec", "sqlite3_reset", "sqlite3_finalize",
                               "sqlite3_prepare_v2", "sqlite3_prepare_v3", "sqlite3_busy_handler", "sqlite3_db_handle",
                               "sqlite3_db_filename", "sqlite3_txn_state", "sqlite3_get_autocommit",
                               "sqlite3_stmt_readonly", "sqlite3_sql", "sqlite3_total_changes"});
using Table = Bindings<14>::Table;

constexpr int busy = 5;
constexpr int locked = 6;
constexpr int row = 100;
constexpr int writing = 2;

template <class Result = int, class... Arguments>
Result call(const Table& table, Function function, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(table[function])(arguments...);
}

/// The code of the library that was called last. A sleep from anywhere else is the program's, in a callback.
constinit std::atomic<std::uint64_t> code_begin{0};
constinit std::atomic<std::uint64_t> code_end{0};

void find_code(void* function) {
  Dl_info found{};
  link_map* library = nullptr;
  if (address_of(function) - code_begin < code_end - code_begin ||
      dladdr1(function, &found, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP) == 0)
    return;
  code_begin = library->l_addr;
  code_end = address_of(library->l_ld);
}

bool is_rollback(const char* sql) {
  return sql != nullptr && strncasecmp(sql + std::strspn(sql, " \t\r\n"), "rollback", 8) == 0;
}

/// One outermost call on a connection.
class Visit {
 public:
  Visit(Thread& thread, const Origin& origin, const Table& table, void* connection)
      : thread_(thread),
        state_(thread.transactions),
        origin_(origin),
        table_(table),
        connection_(connection),
        open_(find_open(thread, address_of(connection))) {
    const char* name = call<const char*>(table, db_filename, connection, "main");
    if (name != state_.file_name || address_of(connection) != state_.connection || open_ == nullptr) {
      state_.file_name = name;
      state_.connection = address_of(connection);
      state_.file_object = name != nullptr && name[0] != '\0' ? object_named(thread, name) : 0;
      find_code(table[step]);
    }
    state_.database = state_.file_object;
    state_.call_site = address_of(&origin);
    begin_ns_ = quick_now(thread);
  }
  ~Visit() { state_.call_site = 0; }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;

  /// `wrote` is asked only if the call may have been a whole transaction.
  template <class Wrote>
  int finish(int result, const char* sql, Wrote wrote) {
    const std::uint64_t object = state_.database;
    if (object == 0 || (result == row && open_ != nullptr && open_->only_reads && !wrote())) return result;
    const int saved = errno;
    const std::int64_t end_ns = quick_now(thread_);
    const bool is_refused = result % 256 == busy || result % 256 == locked;
    const bool was_backing_off = state_.run.op != Op::none && state_.run.object == object;
    const std::int64_t free_ns = was_backing_off ? std::max(begin_ns_, state_.run.end_ns) : begin_ns_;
    if (is_refused) lose(thread_, origin_, {System::sqlite, object, begin_ns_, end_ns, {1, 0}});
    const int level = level_of();
    if (level == 0 && open_ != nullptr && was_backing_off && (is_refused || is_rollback(sql))) {
      lose(thread_, origin_,
           {System::sqlite,
            object,
            open_->begin_ns,
            end_ns,
            {},
            std::max<std::int64_t>(state_.run.begin_ns - open_->begin_ns, 0)});
      *open_ = {};
    } else if (level == 0 && open_ != nullptr) {
      commit(thread_, origin_, System::sqlite, *open_, end_ns);
    } else if (level == 0 && !is_refused && wrote()) {
      announce(thread_, object);
      commit(thread_, origin_, System::sqlite, add_open(thread_, {object, address_of(connection_), free_ns}), end_ns);
    } else if (level != 0 && open_ == nullptr) {
      open_ = &add_open(thread_, {object, address_of(connection_), free_ns, true});
    }
    if (level == writing && open_->only_reads) {
      // One that has only read so far keeps nobody from writing.
      *open_ = {object, open_->handle, is_refused ? open_->begin_ns : free_ns};
      announce(thread_, object);
    }
    if (!is_refused && level != 0) end_run(thread_);
    errno = saved;
    return result;
  }

 private:
  [[nodiscard]] int level_of() const {
    const Bookkeeping guard(thread_);  // It takes the connection's mutex, which is none of the program's doing.
    if (table_[txn_state] != nullptr) return call(table_, txn_state, connection_, static_cast<const char*>(nullptr));
    return call(table_, autocommit, connection_) != 0 ? 0 : writing;
  }

  Thread& thread_;
  State& state_;
  const Origin& origin_;
  const Table& table_;
  void* connection_;
  Open* open_;
  std::int64_t begin_ns_ = 0;
};

Thread* outermost(const Origin& origin, void* handle) {
  Thread* thread = handle != nullptr ? recorder_for(wire::transactions) : nullptr;
  // After an exception or a longjmp out of a callback, the call that was outermost is deeper than this one.
  return thread != nullptr && thread->transactions.call_site < origin.stack ? thread : nullptr;
}

/// Resetting a statement ends the transaction that it began by itself.
[[gnu::always_inline]] inline int end_statement(const Origin& origin, Function function, void* statement) {
  const Table& table = sqlite.of(origin.caller);
  Thread* thread = outermost(origin, statement);
  void* connection = thread != nullptr ? call<void*>(table, db_handle, statement) : nullptr;
  // Finalizing may free a connection that was closed already, so it is not looked at afterwards.
  Open* open = connection != nullptr ? find_open(*thread, address_of(connection)) : nullptr;
  const bool is_own = open != nullptr && call(table, autocommit, connection) != 0;
  const int result = call(table, function, statement);
  if (is_own && open->handle == address_of(connection) && result % 256 != busy)
    commit(*thread, origin, System::sqlite, *open, quick_now(*thread));
  return result;
}

template <class... Arguments>
[[gnu::always_inline]] inline int compile(const Origin& origin, Function function, void* connection,
                                          Arguments... arguments) {
  const Table& table = sqlite.of(origin.caller);
  Thread* thread = outermost(origin, connection);
  if (thread == nullptr) return call(table, function, connection, arguments...);
  Visit visit(*thread, origin, table, connection);
  const int result = call(table, function, connection, arguments...);
  return result % 256 == busy ? visit.finish(result, nullptr, [] { return false; }) : result;
}

/// A program's busy handler and its argument. Past this many connections, handlers run unseen.
struct Handler {
  std::atomic<void*> connection;
  int (*function)(void*, int);
  void* argument;
};
constinit std::array<Handler, 1024> handlers{};

int run_handler(void* entry, int count) {
  const auto& handler = *static_cast<const Handler*>(entry);
  Thread* thread = recorder_for(wire::transactions);
  if (thread == nullptr || thread->transactions.call_site == 0) return handler.function(handler.argument, count);
  const std::int64_t from_ns = quick_now(*thread);
  thread->transactions.is_in_handler = true;
  const int result = handler.function(handler.argument, count);
  thread->transactions.is_in_handler = false;
  note_busy(*thread, from_ns);
  return result;
}

}  // namespace

bool is_busy_sleep(const Thread& thread, std::uint64_t caller) {
  return thread.transactions.call_site != 0 && !thread.transactions.is_in_handler &&
         caller - code_begin < code_end - code_begin;
}

void note_busy(Thread& thread, std::int64_t from_ns) {
  const State& state = thread.transactions;
  if (state.database != 0)
    lose(thread, *reinterpret_cast<const Origin*>(state.call_site),
         {System::sqlite, state.database, from_ns, quick_now(thread), {0, 1}});
}

CULPRIT_EXPORT int sqlite3_step(void* statement) {
  const Origin origin = CULPRIT_HERE;
  const Table& table = sqlite.of(origin.caller);
  Thread* thread = outermost(origin, statement);
  if (thread == nullptr) return call(table, step, statement);
  Visit visit(*thread, origin, table, call<void*>(table, db_handle, statement));
  const int result = call(table, step, statement);
  return visit.finish(result, call<const char*>(table, sql_of, statement),
                      [&] { return call(table, is_readonly, statement) == 0; });
}

CULPRIT_EXPORT int sqlite3_exec(void* connection, const char* sql, void* callback, void* argument, char** message) {
  const Origin origin = CULPRIT_HERE;
  const Table& table = sqlite.of(origin.caller);
  Thread* thread = outermost(origin, connection);
  if (thread == nullptr) return call(table, exec, connection, sql, callback, argument, message);
  Visit visit(*thread, origin, table, connection);
  const int changes = call(table, total_changes, connection);
  return visit.finish(call(table, exec, connection, sql, callback, argument, message), sql,
                      [&] { return call(table, total_changes, connection) != changes; });
}

CULPRIT_EXPORT int sqlite3_reset(void* statement) { return end_statement(CULPRIT_HERE, reset, statement); }
CULPRIT_EXPORT int sqlite3_finalize(void* statement) { return end_statement(CULPRIT_HERE, finalize, statement); }

CULPRIT_EXPORT int sqlite3_prepare_v2(void* connection, const char* sql, int bytes, void** statement,
                                      const char** rest) {
  return compile(CULPRIT_HERE, prepare, connection, sql, bytes, statement, rest);
}

CULPRIT_EXPORT int sqlite3_prepare_v3(void* connection, const char* sql, int bytes, unsigned flags, void** statement,
                                      const char** rest) {
  return compile(CULPRIT_HERE, prepare_v3, connection, sql, bytes, flags, statement, rest);
}

CULPRIT_EXPORT int sqlite3_busy_handler(void* connection, int (*function)(void*, int), void* argument) {
  const Table& table = sqlite.of(address_of(__builtin_return_address(0)));
  for (Handler& handler : handlers) {
    void* owner = nullptr;
    if (function == nullptr || connection == nullptr || !following()) break;
    if (!handler.connection.compare_exchange_strong(owner, connection) && owner != connection) continue;
    call(table, busy_handler, connection, nullptr, nullptr);  // It waits for any call that has the old one.
    handler.function = function;
    handler.argument = argument;
    return call(table, busy_handler, connection, run_handler, &handler);
  }
  return call(table, busy_handler, connection, function, argument);
}

}  // namespace culprit::runtime::transactions
