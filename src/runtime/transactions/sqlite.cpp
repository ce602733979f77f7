// SQLite as a shared library. A connection holds its database from when it leaves SQLITE_TXN_NONE until it is back.

#include <strings.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "runtime/binding/libraries.hpp"
#include "runtime/transactions/attempts.hpp"

namespace culprit::runtime::transactions {
namespace {

enum Helper : std::uint8_t { db_handle, db_filename, autocommit, is_readonly, sql_of, total_changes, txn_state };
/// Only the last may be missing: it came with SQLite 3.34.
constexpr std::array helper_names{"sqlite3_db_handle",     "sqlite3_db_filename", "sqlite3_get_autocommit",
                                  "sqlite3_stmt_readonly", "sqlite3_sql",         "sqlite3_total_changes",
                                  "sqlite3_txn_state"};

constexpr int busy = 5;
constexpr int locked = 6;
constexpr int row = 100;
constexpr int writing = 2;

/// Calls the function that the program called.
template <class... Arguments>
int call(const Redirection& function, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(function.real)(arguments...);
}

/// Calls another function of the same copy of SQLite.
template <class Result = int, class... Arguments>
Result ask(const Redirection& function, Helper helper, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(function.library->helpers[helper])(arguments...);
}

/// The code of the copy that was called last. A sleep from anywhere else is the program's, in a callback.
constinit std::atomic<std::uint64_t> code_begin{0};
constinit std::atomic<std::uint64_t> code_end{0};

void find_code(const Redirection& function) {
  if (address_of(function.real) - code_begin < code_end - code_begin) return;
  const Module& module = function.library->module;
  const Segment& code = *module.segment_of(function.real);
  code_begin = module.bias() + code.p_vaddr;
  code_end = module.bias() + code.p_vaddr + code.p_memsz;
}

bool is_rollback(const char* sql) {
  return sql != nullptr && strncasecmp(sql + std::strspn(sql, " \t\r\n"), "rollback", 8) == 0;
}

/// One outermost call on a connection.
class Visit {
 public:
  Visit(Thread& thread, const Origin& origin, const Redirection& function, void* connection)
      : thread_(thread),
        state_(thread.transactions),
        origin_(origin),
        function_(function),
        connection_(connection),
        open_(find_open(thread, address_of(connection))) {
    const char* name = ask<const char*>(function, db_filename, connection, "main");
    if (name != state_.file_name || address_of(connection) != state_.connection || open_ == nullptr) {
      state_.file_name = name;
      state_.connection = address_of(connection);
      state_.file_object = name != nullptr && name[0] != '\0' ? object_named(thread, name) : 0;
      find_code(function);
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
    if (function_.library->helpers[txn_state] != nullptr)
      return ask(function_, txn_state, connection_, static_cast<const char*>(nullptr));
    return ask(function_, autocommit, connection_) != 0 ? 0 : writing;
  }

  Thread& thread_;
  State& state_;
  const Origin& origin_;
  const Redirection& function_;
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
[[gnu::always_inline]] inline int end_statement(const Origin& origin, void* statement) {
  const Redirection& function = *entered;
  Thread* thread = outermost(origin, statement);
  void* connection = thread != nullptr ? ask<void*>(function, db_handle, statement) : nullptr;
  // Finalizing may free a connection that was closed already, so it is not looked at afterwards.
  Open* open = connection != nullptr ? find_open(*thread, address_of(connection)) : nullptr;
  const bool is_own = open != nullptr && ask(function, autocommit, connection) != 0;
  const int result = call(function, statement);
  if (is_own && open->handle == address_of(connection) && result % 256 != busy)
    commit(*thread, origin, System::sqlite, *open, quick_now(*thread));
  return result;
}

template <class... Arguments>
[[gnu::always_inline]] inline int compile(const Origin& origin, void* connection, Arguments... arguments) {
  const Redirection& function = *entered;
  Thread* thread = outermost(origin, connection);
  if (thread == nullptr) return call(function, connection, arguments...);
  Visit visit(*thread, origin, function, connection);
  const int result = call(function, connection, arguments...);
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

CULPRIT_WRAP_LIBRARY(sqlite, int, sqlite3_step, (void* statement)) {
  const Origin origin = CULPRIT_HERE;
  const Redirection& function = *entered;
  Thread* thread = outermost(origin, statement);
  if (thread == nullptr) return call(function, statement);
  Visit visit(*thread, origin, function, ask<void*>(function, db_handle, statement));
  const int result = call(function, statement);
  return visit.finish(result, ask<const char*>(function, sql_of, statement),
                      [&] { return ask(function, is_readonly, statement) == 0; });
}

CULPRIT_WRAP_LIBRARY(sqlite, int, sqlite3_exec,
                     (void* connection, const char* sql, void* callback, void* argument, char** message)) {
  const Origin origin = CULPRIT_HERE;
  const Redirection& function = *entered;
  Thread* thread = outermost(origin, connection);
  if (thread == nullptr) return call(function, connection, sql, callback, argument, message);
  Visit visit(*thread, origin, function, connection);
  const int changes = ask(function, total_changes, connection);
  return visit.finish(call(function, connection, sql, callback, argument, message), sql,
                      [&] { return ask(function, total_changes, connection) != changes; });
}

CULPRIT_WRAP_LIBRARY(sqlite, int, sqlite3_reset, (void* statement)) { return end_statement(CULPRIT_HERE, statement); }
CULPRIT_WRAP_LIBRARY(sqlite, int, sqlite3_finalize, (void* statement)) {
  return end_statement(CULPRIT_HERE, statement);
}

CULPRIT_WRAP_LIBRARY(sqlite, int, sqlite3_prepare_v2,
                     (void* connection, const char* sql, int bytes, void** statement, const char** rest)) {
  return compile(CULPRIT_HERE, connection, sql, bytes, statement, rest);
}

CULPRIT_WRAP_LIBRARY(sqlite, int, sqlite3_prepare_v3,
                     (void* connection, const char* sql, int bytes, unsigned flags, void** statement,
                      const char** rest)) {
  return compile(CULPRIT_HERE, connection, sql, bytes, flags, statement, rest);
}

CULPRIT_WRAP_LIBRARY(sqlite, int, sqlite3_busy_handler,
                     (void* connection, int (*on_busy)(void*, int), void* argument)) {
  const Redirection& function = *entered;
  for (Handler& handler : handlers) {
    void* owner = nullptr;
    if (on_busy == nullptr || connection == nullptr || !following()) break;
    if (!handler.connection.compare_exchange_strong(owner, connection) && owner != connection) continue;
    call(function, connection, nullptr, nullptr);  // It waits for any call that has the old one.
    handler.function = on_busy;
    handler.argument = argument;
    return call(function, connection, run_handler, &handler);
  }
  return call(function, connection, on_busy, argument);
}

CULPRIT_WRAPPERS_OF(sqlite)

void wrap_sqlite(const Module& module) {
  const auto is_defined = [&](const char* name) { return module.defines(name); };
  if (!std::all_of(helper_names.begin(), helper_names.begin() + txn_state, is_defined)) return;
  Redirector redirector(module);
  if (redirector.library() == nullptr) return;
  for (std::size_t i = 0; i < helper_names.size(); ++i)
    redirector.library()->helpers[i] = real_definition(module, helper_names[i]);
  redirector.redirect(wrappers());
}

}  // namespace culprit::runtime::transactions
