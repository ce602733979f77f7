#include "formats/recording/languages/languages.hpp"
#include "symbols/purpose.hpp"

namespace culprit::formats::languages {
namespace {

/// A thread with no task sleeps on a semaphore of its own, which waits on a futex just as a lock does.
Meaning onetbb_meaning(const trace::Code& code, trace::StackId stack) {
  if (calls_any(code, stack, {"wait_on_address"})) return {.lock = "oneTBB mutex"};
  for (; stack && code.function(code.function_of(stack)).is_runtime; stack = code.caller(stack)) {
    if (symbols::is_scheduler(code.function(code.function_of(stack)).module))
      return {.is_handoff = true, .joins_workers = true};
  }
  return {};
}

}  // namespace

const Language onetbb{.meaning_of = onetbb_meaning};

}  // namespace culprit::formats::languages
