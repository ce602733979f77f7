#include "formats/gpu/nsight.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/gpu/activity.hpp"

namespace culprit::formats::gpu {
namespace {

/// A globalTid is a globalPid with the thread's id in these lowest bits. As many above them are the process's.
constexpr std::int64_t id_mask = 0xffffff;
constexpr int id_bits = 24;
constexpr std::int64_t no_value = -1;
constexpr std::size_t longest_thread_name = 80;

/// A row of a query. NULL reads as `no_value`, or as no text.
class QueryRow {
 public:
  explicit QueryRow(sqlite3_stmt* statement) : statement_(statement) {}

  std::int64_t operator[](int column) const {
    return sqlite3_column_type(statement_, column) == SQLITE_NULL ? no_value : sqlite3_column_int64(statement_, column);
  }
  [[nodiscard]] bool has(int column) const { return sqlite3_column_type(statement_, column) != SQLITE_NULL; }
  [[nodiscard]] std::string_view text(int column) const {
    const auto* start = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
    return start == nullptr ? "" : start;
  }

 private:
  sqlite3_stmt* statement_;
};

class Export {
 public:
  explicit Export(const Path& path) {
    // As an immutable file it needs no lock and no journal, so it can lie in a folder that is read-only.
    std::string uri = "file:";
    for (const char c : std::filesystem::absolute(path).string())
      uri += fmt::format("%{:02x}", static_cast<unsigned char>(c));
    sqlite3* opened = nullptr;
    const int status =
        sqlite3_open_v2((uri + "?immutable=1").c_str(), &opened, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, nullptr);
    database_.reset(opened);
    if (status != SQLITE_OK) fail();
    // A view could run for ever.
    query("SELECT name FROM sqlite_master WHERE type = 'table'",
          [&](const QueryRow& row) { tables_.emplace(row.text(0)); });
  }

  [[nodiscard]] bool has(const std::string& table) const { return tables_.contains(table); }

  /// Visits each row, if there is such a table. The first `needed` columns must be there, and others read as NULL.
  template <class Visit>
  void scan(const std::string& table, std::size_t needed, std::vector<std::string> columns, Visit visit) {
    if (!has(table)) return;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const bool exists = sqlite3_table_column_metadata(database_.get(), nullptr, table.c_str(), columns[i].c_str(),
                                                        nullptr, nullptr, nullptr, nullptr, nullptr) == SQLITE_OK;
      if (!exists && i < needed)
        throw Error(fmt::format("its table {} has no column '{}'. Export it again with 'nsys export --type sqlite'.",
                                table, columns[i]));
      columns[i] = exists ? fmt::format("[{}]", columns[i]) : "NULL";
    }
    query(fmt::format("SELECT {} FROM {}", fmt::join(columns, ", "), table), visit);
  }

 private:
  [[noreturn]] void fail() const {
    throw Error(fmt::format(
        "it is cut short or damaged ({}). Copy it again, or export it again with 'nsys export --type sqlite'.",
        sqlite3_errmsg(database_.get())));
  }

  template <class Visit>
  void query(const std::string& sql, Visit visit) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK) fail();
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared, sqlite3_finalize);
    int status = 0;
    while ((status = sqlite3_step(prepared)) == SQLITE_ROW) visit(QueryRow(prepared));
    if (status != SQLITE_DONE) fail();
  }

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close};
  std::set<std::string> tables_;
};

/// In the words that PyTorch's profiler has for it. The kinds are those of ENUM_CUDA_MEMCPY_OPER and
/// ENUM_CUDA_MEM_KIND.
std::string name_copy(std::int64_t kind, std::int64_t source, std::int64_t destination) {
  static const std::map<std::int64_t, const char*> directions{
      {1, "HtoD"}, {2, "DtoH"}, {8, "DtoD"}, {9, "HtoH"}, {10, "PtoP"}};
  static const std::map<std::int64_t, const char*> memories{
      {0, "Pageable"}, {1, "Pinned"}, {2, "Device"}, {3, "Array"}, {4, "Managed"}};
  std::string name = directions.contains(kind) ? fmt::format("Memcpy {}", directions.at(kind)) : "Memcpy";
  if (memories.contains(source) && memories.contains(destination))
    name += fmt::format(" ({} -> {})", memories.at(source), memories.at(destination));
  return name;
}

