#pragma once

// What a runtime says of the code that it generates, in either of perf's formats. A perf map has a line of text for
// each function. A jitdump file also says when each was made, and has its source lines. Both grow as the program runs.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/units.hpp"

namespace culprit::symbols {

struct GeneratedPlace {
  std::string function;
  std::string file;
  int line = 0;
};

class CodeMap {
 public:
  enum class Format : std::uint8_t { perf_map, jitdump };

  CodeMap(Descriptor file, Format format) : file_(std::move(file)), format_(format) {}

  /// Takes in what has been added to the file. It stops at anything that is damaged. Once the file is `complete`, its
  /// last line needs no line feed.
  void refresh(bool complete = false);
  /// Where several pieces of code have had the address, a perf map can only give the last.
  [[nodiscard]] std::optional<GeneratedPlace> find(std::uint64_t address, Ns time) const;

 private:
  struct Line {
    std::uint64_t address = 0;
    int line = 0;
    const std::string* file = nullptr;
  };
  struct Code {
    std::uint64_t size = 0;
    Ns time = 0;
    GeneratedPlace start;
    std::vector<Line> lines;
  };

  /// Each returns how many bytes were whole entries.
  std::size_t read_map(std::string_view text, bool complete);
  std::size_t read_dump(std::string_view bytes);
  void read_lines(std::string_view record);
  /// V8 gives an inlined line its caller's file. One that no plain code in that file has is from another.
  void drop_foreign_lines(Code& code) const;
  void add(std::uint64_t address, std::uint64_t size, Ns time, std::string_view name);

  Descriptor file_;
  Format format_;
  std::uint64_t offset_ = 0;
  bool is_damaged_ = false;
  bool has_times_ = true;
  std::multimap<std::uint64_t, Code> code_;
  std::uint64_t largest_ = 0;
  std::vector<Line> next_lines_;  ///< They come before their code.
  std::set<std::string, std::less<>> files_;
  /// The functions that have each line in code that is not optimised, and so has nothing inlined.
  std::map<std::pair<const std::string*, int>, std::set<std::string>> owners_;
};

}  // namespace culprit::symbols
