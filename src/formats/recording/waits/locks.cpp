// Locks that programs build from other primitives.

#include "formats/recording/waits/sources.hpp"
#include "symbols/known.hpp"

namespace culprit::formats {
namespace {

using trace::Action;
using trace::Call;
using trace::LocationId;
using trace::ObjectId;
using trace::ObjectKind;
using trace::Trace;

/// The usual futex lock waits while its word has this value.
constexpr std::uint32_t contended_word = 2;
/// Fewer waits than this could all have had that value by chance.
constexpr std::int64_t least_lock_waits = 8;

/// A lock's memory may have served for a hand-off before, which leaves one stray call in this many takings at most.
constexpr std::int64_t awaits_per_stray_call = 10;

bool is_in_lock_function(const trace::Code& code, trace::StackId stack) {
  for (; stack && code.function(code.function_of(stack)).is_runtime; stack = code.caller(stack)) {
    const std::string& name = code.function(code.function_of(stack)).name;
    if (symbols::has_role(name, symbols::Role::contended_lock)) return true;
  }
  return false;
}

/// How the awaits and notifies on one object behave.
struct Use {
  std::int64_t awaits = 0;
  std::int64_t awaits_as_lock = 0;
  bool in_lock_function = false;
  bool is_notified = false;
  bool wakes_all = false;
  bool hands_off = false;
  std::int64_t out_of_turn = 0;  ///< Calls with which a location did not take and give in turn.
  std::set<LocationId> takers;
};

std::map<ObjectId, Use> survey_uses(const Trace& trace, const CallLists& lists,
                                    const std::function<bool(trace::StackId)>& is_handoff) {
  std::map<ObjectId, Use> uses;
  for (const LocationId id : trace.locations.ids()) {
    std::map<ObjectId, bool> holds;
    bool has_folds = false;
    for (const Call& call : lists[id]) {
      if ((call.action != Action::await && call.action != Action::notify) || call.implied || call.failed ||
          call.paradigm != trace::Paradigm::threads || trace.objects[call.object].evidence == trace::Evidence::inferred)
        continue;
      Use& use = uses[call.object];
      has_folds |= call.folded;
      use.is_notified |= call.action == Action::notify;
      use.wakes_all |= call.wakes_all;
      if (call.action == Action::await) {
        if (use.takers.insert(id).second) use.in_lock_function |= is_in_lock_function(trace.code, call.stack);
        ++use.awaits;
        use.hands_off |= is_handoff(call.stack);
        use.awaits_as_lock += call.generation == contended_word ? 1 : 0;
      }
      if (has_folds) continue;
      const bool takes = call.action == Action::await;
      use.out_of_turn += std::exchange(holds[call.object], takes) == takes ? 1 : 0;
    }
  }
  return uses;
}

}  // namespace

void recognise_locks(Trace& trace, CallLists& lists, const std::function<bool(trace::StackId)>& is_handoff) {
  std::set<ObjectId> notified;
  for (const auto& [id, use] : survey_uses(trace, lists, is_handoff)) {
    trace::Object& object = trace.objects[id];
    if (use.is_notified) notified.insert(id);
    const bool is_futex_lock = !use.hands_off && object.type == trace::ObjectType::futex &&
                               (use.in_lock_function ||
                                (!use.wakes_all && use.awaits >= least_lock_waits && use.awaits == use.awaits_as_lock));
    const bool is_semaphore_lock = !use.hands_off && object.kind == ObjectKind::semaphore && use.takers.size() >= 2 &&
                                   use.out_of_turn * awaits_per_stray_call < use.awaits &&
                                   use.awaits > std::ssize(use.takers);
    if (is_futex_lock) object.type = trace::ObjectType::lock;
    if (is_futex_lock || is_semaphore_lock) {
      object.kind = ObjectKind::lock;
      object.evidence = use.in_lock_function ? trace::Evidence::observed : trace::Evidence::inferred;
    }
  }
  for (const LocationId id : trace.locations.ids()) {
    join_renewed_waits(trace, notified, trace.timelines[id], lists[id]);
    for (Call& call : lists[id]) {
      if (!call.object || trace.objects[call.object].kind != ObjectKind::lock || is_lock_call(call)) continue;
      call.contended = true;
      call.action = call.action == Action::await ? Action::acquire : Action::release;
    }
  }
}

}  // namespace culprit::formats