/// Without what PyTorch's emit_nvtx adds to each call, or the version that ends a CUDA function's name.
std::string_view plain_name(std::string_view name, bool is_api) {
  if (is_api) return name.substr(0, name.find("_v"));
  for (const std::string_view addition : {", seq = ", ", op_id = ", ", sizes = "})
    name = name.substr(0, name.find(addition));
  return name;
}

class ExportReader {
 public:
  ExportReader(const Path& path, events::Shard& shard) : file_(path), shard_(shard) {}

  std::vector<Process> read() {
    if (!file_.has("StringIds"))
      throw Error(
          "it is a SQLite database, but has no table StringIds, as an export of Nsight Systems has. Make one with "
          "'nsys export --type sqlite'.");
    file_.scan("StringIds", 2, {"id", "value"}, [&](const QueryRow& row) { strings_[row[0]] = row.text(1); });
    read_threads();
    read_streams();
    if (streams_.empty())
      throw Error(
          "it has no kernels or copies: the table CUPTI_ACTIVITY_KIND_KERNEL is missing or empty. Profile with 'nsys "
          "profile --trace=cuda,nvtx', and export all tables.");
    if (!file_.has("CUPTI_ACTIVITY_KIND_RUNTIME"))
      shard_.warnings.push_back({"no-launches",
                                 "The export has no table CUPTI_ACTIVITY_KIND_RUNTIME, so it does not say why a GPU is "
                                 "idle. Export all tables."});
    read_synchronisations();
    read_names();
    std::vector<Process> all;
    for (auto& [id, process] : processes_) {
      if (!process.streams.empty()) all.push_back(std::move(process));
    }
    return all;
  }

 private:
  /// A table with no column for it is of the only process.
  std::int64_t process_id(std::int64_t global) const {
    return global != no_value ? global & ~id_mask : processes_.empty() ? 0 : processes_.begin()->first;
  }

  std::string_view string(std::int64_t id) const {
    const auto found = strings_.find(id);
    return found == strings_.end() ? "" : std::string_view(found->second);
  }

  /// Of a row that starts with its two times.
  bool is_timed(const QueryRow& row) {
    ++shard_.events;
    const bool is_sound =
        row.has(0) && row.has(1) && row[0] >= -events::latest_time && row[1] <= events::latest_time && row[0] <= row[1];
    shard_.damages[events::Damage::bad_record] += is_sound ? 0 : 1;
    return is_sound;
  }

  static std::uint32_t correlation(std::int64_t value) {
    return static_cast<std::uint32_t>(std::max<std::int64_t>(value, 0));
  }

  void add_range(const QueryRow& row, std::string_view name, std::int64_t correlation_id) {
    if (!is_timed(row)) return;
    const std::int64_t thread = row[2] & id_mask;
    Process& process = processes_[process_id(row[2])];
    const auto [entry, is_new] = threads_.try_emplace(row[2], process.threads.size());
    if (is_new) {
      events::check_locations(threads_.size());
      process.threads.push_back({fmt::format("thread {}", thread), thread == (row[2] >> id_bits & id_mask)});
    }
    process.threads[entry->second].ranges.push_back(
        {row[0], row[1], shard_.catalogue.named(name), correlation(correlation_id)});
  }

  void read_threads() {
    file_.scan("CUPTI_ACTIVITY_KIND_RUNTIME", 5, {"start", "end", "globalTid", "nameId", "correlationId"},
               [&](const QueryRow& row) { add_range(row, plain_name(string(row[3]), true), row[4]); });
    file_.scan("NVTX_EVENTS", 3, {"start", "end", "globalTid", "text", "textId", "endGlobalTid"},
               [&](const QueryRow& row) {
                 // A mark has no end, and a range that ends on another thread is no thread's own.
                 if (row.has(1) && (!row.has(5) || row[5] == row[2]))
                   add_range(row, plain_name(row.has(3) ? row.text(3) : string(row[4]), false), 0);
               });
  }

