// The part of the store that the solver keeps: where runs came from, and what was done with them.

#include <fmt/format.h>
#include <sqlite3.h>

#include "base/text.hpp"
#include "store/store.hpp"

namespace culprit::store {
namespace {

std::string join_lines(const std::vector<std::string>& lines) { return fmt::format("{}", fmt::join(lines, "\n")); }

std::vector<std::string> lines_at(sqlite3_stmt* row, int column) {
  const std::string text = text_at(row, column);
  const std::vector<std::string_view> lines = text.empty() ? std::vector<std::string_view>() : split(text, '\n');
  return {lines.begin(), lines.end()};
}

}  // namespace

std::int64_t Store::intern(const char* table, const std::vector<std::string>& columns,
                           const std::vector<Value>& values) {
  const std::vector<std::string> marks(columns.size(), "?");
  execute(
      fmt::format("INSERT OR IGNORE INTO {} ({}) VALUES ({})", table, fmt::join(columns, ", "), fmt::join(marks, ", ")),
      values);
  std::int64_t id = 0;
  execute(fmt::format("SELECT id FROM {} WHERE {} = ?", table, fmt::join(columns, " = ? AND ")), values,
          [&](sqlite3_stmt* row) { id = sqlite3_column_int64(row, 0); });
  return id;
}

void Store::set_provenance(const std::string& id, const Provenance& provenance) {
  execute("BEGIN IMMEDIATE");
  const std::int64_t program = intern("programs", {"name", "folder"}, {provenance.program, provenance.folder});
  const std::int64_t build =
      intern("builds", {"program", "path", "identity"}, {program, provenance.executable, provenance.identity});
  const std::int64_t machine = intern("machines", {"host", "cores", "measures"},
                                      {provenance.host, std::int64_t{provenance.cores}, provenance.capabilities});
  execute("UPDATE runs SET build = ?, machine = ?, experiment = ?, fingerprint = ? WHERE id = ?",
          {build, machine, provenance.experiment, provenance.fingerprint, id});
  for (const auto& [path, stamp] : provenance.inputs)
    execute("INSERT OR REPLACE INTO inputs VALUES (?, ?, ?)", {id, path, stamp});
  execute("COMMIT");
}

void Store::set_metrics(const std::string& id, const std::map<std::string, double>& metrics) {
  execute("BEGIN IMMEDIATE");
  for (const auto& [name, value] : metrics)
    execute("INSERT OR REPLACE INTO metrics VALUES (?, ?, ?)", {id, name, value});
  execute("COMMIT");
}

std::optional<StoredRun> Store::reuse(const std::string& fingerprint,
                                      const std::function<std::string(const std::string&)>& stamp_of) {
  const std::vector<StoredRun> runs = select("fingerprint = ? AND exit_status = 0", {fingerprint});
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
    bool is_current = std::filesystem::exists(run->recording);
    execute("SELECT path, stamp FROM inputs WHERE run = ?", {run->id},
            [&](sqlite3_stmt* row) { is_current &= stamp_of(text_at(row, 0)) == text_at(row, 1); });
    if (!is_current) continue;
    execute("UPDATE runs SET used = (SELECT max(used) + 1 FROM runs) WHERE id = ?", {run->id});
    return *run;
  }
  return std::nullopt;
}

void Store::save(const StoredSearch& stored) {
  const diagnosis::Search& search = stored.search;
  const auto or_null = [](const auto& value) { return value ? Value(*value) : Value(); };
  const auto run_of = [](const std::string& id) { return id.empty() ? Value() : Value(id); };
  execute("BEGIN IMMEDIATE");
  execute("INSERT INTO searches VALUES (NULL, ?, ?, ?, ?, ?, ?)",
          {run_of(stored.run), search.methodology, join_lines(search.requirements), join_lines(stored.knowledge),
           std::int64_t{search.runs}, static_cast<std::int64_t>(search.data_bytes)});
  const std::int64_t id = sqlite3_last_insert_rowid(database_.get());
  for (std::int64_t number = 0; const diagnosis::Experiment& one : search.experiments) {
    execute("INSERT INTO experiments VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            {id, number++, one.name, run_of(one.run), one.command, one.measures, std::int64_t{one.is_reused},
             static_cast<std::int64_t>(one.bytes)});
  }
  for (std::int64_t number = 0; const diagnosis::Step& one : search.steps) {
    execute("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            {id, number++, one.goal, one.method, one.rule, one.subject, one.outcome, one.order, one.rejected,
             std::int64_t{one.parent}});
  }
  for (std::int64_t number = 0; const diagnosis::Hypothesis& one : search.hypotheses) {
    execute("INSERT INTO hypotheses VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            {id, number++, one.why, one.where, one.from_s, one.to_s, one.verdict, or_null(one.value),
             or_null(one.threshold), std::int64_t{one.parent}});
  }
  execute("COMMIT");
}

