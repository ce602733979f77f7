#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "base/ids.hpp"
#include "diagnosis/site.hpp"

namespace culprit::trace {

using FunctionId = Id<struct FunctionTag>;
using FrameId = Id<struct FrameTag>;
using StackId = Id<struct StackTag>;

struct Function {
  std::string name;
  std::string module;       ///< The file name of its executable or library.
  bool is_runtime = false;  ///< Part of a language runtime, its headers or a threading library.
  bool is_named = true;     ///< False for "module+offset".
  bool in_library = false;
  bool is_managed = false;    ///< Of Python, Java or JavaScript. Its module is its source file.
  bool is_extension = false;  ///< Native code that such a function calls, other than its own runtime.
  bool loads_data = false;    ///< It fetches the next batch for a device.
  bool awaits_task = false;   ///< It waits for the result of one task of a pool.
  bool serialises = false;    ///< It passes objects to another process, or takes them from one, by copying.
};

using Position = std::pair<int, std::uint64_t>;

/// A place in a function.
struct Frame {
  FunctionId function;
  std::string file;
  int line = 0;
  std::string source;
  std::uint64_t column = 0;    ///< Or, where there is no line, the address.
  std::string region;          ///< Its name in another tool's trace, unless it only stands in for one.
  bool is_whole_loop = false;  ///< Its line is all that a `while` loop does.

  /// Orders the places in one function.
  [[nodiscard]] Position position() const { return {line, column}; }
};

/// A program's functions, and its call stacks as a tree. Equal things have equal ids in all processes.
class Code {
 public:
  FunctionId intern(const Function& function);
  FrameId intern(const Frame& frame);
  StackId push(StackId caller, FrameId frame);

  /// No id of any kind is as high.
  [[nodiscard]] std::size_t size() const { return std::max({nodes_.size(), frames_.size(), functions_.size()}); }
  [[nodiscard]] const Function& function(FunctionId id) const { return functions_[id]; }
  [[nodiscard]] FrameId frame_id(StackId stack) const { return nodes_[stack].frame; }
  [[nodiscard]] const Frame& frame(FrameId id) const { return frames_[id]; }
  [[nodiscard]] const Frame& frame(StackId stack) const { return frames_[frame_id(stack)]; }
  [[nodiscard]] StackId caller(StackId stack) const { return nodes_[stack].caller; }

  // These accept the empty stack, and may return "none".

  [[nodiscard]] FunctionId function_of(StackId stack) const { return stack ? frame(stack).function : FunctionId(); }
  /// The stack without its innermost runtime frames, unless it has no others.
  [[nodiscard]] StackId site(StackId stack) const;
  /// What a report calls the stack: its site or, if that lies in libraries that have no lines and that code with lines
  /// has called, the function through which it entered them.
  [[nodiscard]] StackId entry(StackId stack) const;
  /// Equal for the stacks whose sites are on one line.
  [[nodiscard]] std::pair<FunctionId, int> line_of(StackId stack) const {
    return {function_of(site(stack)), stack ? frame(site(stack)).line : 0};
  }
  /// The next frame outward that is the user's.
  [[nodiscard]] StackId user_caller(StackId stack) const;
  /// The user's functions, outermost first.
  [[nodiscard]] std::vector<FunctionId> user_path(StackId stack) const;
  /// Whether any of its functions does.
  [[nodiscard]] bool serialises(StackId stack) const;
  [[nodiscard]] std::string name_of(StackId stack) const { return stack ? function(function_of(stack)).name : ""; }
  [[nodiscard]] diagnosis::Site describe(StackId stack) const;

 private:
  struct Node {
    StackId caller;
    FrameId frame;
    StackId innermost_user;
  };

  Table<FunctionId, Function> functions_;
  Table<FrameId, Frame> frames_;
  Table<StackId, Node> nodes_;
  std::map<std::tuple<std::string, std::string, bool>, FunctionId> function_ids_;
  std::map<std::tuple<FunctionId, Position, std::string>, FrameId> frame_ids_;
  std::unordered_map<std::uint64_t, StackId> stack_ids_;
};

}  // namespace culprit::trace