  template <class Name>
  void read_operations(const std::string& table, const std::vector<std::string>& more, Name name) {
    std::vector<std::string> columns{"start", "end", "deviceId", "streamId", "correlationId", "globalPid"};
    columns.insert(columns.end(), more.begin(), more.end());
    file_.scan(table, 3, columns, [&](const QueryRow& row) {
      if (!is_timed(row)) return;
      const std::int64_t id = process_id(row[5]);
      Process& process = processes_[id];
      const auto [entry, is_new] = streams_.try_emplace({id, row[2], row[3]}, process.streams.size());
      if (is_new) {
        events::check_locations(streams_.size());
        process.streams.push_back({row[2], row[3]});
      }
      process.streams[entry->second].operations.push_back(
          {row[0], row[1], shard_.catalogue.named(name(row)), correlation(row[4])});
    });
  }

  void read_streams() {
    read_operations("CUPTI_ACTIVITY_KIND_KERNEL", {"shortName", "demangledName"},
                    [&](const QueryRow& row) { return string(row.has(6) ? row[6] : row[7]); });
    read_operations("CUPTI_ACTIVITY_KIND_MEMCPY", {"copyKind", "srcKind", "dstKind"},
                    [](const QueryRow& row) { return name_copy(row[6], row[7], row[8]); });
    read_operations("CUPTI_ACTIVITY_KIND_MEMSET", {}, [](const QueryRow& /*row*/) { return "Memset"; });
    // By default a graph's kernels are not listed singly.
    read_operations("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", {"graphId"}, [](const QueryRow& row) {
      return row.has(6) ? fmt::format("CUDA graph {}", row[6]) : "CUDA graph";
    });
  }

  void read_synchronisations() {
    // By process and eventSyncId, which names one recording of an event.
    std::map<std::pair<std::int64_t, std::int64_t>, Synchronisation> records;
    file_.scan("CUPTI_ACTIVITY_KIND_CUDA_EVENT", 0, {"globalPid", "eventSyncId", "streamId", "correlationId"},
               [&](const QueryRow& row) {
                 if (row.has(1)) records[{process_id(row[0]), row[1]}] = {no_stream, row[2], correlation(row[3])};
               });
    file_.scan("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", 0, {"globalPid", "eventSyncId", "streamId", "correlationId"},
               [&](const QueryRow& row) {
                 const auto record = records.find({process_id(row[0]), row[1]});
                 Synchronisation details = record == records.end() ? Synchronisation() : record->second;
                 details.stream = row[2];
                 if (row.has(3)) processes_[process_id(row[0])].synchronisations[correlation(row[3])] = details;
               });
  }

  void read_names() {
    for (auto& [id, process] : processes_) process.name = fmt::format("process {}", id >> id_bits & id_mask);
    file_.scan("ThreadNames", 0, {"globalTid", "nameId"}, [&](const QueryRow& row) {
      if (const auto thread = threads_.find(row[0]); thread != threads_.end() && !string(row[1]).empty())
        processes_[process_id(row[0])].threads[thread->second].name =
            fmt::format("thread {} ({})", row[0] & id_mask, shorten(printable(string(row[1])), longest_thread_name));
    });
  }

  Export file_;
  events::Shard& shard_;
  FlatMap<std::uint64_t, std::string> strings_;
  std::map<std::int64_t, Process> processes_;
  std::map<std::int64_t, std::size_t> threads_;
  std::map<std::array<std::int64_t, 3>, std::size_t> streams_;
};

}  // namespace

events::Shard read_nsight(const std::vector<Path>& paths, Exchange& exchange) {
  events::Shard shard;
  shard.layout.format = "nsight";
  shard.layout.has_one_clock = paths.size() == 1;
  std::vector<Process> all;
  for (std::size_t i = exchange.rank(); i < paths.size(); i += exchange.size()) {
    std::vector<Process> some = events::in_file(paths, i, [&] { return ExportReader(paths[i], shard).read(); });
    shard.bytes += std::filesystem::file_size(paths[i]);
    for (std::size_t place = 0; place < some.size(); ++place) {
      some[place].order = word_of(i, place);
      if (paths.size() > 1 && some.size() == 1) some[place].rank = static_cast<int>(i);
      all.push_back(std::move(some[place]));
    }
  }
  add_job(std::move(all), exchange, shard);
  return shard;
}

}  // namespace culprit::formats::gpu
