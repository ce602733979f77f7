#include "formats/recording/waits/library_locks.hpp"

#include <algorithm>

#include "symbols/known.hpp"
#include "symbols/purpose.hpp"

namespace culprit::formats {
namespace {

using symbols::Role;
using trace::Call;
using trace::LocationId;
using trace::StackId;

/// The samples at one of libc's locks are summed over this time.
constexpr Ns library_fold = 32 * millisecond;

constexpr std::array<std::pair<Role, const char*>, 5> guarded_things{{
    {Role::locks_random_state, "the lock on the state of rand"},
    {Role::locks_time_zone, "the lock on the time zone"},
    {Role::locks_loader, "the dynamic loader's lock"},
    {Role::locks_stream, "the lock on a stdio stream"},
    {Role::locks_arena, "the lock on one of malloc's arenas"},
}};

bool is_native_runtime(const trace::Function& function) {
  return function.is_runtime && !function.is_managed && !function.is_extension;
}

/// By the innermost function that says, since printf calls malloc.
const char* guarded_at(const trace::Code& code, StackId stack) {
  const bool is_in_libc = stack && symbols::has_role(code.name_of(stack), Role::contended_in_libc);
  for (; stack && is_native_runtime(code.function(code.function_of(stack))); stack = code.caller(stack)) {
    for (const auto& [role, name] : guarded_things) {
      if (symbols::has_role(code.name_of(stack), role)) return name;
    }
  }
  return is_in_libc ? "a lock inside libc" : nullptr;
}

/// The locks inside a condition variable or an OpenMP call are a part of what that call costs.
bool fights_for_library_lock(const trace::Code& code, StackId stack) {
  const StackId entry = entry_of(code, stack);
  return entry && symbols::has_role(code.name_of(stack), Role::contended_in_libc) &&
         symbols::purpose_of(code.function(code.function_of(entry)).module) == symbols::Purpose::runtime &&
         !is_synchronising(code, code.caller(stack));
}

}  // namespace

StackId entry_of(const trace::Code& code, StackId stack) {
  if (!stack || !code.function(code.function_of(stack)).is_runtime) return {};
  while (code.caller(stack) && is_native_runtime(code.function(code.function_of(code.caller(stack)))))
    stack = code.caller(stack);
  return stack;
}

trace::ObjectId LibraryLocks::lock_at(LocationId id, StackId stack) {
  const char* name = guarded_at(trace_.code, stack);
  if (name == nullptr) return {};
  trace::ObjectId& object = locks_[{trace_.locations[id].process, name}];
  if (!object) {
    object = trace_.objects.add({.kind = trace::ObjectKind::lock,
                                 .name = name,
                                 .type = trace::ObjectType::library_lock,
                                 .evidence = trace::Evidence::inferred});
  }
  return object;
}

std::vector<Call> LibraryLocks::take_waits(LocationId id) {
  std::vector<Call> folds;
  std::map<std::pair<Ns, StackId>, std::size_t> places;
  const auto take = [&](const trace::Sample& sample) {
    const auto [fights, is_new] = fights_.try_emplace(sample.stack);
    if (is_new) fights->second = fights_for_library_lock(trace_.code, sample.stack);
    if (!fights->second || sample.kind == trace::SampleKind::faults) return false;
    const StackId stack = entry_of(trace_.code, sample.stack);
    const Ns to = (sample.time / library_fold + 1) * library_fold;
    const auto [place, is_first] = places.try_emplace({to, stack}, folds.size());
    if (is_first) {
      Call& fold = folds.emplace_back(Call{.begin = to,
                                           .end = to,
                                           .action = trace::Action::acquire,
                                           .object = lock_at(id, sample.stack),
                                           .stack = stack,
                                           .contended = true});
      std::tie(fold.folded, fold.from, fold.to) = std::tuple(true, to - library_fold, to);
    }
    folds[place->second].begin -= sample.weight;
    return true;
  };
  Column<trace::Sample>& samples = trace_.timelines[id].samples;
  samples.resize(std::remove_if(samples.begin(), samples.end(), take) - samples.begin());
  return folds;
}

}  // namespace culprit::formats
