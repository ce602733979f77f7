// Removing a run, so that nothing in the store tells of it.

#include <fmt/format.h>

#include "store/store.hpp"

namespace culprit::store {

void Store::remove(const std::string& id) {
  const StoredRun run = get(id);
  // Otherwise the text of deleted rows stays in the file's free pages.
  execute("PRAGMA secure_delete = ON");
  begin_writing();
  std::error_code problem;
  if (run.bytes) std::filesystem::remove_all(run.recording, problem);
  if (problem) fail(problem.message());

  // A search goes with its main run. One that never had any goes with the last of its experiments.
  const std::string searches =
      "SELECT id FROM searches WHERE run = ?1 OR (run IS NULL AND id NOT IN "
      "(SELECT search FROM experiments WHERE run IS NOT NULL AND run != ?1))";
  for (const char* table : {"steps", "hypotheses", "experiments"})
    execute(fmt::format("DELETE FROM {} WHERE search IN ({})", table, searches), {run.id});
  execute(fmt::format("DELETE FROM searches WHERE id IN ({})", searches), {run.id});

  std::vector<std::string> claims;
  execute("SELECT id FROM claims WHERE run = ?1 OR id IN (SELECT claim FROM compared_runs WHERE run = ?1)", {run.id},
          [&](sqlite3_stmt* row) { claims.push_back(text_at(row, 0)); });
  for (const std::string& claim : claims) {
    execute("UPDATE claims SET parent = (SELECT parent FROM claims WHERE id = ?1) WHERE parent = ?1", {claim});
    execute("DELETE FROM compared_runs WHERE claim = ?", {claim});
    execute("DELETE FROM claims WHERE id = ?", {claim});
  }

  for (const char* table : {"experiments", "findings", "inputs", "metrics", "verdicts"})
    execute(fmt::format("DELETE FROM {} WHERE run = ?", table), {run.id});
  execute("DELETE FROM runs WHERE id = ?", {run.id});
  execute("DELETE FROM builds WHERE id NOT IN (SELECT build FROM runs WHERE build IS NOT NULL)");
  execute("DELETE FROM programs WHERE id NOT IN (SELECT program FROM builds)");
  execute("DELETE FROM machines WHERE id NOT IN (SELECT machine FROM runs WHERE machine IS NOT NULL)");
  execute("COMMIT");
}

void Store::compact() { execute("VACUUM"); }

}  // namespace culprit::store
