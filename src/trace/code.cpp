#include "trace/code.hpp"

#include <algorithm>

namespace culprit::trace {

FunctionId Code::intern(const Function& function) {
  const auto [entry, is_new] = function_ids_.try_emplace({function.name, function.module, function.is_runtime});
  if (is_new) entry->second = functions_.add(function);
  return entry->second;
}

FrameId Code::intern(const Frame& frame) {
  const auto [entry, is_new] = frame_ids_.try_emplace({frame.function, frame.position(), frame.file});
  if (is_new) entry->second = frames_.add(frame);
  return entry->second;
}

StackId Code::push(StackId caller, FrameId frame) {
  const auto [entry, is_new] = stack_ids_.try_emplace(std::uint64_t{caller.index} << 32U | frame.index);
  if (is_new) {
    StackId innermost_user(nodes_.size());
    if (functions_[frames_[frame].function].is_runtime)
      innermost_user = caller ? nodes_[caller].innermost_user : StackId();
    entry->second = nodes_.add({caller, frame, innermost_user});
  }
  return entry->second;
}

StackId Code::site(StackId stack) const {
  if (!stack || nodes_[stack].innermost_user) return stack ? nodes_[stack].innermost_user : stack;
  // A function of Python's own library still says more than the call that it makes.
  StackId at = stack;
  while (at && !function(function_of(at)).is_managed) at = caller(at);
  return at ? at : stack;
}

StackId Code::entry(StackId stack) const {
  StackId outermost;
  StackId at = site(stack);
  for (; at && function(function_of(at)).in_library && frame(at).line == 0; at = user_caller(at)) outermost = at;
  const bool is_called_by_user = at && frame(at).line > 0 && !function(function_of(at)).is_runtime;
  if (!outermost || !is_called_by_user) return site(stack);
  // An entry point that ends in a jump leaves no frame, and the offset that it jumped to says less than the call does.
  return function(function_of(outermost)).is_named ? outermost : at;
}

StackId Code::user_caller(StackId stack) const {
  return stack && caller(stack) ? nodes_[caller(stack)].innermost_user : StackId();
}

std::vector<FunctionId> Code::user_path(StackId stack) const {
  std::vector<FunctionId> path;
  for (StackId at = stack ? nodes_[stack].innermost_user : stack; at; at = user_caller(at))
    path.push_back(function_of(at));
  std::ranges::reverse(path);
  return path;
}

bool Code::serialises(StackId stack) const {
  while (stack && !function(function_of(stack)).serialises) stack = caller(stack);
  return static_cast<bool>(stack);
}

diagnosis::Site Code::describe(StackId stack) const {
  if (!stack) return {};
  const Frame& place = frame(entry(stack));
  const Function& inside = function(place.function);
  diagnosis::Site described{inside.name, place.file, place.line, {}, place.source, inside.module};
  // A wrapper stands for the function that it wraps, whose file is not Culprit's.
  if (described.module.starts_with("libculprit-runtime")) described.module.clear();
  for (StackId at = entry(stack); at; at = caller(at)) {
    const Function& outer = function(function_of(at));
    // An OpenMP construct has the name of the function that it is in.
    const bool is_repeat = !described.stack.empty() && described.stack.back() == outer.name;
    if ((!outer.is_runtime || inside.is_runtime) && !is_repeat) described.stack.push_back(outer.name);
    if (!inside.is_named && described.within.empty() && outer.is_named && !outer.is_runtime)
      std::tie(described.within, described.within_module) = std::tie(outer.name, outer.module);
  }
  // The library's entry point says more than its leaves, and its file more than an offset.
  for (StackId at = stack; inside.is_managed && at != site(stack); at = caller(at)) {
    const Function& beneath = function(function_of(at));
    if (beneath.is_extension && (beneath.is_named || described.native.empty()))
      described.native = beneath.is_named ? beneath.name : beneath.module;
  }
  for (StackId at = site(stack); at != entry(stack) && described.native.empty(); at = user_caller(at))
    described.native = function(function_of(at)).is_named ? name_of(at) : "";
  if (!inside.is_named && stack != site(stack)) {
    while (caller(stack) != site(stack)) stack = caller(stack);
    described.calling = name_of(stack);
  }
  return described;
}

}  // namespace culprit::trace
