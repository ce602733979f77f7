#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/files.hpp"
#include "diagnosis/diagnosis.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace culprit::store {

struct StoredFinding {
  std::string kind, summary, function, file;
  int line = 0;
  double gain_s = 0;
};

struct StoredRun {
  std::string id;
  std::string started;  ///< UTC, as "2026-01-31 12:00:00".
  std::string command;
  Path recording;
  std::optional<double> wall_s;
  std::optional<int> exit_status;
  std::string note;
  bool is_diagnosed = false;
  std::vector<StoredFinding> findings;
};

/// The runs of one folder, in SQLite. Several processes may use it at once. Every failure is an Error.
class Store {
 public:
  /// $CULPRIT_STORE, or .culprit in the current folder.
  static Path default_folder();
  static bool exists(const Path& folder);

  /// Creates the store if need be.
  explicit Store(Path folder);

  /// With no `recording`, the run gets a new folder inside the store.
  StoredRun add(const std::string& command, const Path& recording = {});
  void set_outcome(const std::string& id, double wall_s, std::optional<int> exit_status);
  void set_findings(const std::string& id, const std::vector<diagnosis::Finding>& findings);
  void set_note(const std::string& id, const std::string& note);
  /// A recording outside the store is left where it is.
  void remove(const std::string& id);

  /// Oldest first.
  std::vector<StoredRun> list();
  /// `id` may be "last".
  StoredRun get(const std::string& id);
  /// The latest run with this recording.
  std::optional<StoredRun> find(const Path& recording);

 private:
  using Value = std::variant<std::monostate, std::int64_t, double, std::string>;

  void execute(const std::string& sql, const std::vector<Value>& values = {},
               const std::function<void(sqlite3_stmt*)>& on_row = {});
  void create_tables();
  std::vector<StoredRun> select(const std::string& condition, const std::vector<Value>& values);
  [[nodiscard]] Path own_folder(const std::string& id) const { return folder_ / "runs" / id; }

  Path folder_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
};

}  // namespace culprit::store
