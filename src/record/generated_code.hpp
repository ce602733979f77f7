#pragma once

// Names the frames in generated code, for the processes that have a perf map or a jitdump file.

#include <unordered_map>

#include "record/modules.hpp"
#include "symbols/code_map.hpp"

namespace culprit::record {

class GeneratedCode {
 public:
  GeneratedCode(Modules& modules, wire::Rows& rows) : modules_(modules), rows_(rows) {}

  /// Where the runtime has Node put its files.
  void look_in(Path folder) { folder_ = std::move(folder); }

  /// A module and a key in it. The module is null if the process says nothing of its code.
  std::pair<Module*, std::uint64_t> frame_at(std::uint32_t process, std::uint64_t address, Ns time_ns);

  /// A file is written some time after its code has run, so a frame may have to wait for its name.
  void name_late_frames(bool is_last);
  void forget(std::uint32_t process);

 private:
  struct Source {
    std::optional<symbols::CodeMap> map;
    Ns read_ns = 0;
    Ns pause_ns = 0;                      ///< Between searches for a file.
    std::map<std::uint64_t, Ns> unnamed;  ///< Addresses, with when each was first seen.
  };

  [[nodiscard]] std::optional<symbols::CodeMap> open_map(std::uint32_t process) const;
  [[nodiscard]] Path own_dump(std::uint32_t process) const;
  void name_late_frames(std::uint32_t process, Source& source, bool is_last);
  void add_name(std::uint64_t key, const symbols::GeneratedPlace& place);

  Modules& modules_;
  wire::Rows& rows_;
  Path folder_;
  std::unordered_map<std::uint32_t, Source> sources_;
  std::set<std::uint64_t> named_;
};

}  // namespace culprit::record
