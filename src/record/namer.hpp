#pragma once

#include <future>
#include <map>
#include <set>

#include "record/modules.hpp"
#include "symbols/symbolizer.hpp"

namespace culprit::record {

/// Finds names and source lines for a recording's addresses. It works on another thread, since reading a large
/// program's debug information takes longer than the sample rings last.
class Namer {
 public:
  explicit Namer(Modules& modules) : modules_(modules) {}

  /// Queues the addresses in these rows that have no name yet.
  void ask(const wire::Rows& rows);

  /// Adds the names that are ready to `rows`, and starts on the rest. With `wait`, finishes them all.
  void collect(wire::Rows& rows, bool wait);

 private:
  struct Question {
    std::uint32_t module;
    std::shared_ptr<symbols::Binary> binary;
    std::uint64_t address;
    bool is_data;
  };

  void ask(std::uint32_t module, std::uint64_t address, bool is_data);
  wire::Rows answer(const std::vector<Question>& questions);
  std::string source_line(const std::string& file, int line);

  Modules& modules_;
  std::set<std::pair<std::uint32_t, std::uint64_t>> asked_;
  std::vector<Question> questions_;
  // Only the working thread uses these two.
  std::map<std::uint32_t, symbols::Symbolizer> symbolizers_;
  std::map<std::string, std::vector<std::string>> sources_;
  std::future<wire::Rows> working_;
};

}  // namespace culprit::record
