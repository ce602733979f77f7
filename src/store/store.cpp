#include "store/store.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

#include <cstdlib>

#include <fcntl.h>
#include <unistd.h>
#include <ctime>
#include "base/error.hpp"
#include "base/private_files.hpp"
#include "store/folder.hpp"
#include "store/schema.hpp"

namespace culprit::store {
namespace {

constexpr const char* no_locks = "its file system has no locks";
constexpr int longest_wait_ms = 60'000;

bool is_set(sqlite3_stmt* row, int column) { return sqlite3_column_type(row, column) != SQLITE_NULL; }

std::string store_failure(const Path& folder, std::string_view cause) {
  return fmt::format("cannot use the store in {}: {}. Set CULPRIT_STORE to another folder that you can write to.",
                     folder.string(), cause);
}

}  // namespace

std::string text_at(sqlite3_stmt* row, int column) {
  const unsigned char* text = sqlite3_column_text(row, column);
  return text != nullptr ? reinterpret_cast<const char*>(text) : "";
}

std::optional<double> number_at(sqlite3_stmt* row, int column) {
  return is_set(row, column) ? std::optional(sqlite3_column_double(row, column)) : std::nullopt;
}

Path Store::default_folder() {
  const char* chosen = std::getenv("CULPRIT_STORE");
  return chosen != nullptr && chosen[0] != '\0' ? chosen : ".culprit";
}

bool Store::exists(const Path& folder) {
  std::error_code problem;
  return std::filesystem::exists(folder / database_file, problem);
}

std::string Store::obstacle(const Path& folder) {
  const bool is_writable =
      could_write_in(folder) && (!exists(folder) || access((folder / database_file).c_str(), R_OK | W_OK) == 0);
  if (!is_writable) return store_failure(folder, system_cause());
  return has_locks(folder) ? "" : store_failure(folder, no_locks);
}

Store::Store(Path folder)
    : folder_(std::move(folder)), has_locks_(has_locks(folder_)), database_(nullptr, sqlite3_close) {
  const Path file = std::filesystem::absolute(folder_ / database_file);
  if (!exists(folder_)) {
    if (!has_locks_) fail(no_locks);
    if (!make_private_folder(folder_)) fail(system_cause());
    // SQLite gives its journal the mode of this file.
    if (!Descriptor(open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, private_file_mode))) fail(system_cause());
  }
  protect_folder(folder_);
  sqlite3* opened = nullptr;
  const int status = has_locks_ ? sqlite3_open_v2(file.c_str(), &opened, SQLITE_OPEN_READWRITE, nullptr)
                                : sqlite3_open_v2(file.c_str(), &opened, SQLITE_OPEN_READONLY, "unix-none");
  database_.reset(opened);
  if (status != SQLITE_OK) fail(sqlite3_errstr(status));
  sqlite3_busy_timeout(opened, longest_wait_ms);
  if (version() == 0) create_tables();
  const int found = version();
  if (found > store_version) {
    throw Error(fmt::format("the store in {} has version {}, and this Culprit reads up to {}. Use a newer Culprit.",
                            folder_.string(), found, store_version));
  }
  if (found < store_version) {
    throw Error(fmt::format(
        "the store in {} has version {}, which no release of Culprit wrote. Remove it, or set CULPRIT_STORE.",
        folder_.string(), found));
  }
}

void Store::fail(std::string_view cause) const { throw Error(store_failure(folder_, has_locks_ ? cause : no_locks)); }

int Store::version() {
  int found = 0;
  execute("PRAGMA user_version", {}, [&](sqlite3_stmt* row) { found = sqlite3_column_int(row, 0); });
  return found;
}

void Store::create_tables() {
  execute("BEGIN IMMEDIATE");
  // Another process may have done it meanwhile.
  if (version() == 0) {
    if (sqlite3_exec(database_.get(), tables, nullptr, nullptr, nullptr) != SQLITE_OK)
      fail(sqlite3_errmsg(database_.get()));
    execute(fmt::format("PRAGMA user_version = {}", store_version));
  }
  execute("COMMIT");
}

void Store::begin_writing() {
  execute("BEGIN IMMEDIATE");
  if (sqlite3_exec(database_.get(), optional_tables, nullptr, nullptr, nullptr) != SQLITE_OK)
    fail(sqlite3_errmsg(database_.get()));
}

void Store::execute(const std::string& sql, const std::vector<Value>& values,
                    const std::function<void(sqlite3_stmt*)>& on_row) {
  sqlite3_stmt* prepared = nullptr;
  int status = sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &prepared, nullptr);
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared, sqlite3_finalize);
  for (int i = 0; status == SQLITE_OK && i < std::ssize(values); ++i) {
    if (const auto* integer = std::get_if<std::int64_t>(&values[i])) sqlite3_bind_int64(prepared, i + 1, *integer);
    if (const auto* real = std::get_if<double>(&values[i])) sqlite3_bind_double(prepared, i + 1, *real);
    if (const auto* text = std::get_if<std::string>(&values[i]))
      sqlite3_bind_text(prepared, i + 1, text->c_str(), -1, nullptr);
  }
  while (status == SQLITE_OK || status == SQLITE_ROW) {
    status = sqlite3_step(prepared);
    if (status == SQLITE_ROW && on_row) on_row(prepared);
  }
  if (status != SQLITE_DONE) fail(sqlite3_errmsg(database_.get()));
}

