#pragma once

#include <future>
#include <map>
#include <set>

#include "record/clocks.hpp"
#include "record/modules.hpp"
#include "symbols/symbolizer.hpp"

namespace culprit::record {

/// Set in a SymbolRow's `line` if the source file was newer than the binary. The row then has no `source`.
inline constexpr std::uint32_t source_is_newer = 1U << 31U;
/// Set there if the line is all that a `while` loop does.
inline constexpr std::uint32_t line_is_whole_loop = 1U << 30U;
inline constexpr std::uint32_t line_flags = source_is_newer | line_is_whole_loop;

/// Whether a module's debug information is worth the time that reading it takes. A runtime's lines are not the user's.
bool needs_lines(std::string_view path);

/// Finds names and source lines for a recording's addresses. It works on another thread, since reading a large
/// program's debug information takes longer than the sample rings last.
class Namer {
 public:
  explicit Namer(Modules& modules) : modules_(modules) {}

  /// Queues the addresses in these rows that have no name yet.
  void ask(const wire::Rows& rows);

  /// Adds the names that are ready to `rows`, and starts on the rest. With `wait`, finishes them all. Managed frames
  /// come with names, and get their source lines here.
  void collect(wire::Rows& rows, bool wait);

 private:
  struct Question {
    std::uint32_t module;
    std::shared_ptr<symbols::Binary> binary;
    std::uint64_t address;
    bool is_data;
  };

  struct SourceFile {
    std::vector<std::string> lines;
    std::vector<bool> is_whole_loop;
    std::int64_t modified_ns = 0;
  };

  static SourceFile read_source(const std::string& file);

  void ask(std::uint32_t module, std::uint64_t address, bool is_data);
  wire::Rows answer(const std::vector<Question>& questions);
  /// `built_ns` is when the code was made from the source.
  static void quote(wire::SymbolRow& row, std::int64_t built_ns, std::map<std::string, SourceFile>& sources);

  Modules& modules_;
  std::set<std::pair<std::uint32_t, std::uint64_t>> asked_;
  std::vector<Question> questions_;
  std::int64_t started_ns_ = read_clock(CLOCK_REALTIME);
  std::map<std::string, SourceFile> scripts_;
  // Only the working thread uses these two.
  std::map<std::uint32_t, symbols::Symbolizer> symbolizers_;
  std::map<std::string, SourceFile> sources_;
  std::future<wire::Rows> working_;
};

}  // namespace culprit::record