std::optional<StoredSearch> Store::search_of(const std::string& id) {
  std::optional<StoredSearch> found;
  execute(
      "SELECT * FROM searches WHERE run = ?1 OR id IN (SELECT search FROM experiments WHERE run = ?1) ORDER BY id DESC "
      "LIMIT 1",
      {id}, [&](sqlite3_stmt* row) {
        found = {sqlite3_column_int64(row, 0),
                 text_at(row, 1),
                 lines_at(row, 4),
                 {text_at(row, 2), lines_at(row, 3), sqlite3_column_int(row, 5),
                  static_cast<std::uint64_t>(sqlite3_column_int64(row, 6))}};
      });
  if (!found) return found;
  diagnosis::Search& search = found->search;
  const auto read = [&, number = found->id](const char* table, const std::function<void(sqlite3_stmt*)>& on_row) {
    execute(fmt::format("SELECT * FROM {} WHERE search = ? ORDER BY number", table), {number}, on_row);
  };
  read("experiments", [&](sqlite3_stmt* row) {
    search.experiments.push_back({text_at(row, 2), text_at(row, 3), text_at(row, 4), text_at(row, 5),
                                  sqlite3_column_int(row, 6) != 0,
                                  static_cast<std::uint64_t>(sqlite3_column_int64(row, 7))});
  });
  read("steps", [&](sqlite3_stmt* row) {
    search.steps.push_back({text_at(row, 2), text_at(row, 3), text_at(row, 4), text_at(row, 5), text_at(row, 6),
                            text_at(row, 7), text_at(row, 8), sqlite3_column_int(row, 9)});
  });
  read("hypotheses", [&](sqlite3_stmt* row) {
    search.hypotheses.push_back({text_at(row, 2), text_at(row, 3), sqlite3_column_double(row, 4),
                                 sqlite3_column_double(row, 5), text_at(row, 6), number_at(row, 7), number_at(row, 8),
                                 sqlite3_column_int(row, 9)});
  });
  return found;
}

void Store::add_claim(const StoredClaim& claim) {
  begin_writing();
  execute(
      "INSERT INTO claims (parent, kind, statement, verdict, estimate, instrumentation, run, folder, arguments) "
      "VALUES (coalesce(?, (SELECT max(id) FROM claims)), ?, ?, ?, ?, ?, ?, ?, ?)",
      {claim.parent.empty() ? Value() : Value(claim.parent), claim.kind, claim.statement, claim.verdict, claim.estimate,
       claim.instrumentation, claim.run, claim.folder.string(), fmt::format("{}", fmt::join(claim.arguments, "\x1F"))});
  if (!claim.compared_run.empty())
    execute("INSERT INTO compared_runs VALUES (last_insert_rowid(), ?)", {claim.compared_run});
  execute("COMMIT");
}

std::vector<StoredClaim> Store::claims() {
  std::vector<StoredClaim> all;
  execute("SELECT * FROM claims ORDER BY id", {}, [&](sqlite3_stmt* row) {
    const std::string arguments = text_at(row, 10);
    const std::vector<std::string_view> words = split(arguments, '\x1F');
    all.push_back({text_at(row, 0),
                   text_at(row, 1),
                   text_at(row, 2),
                   text_at(row, 3),
                   text_at(row, 4),
                   text_at(row, 5),
                   text_at(row, 6),
                   text_at(row, 7),
                   text_at(row, 8),
                   text_at(row, 9),
                   {words.begin(), words.end()}});
  });
  return all;
}

void Store::add_note(const std::string& text) { execute("INSERT INTO notes (text) VALUES (?)", {text}); }

std::vector<Note> Store::notes() {
  std::vector<Note> all;
  execute("SELECT written, text FROM notes ORDER BY id", {},
          [&](sqlite3_stmt* row) { all.push_back({text_at(row, 0), text_at(row, 1)}); });
  return all;
}

}  // namespace culprit::store