StoredRun Store::add(const std::string& command, const Path& recording, std::int64_t started_unix_s) {
  const Value place = recording.empty() ? Value() : Value(std::filesystem::weakly_canonical(recording).string());
  execute("BEGIN IMMEDIATE");
  std::string id;
  // A folder that the database does not know is not ours to fill, nor to remove later.
  do {
    if (!id.empty()) execute("DELETE FROM runs WHERE id = ?", {id});
    execute(
        "INSERT INTO runs (started, command, recording, used) "
        "VALUES (datetime(?, 'unixepoch'), ?, ?, (SELECT coalesce(max(used), 0) + 1 FROM runs))",
        {started_unix_s != 0 ? started_unix_s : std::int64_t{std::time(nullptr)}, command, place});
    id = std::to_string(sqlite3_last_insert_rowid(database_.get()));
  } while (access(own_folder(id).c_str(), F_OK) == 0);
  execute("COMMIT");
  if (recording.empty() && !(make_private_folder(folder_ / runs_folder) && make_private_folder(own_folder(id))))
    fail(system_cause());
  return get(id);
}

void Store::set_outcome(const std::string& id, double wall_s, std::optional<int> exit_status) {
  execute("UPDATE runs SET wall_s = ?, exit_status = ? WHERE id = ?",
          {wall_s, exit_status ? Value(std::int64_t{*exit_status}) : Value(), id});
}

void Store::set_diagnosis(const std::string& id, const diagnosis::Diagnosis& diagnosis) {
  begin_writing();
  set_outcome(id, diagnosis.run.wall_s, diagnosis.run.exit_status);
  execute("UPDATE runs SET diagnosed = 1, used = (SELECT max(used) + 1 FROM runs) WHERE id = ?", {id});
  execute("INSERT OR REPLACE INTO verdicts VALUES (?, ?)", {id, diagnosis.verdict});
  execute("DELETE FROM findings WHERE run = ?", {id});
  std::int64_t rank = 0;
  for (const diagnosis::Finding& finding : diagnosis.findings) {
    execute("INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            {id, ++rank, finding.kind, finding.summary, finding.cause.function, finding.cause.file,
             std::int64_t{finding.cause.line}, finding.gain_s});
  }
  execute("COMMIT");
}

void Store::set_note(const std::string& id, const std::string& note) {
  execute("UPDATE runs SET note = ? WHERE id = ?", {note, get(id).id});
}

std::vector<StoredRun> Store::select(const std::string& condition, const std::vector<Value>& values) {
  std::vector<StoredRun> runs;
  execute(
      "SELECT id, started, command, recording, wall_s, exit_status, note, diagnosed, experiment FROM runs WHERE " +
          condition + " ORDER BY id",
      values, [&](sqlite3_stmt* row) {
        const std::string id = std::to_string(sqlite3_column_int64(row, 0));
        runs.push_back({id, text_at(row, 1), text_at(row, 2), is_set(row, 3) ? Path(text_at(row, 3)) : own_folder(id),
                        number_at(row, 4), is_set(row, 5) ? std::optional(sqlite3_column_int(row, 5)) : std::nullopt,
                        text_at(row, 6), sqlite3_column_int(row, 7) != 0, text_at(row, 8)});
        if (!is_set(row, 3)) runs.back().bytes = bytes_in(own_folder(id));
      });
  bool has_verdicts = false;
  execute("SELECT 1 FROM sqlite_master WHERE name = 'verdicts'", {},
          [&](sqlite3_stmt* /*row*/) { has_verdicts = true; });
  for (StoredRun& run : runs) {
    if (has_verdicts) {
      execute("SELECT verdict FROM verdicts WHERE run = ?", {run.id},
              [&](sqlite3_stmt* row) { run.verdict = text_at(row, 0); });
    }
    execute("SELECT kind, summary, function, file, line, gain_s FROM findings WHERE run = ? ORDER BY rank", {run.id},
            [&](sqlite3_stmt* row) {
              run.findings.push_back({text_at(row, 0), text_at(row, 1), text_at(row, 2), text_at(row, 3),
                                      sqlite3_column_int(row, 4), sqlite3_column_double(row, 5)});
            });
  }
  return runs;
}

std::vector<StoredRun> Store::list() { return select("1", {}); }

StoredRun Store::get(const std::string& id) {
  const auto runs = id == "last" ? select("id = (SELECT id FROM runs ORDER BY used DESC, id DESC LIMIT 1)", {})
                                 : select("id = ?", {id});
  if (runs.empty()) {
    throw Error(
        fmt::format("there is no run '{}' in {}. 'culprit runs' lists those that there are.", id, folder_.string()));
  }
  return runs.front();
}

std::optional<StoredRun> Store::find(const Path& recording) {
  if (recording.empty()) return std::nullopt;
  const Path place = std::filesystem::weakly_canonical(recording);
  const bool is_own = place.parent_path() == std::filesystem::weakly_canonical(folder_ / runs_folder);
  const auto runs = is_own ? select("id = ?", {place.filename().string()}) : select("recording = ?", {place.string()});
  return runs.empty() ? std::nullopt : std::optional(runs.back());
}

}  // namespace culprit::store
