#pragma once

// Puts a language's own frames in their places among the native ones.

#include <set>
#include <span>

#include "record/stack_table.hpp"

namespace culprit::record {

class ManagedStacks {
 public:
  ManagedStacks(Modules& modules, StackTable& stacks, wire::Rows& rows)
      : modules_(modules), stacks_(stacks), rows_(rows) {}

  /// `keys` are innermost first. Each native frame of an interpreter gives way to the frames that it runs, and so does
  /// all that lies outside generated code.
  std::uint32_t merge(std::uint32_t native, wire::Language language, std::span<const std::uint64_t> keys);

  /// False if the frame has a name already.
  bool needs_name(std::uint64_t key) { return named_.insert(key).second; }
  void name(std::uint32_t process, const wire::FrameNameRecord& frame, std::string function, std::string file);

 private:
  enum class Part : std::uint8_t { other, interpreter, evaluator };
  Part part_at(const wire::StackRow& frame);

  Modules& modules_;
  StackTable& stacks_;
  wire::Rows& rows_;
  std::set<std::uint64_t> named_;
  std::map<std::uint32_t, std::vector<symbols::Symbolizer::Symbol>> evaluators_;  ///< By module.
};

}  // namespace culprit::record
