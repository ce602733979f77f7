// A database's processes keep their locks in shared memory, and wait for them on a semaphore or a signal of their own.
// So no two wait on one object, and only the stack tells that it is a lock.

#include <cctype>

#include "formats/recording/waits/sources.hpp"

namespace culprit::formats {
namespace {

using trace::Action;
using trace::Call;
using trace::FunctionId;
using trace::LocationId;
using trace::StackId;

/// Only the functions this near to the wait say what it is for.
constexpr std::size_t deepest_lock_function = 8;

/// As a word, and not as a part of "block" or "clock".
bool names_lock(std::string_view name) {
  const std::size_t at = name.find("lock");
  return name.find("Lock") != std::string_view::npos ||
         (at != std::string_view::npos && (at == 0 || std::isalpha(static_cast<unsigned char>(name[at - 1])) == 0));
}

/// The outermost of those that have the word "lock" in their names, or none.
FunctionId lock_function_of(const trace::Code& code, StackId stack) {
  FunctionId found;
  stack = code.site(stack);
  for (std::size_t depth = 0; stack && depth < deepest_lock_function; ++depth, stack = code.user_caller(stack)) {
    if (names_lock(code.name_of(stack))) found = code.function_of(stack);
  }
  return found;
}

}  // namespace

void recognise_process_locks(trace::Trace& trace, CallLists& lists) {
  std::map<StackId, FunctionId> functions;
  std::map<FunctionId, std::set<trace::ProcessId>> takers;
  std::vector<std::pair<Call*, FunctionId>> waits;
  for (const LocationId id : trace.locations.ids()) {
    for (Call& call : lists[id]) {
      if (call.action != Action::await || !call.peer || call.lag == 0 || call.paradigm != trace::Paradigm::threads ||
          trace.locations[call.peer].process == trace.locations[id].process ||
          trace.process_of(call.peer).program != trace.process_of(id).program)
        continue;
      const auto [entry, is_new] = functions.try_emplace(call.stack);
      if (is_new) entry->second = lock_function_of(trace.code, call.stack);
      if (!entry->second) continue;
      takers[entry->second].insert(trace.locations[id].process);
      waits.emplace_back(&call, entry->second);
    }
  }
  std::map<FunctionId, trace::ObjectId> locks;
  for (const auto& [call, function] : waits) {
    if (takers[function].size() < 2) continue;
    trace::ObjectId& lock = locks[function];
    if (!lock) {
      lock = trace.objects.add({.kind = trace::ObjectKind::lock,
                                .name = "the lock that " + trace.code.function(function).name + " takes",
                                .type = trace::ObjectType::library_lock,
                                .evidence = trace::Evidence::inferred});
    }
    std::tie(call->action, call->object, call->contended, call->moves_data) =
        std::tuple(Action::acquire, lock, true, false);
  }
}

}  // namespace culprit::formats
