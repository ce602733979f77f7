#pragma once

// What Culprit remembers between commands: runs, their findings and inputs, and the searches that made them. A Store is
// an SQLite database (schema.hpp) in a private folder (folder.hpp), which also holds the recordings.

#include <cstdint>
#include <functional>
#include <map>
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
  std::string experiment;  ///< Its part in a search.
  std::vector<StoredFinding> findings;
  std::string verdict;                 ///< Of its diagnosis. Empty if there is none, or it was made without one.
  std::optional<std::uint64_t> bytes;  ///< Of its recording, if that is inside the store.
};

/// What a run depended on.
struct Provenance {
  std::string program, folder;
  std::string executable, identity;
  std::string host;
  int cores = 0;
  std::string capabilities;  ///< What that machine can measure.
  std::string experiment;
  std::string fingerprint;                    ///< Of its command, environment and plan. Empty if it cannot be reused.
  std::map<std::string, std::string> inputs;  ///< Each file's stamp, by path.
};

struct StoredSearch {
  std::int64_t id = 0;
  std::string run;  ///< The one that its findings rest on.
  std::vector<std::string> knowledge;
  diagnosis::Search search;
};

struct Note {
  std::string written, text;
};

/// One link in the chain of hypotheses that a user has tested.
struct StoredClaim {
  std::string id, written;
  std::string parent;  ///< The one that it tries again, or else the one before it.
  std::string kind;    ///< "weak", "strong" or "cause".
  std::string statement, verdict, estimate, instrumentation, run;
  Path folder;
  std::vector<std::string> arguments;  ///< Of the command that tested it.
  std::string compared_run;            ///< The one that `run` was compared with. It is not read back.
};

/// The runs of one folder, in SQLite. Several processes may use it at once. Every failure is an Error.
class Store {
 public:
  /// $CULPRIT_STORE, or .culprit in the current folder.
  static Path default_folder();
  static bool exists(const Path& folder);
  /// Why no run could be kept there, with the remedy, or empty. Nothing is made.
  static std::string obstacle(const Path& folder);

  /// Creates the store if need be. One on a file system with no locks can only be read.
  explicit Store(Path folder);

  /// With no `recording`, the run gets a new folder inside the store. By default it starts now.
  StoredRun add(const std::string& command, const Path& recording = {}, std::int64_t started_unix_s = 0);
  void set_outcome(const std::string& id, double wall_s, std::optional<int> exit_status);
  void set_diagnosis(const std::string& id, const diagnosis::Diagnosis& diagnosis);
  void set_note(const std::string& id, const std::string& note);
  /// With its searches and claims. A recording outside the store is left where it is.
  void remove(const std::string& id);
  /// Rewrites the database without its free pages.
  void compact();

  /// Oldest first.
  std::vector<StoredRun> list();
  /// `id` may be "last".
  StoredRun get(const std::string& id);
  /// The latest run with this recording.
  std::optional<StoredRun> find(const Path& recording);

  void set_provenance(const std::string& id, const Provenance& provenance);
  void set_metrics(const std::string& id, const std::map<std::string, double>& metrics);
  /// The latest run that succeeded with this fingerprint, and whose inputs still have their stamps. It becomes "last".
  std::optional<StoredRun> reuse(const std::string& fingerprint,
                                 const std::function<std::string(const std::string&)>& stamp_of);

  void save(const StoredSearch& search);
  /// The latest that the run was part of.
  std::optional<StoredSearch> search_of(const std::string& id);

  /// On work that belongs to no run.
  void add_note(const std::string& text);
  std::vector<Note> notes();

  void add_claim(const StoredClaim& claim);
  /// Oldest first.
  std::vector<StoredClaim> claims();

 private:
  using Value = std::variant<std::monostate, std::int64_t, double, std::string>;

  void execute(const std::string& sql, const std::vector<Value>& values = {},
               const std::function<void(sqlite3_stmt*)>& on_row = {});
  [[noreturn]] void fail(std::string_view cause) const;
  int version();
  void create_tables();
  /// Starts a transaction in which the optional tables exist.
  void begin_writing();
  /// The id of the row with these values, which is added if need be.
  std::int64_t intern(const char* table, const std::vector<std::string>& columns, const std::vector<Value>& values);
  std::vector<StoredRun> select(const std::string& condition, const std::vector<Value>& values);
  [[nodiscard]] Path own_folder(const std::string& id) const { return folder_ / "runs" / id; }

  Path folder_;
  bool has_locks_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
};

std::string text_at(sqlite3_stmt* row, int column);
std::optional<double> number_at(sqlite3_stmt* row, int column);

}  // namespace culprit::store
