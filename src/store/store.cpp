#include "store/store.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

#include <cstdlib>

#include "base/error.hpp"
#include "store/schema.hpp"

namespace culprit::store {
namespace {

constexpr const char* database_file = "store.sqlite";
constexpr int longest_wait_ms = 60'000;

bool is_set(sqlite3_stmt* row, int column) { return sqlite3_column_type(row, column) != SQLITE_NULL; }

[[noreturn]] void fail(const Path& folder, std::string_view cause) {
  throw Error(fmt::format("cannot use the store in {}: {}. Set CULPRIT_STORE to another folder that you can write to.",
                          folder.string(), cause));
}

void create_folder(const Path& store, const Path& folder) {
  std::error_code problem;
  std::filesystem::create_directories(folder, problem);
  if (problem) fail(store, problem.message());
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

Store::Store(Path folder) : folder_(std::move(folder)), database_(nullptr, sqlite3_close) {
  create_folder(folder_, folder_);
  sqlite3* opened = nullptr;
  const int status = sqlite3_open(std::filesystem::absolute(folder_ / database_file).c_str(), &opened);
  database_.reset(opened);
  if (status != SQLITE_OK) fail(folder_, sqlite3_errstr(status));
  sqlite3_busy_timeout(opened, longest_wait_ms);
  int version = 0;
  execute("PRAGMA user_version", {}, [&](sqlite3_stmt* row) { version = sqlite3_column_int(row, 0); });
  if (version > std::ssize(migrations)) {
    throw Error(fmt::format("the store in {} has version {}, and this Culprit reads up to {}. Use a newer Culprit.",
                            folder_.string(), version, std::ssize(migrations)));
  }
  if (version < std::ssize(migrations)) migrate();
}

void Store::migrate() {
  execute("BEGIN IMMEDIATE");
  // Another process may have done it meanwhile.
  std::size_t version = 0;
  execute("PRAGMA user_version", {}, [&](sqlite3_stmt* row) { version = sqlite3_column_int(row, 0); });
  for (; version < migrations.size(); ++version) {
    if (sqlite3_exec(database_.get(), migrations[version], nullptr, nullptr, nullptr) != SQLITE_OK)
      fail(folder_, sqlite3_errmsg(database_.get()));
  }
  execute(fmt::format("PRAGMA user_version = {}", version));
  execute("COMMIT");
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
  if (status != SQLITE_DONE) fail(folder_, sqlite3_errmsg(database_.get()));
}

StoredRun Store::add(const std::string& command, const Path& recording) {
  const Value place = recording.empty() ? Value() : Value(std::filesystem::weakly_canonical(recording).string());
  execute("INSERT INTO runs (command, recording, used) VALUES (?, ?, (SELECT coalesce(max(used), 0) + 1 FROM runs))",
          {command, place});
  StoredRun run = get(std::to_string(sqlite3_last_insert_rowid(database_.get())));
  if (recording.empty()) create_folder(folder_, run.recording);
  return run;
}

void Store::set_outcome(const std::string& id, double wall_s, std::optional<int> exit_status) {
  execute("UPDATE runs SET wall_s = ?, exit_status = ? WHERE id = ?",
          {wall_s, exit_status ? Value(std::int64_t{*exit_status}) : Value(), id});
}

void Store::set_findings(const std::string& id, const std::vector<diagnosis::Finding>& findings) {
  execute("BEGIN IMMEDIATE");
  execute("UPDATE runs SET diagnosed = 1, used = (SELECT max(used) + 1 FROM runs) WHERE id = ?", {id});
  execute("DELETE FROM findings WHERE run = ?", {id});
  std::int64_t rank = 0;
  for (const diagnosis::Finding& finding : findings) {
    execute("INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            {id, ++rank, finding.kind, finding.summary, finding.cause.function, finding.cause.file,
             std::int64_t{finding.cause.line}, finding.gain_s});
  }
  execute("COMMIT");
}

void Store::set_note(const std::string& id, const std::string& note) {
  execute("UPDATE runs SET note = ? WHERE id = ?", {note, get(id).id});
}

void Store::remove(const std::string& id) {
  const StoredRun run = get(id);
  std::error_code problem;
  std::filesystem::remove_all(own_folder(run.id), problem);
  if (problem) fail(folder_, problem.message());
  execute("BEGIN IMMEDIATE");
  for (const char* table : {"steps", "hypotheses", "experiments"})
    execute(fmt::format("DELETE FROM {} WHERE search IN (SELECT id FROM searches WHERE run = ?)", table), {run.id});
  for (const char* table : {"searches", "findings", "inputs", "metrics"})
    execute(fmt::format("DELETE FROM {} WHERE run = ?", table), {run.id});
  execute("UPDATE experiments SET run = NULL WHERE run = ?", {run.id});
  execute("DELETE FROM runs WHERE id = ?", {run.id});
  execute("COMMIT");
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
      });
  for (StoredRun& run : runs) {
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
  const Path place = std::filesystem::weakly_canonical(recording);
  const bool is_own = place.parent_path() == std::filesystem::weakly_canonical(folder_ / "runs");
  const auto runs = is_own ? select("id = ?", {place.filename().string()}) : select("recording = ?", {place.string()});
  return runs.empty() ? std::nullopt : std::optional(runs.back());
}

}  // namespace culprit::store
