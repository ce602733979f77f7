#include "base/statistics.hpp"
#include "base/text.hpp"
#include "formats/recording/languages/languages.hpp"
#include "wire/cpython/layout.hpp"
#include "wire/managed.hpp"

namespace culprit::formats::languages {
namespace {

/// With fewer of the samples in an interpreter than this, its frames are not missed.
constexpr double least_interpreted_share = 0.1;

Owner python_owner(std::string_view function, std::string_view file) {
  // Before 3.12 a comprehension has a frame of its own, but it is a part of the function that it stands in.
  if (starts_with_any(function, {"<listcomp>", "<dictcomp>", "<setcomp>"})) return Owner::standard;
  if (contains_any(file, {"/site-packages/", "/dist-packages/"})) return Owner::package;
  // A file in angle brackets is generated or built in, unless it came with -c or the standard input.
  // The library makes special methods from strings too, for data classes and proxies.
  const bool is_generated =
      file.starts_with('<') && (function.starts_with("__") || !starts_with_any(file, {"<string>", "<stdin>"}));
  return is_generated || contains_any(file, {"/lib/python3", "/lib64/python3"}) ? Owner::standard : Owner::user;
}

bool is_python(std::string_view path) {
  return wire::cpython::is_interpreter(base_name(path)) || contains(path, "/lib-dynload/");
}

/// Conditions, events, queues, futures and joins all wait by taking a lock that another thread gives up.
Meaning python_meaning(const trace::Code& code, trace::StackId stack) {
  trace::StackId frame = managed_frame(code, stack);
  if (!frame || !code.function(code.function_of(frame)).module.ends_with(".py")) return {};
  const auto is_standard = [&] { return frame && python_owner("", code.frame(frame).file) == Owner::standard; };
  // A lock's own methods leave the question to their caller.
  while (is_standard() && (code.name_of(frame) == "acquire" || code.name_of(frame) == "__enter__"))
    frame = managed_frame(code, code.caller(frame));
  if (is_standard()) return {.is_handoff = true};
  // From 3.13 on, a lock may have no semaphore of its own.
  const bool is_parked = calls_any(code, stack, {"PyMutex_Lock", "_PyRecursiveMutex", "PyThread_acquire_lock"}) &&
                         !calls_any(code, stack, {"cond_"});
  return {.lock = is_parked ? "lock" : nullptr};
}

const char* python_task(std::string_view name) {
  constexpr std::array<std::string_view, 6> relays{
      "_handle_workers",         "_handle_tasks", "_handle_results", "_feed", "wait_result_broken_or_wakeup",
      "_queue_management_worker"};
  return std::ranges::count(relays, name) > 0 ? relaying : nullptr;
}

bool starts_python(std::string_view function) { return function == "_find_and_load"; }

bool is_python_root(std::string_view function, std::string_view file) {
  return function == "_bootstrap" && file.ends_with("/multiprocessing/process.py");
}

/// The C pickler has no frame of its own, so its callers stand for it. A pool's accounting for each message counts too.
bool pickles(std::string_view function, std::string_view file) {
  if (file.ends_with("/multiprocessing/connection.py")) return starts_with_any(function, {"send", "recv"});
  if (file.ends_with("/concurrent/futures/process.py"))
    return starts_with_any(function, {"submit", "add_call_item", "wait_result", "process_result_item",
                                      "_sendback_result", "_chain_from_iterable"});
  if (file.ends_with("/multiprocessing/pool.py")) return starts_with_any(function, {"_handle_results", "next"});
  const bool is_queue = file.ends_with("/multiprocessing/queues.py") || file.ends_with("/loky/backend/queues.py");
  return is_queue && starts_with_any(function, {"get", "put", "_feed"});
}

bool awaits_python_task(std::string_view function, std::string_view file) {
  if (file.ends_with("/concurrent/futures/_base.py")) return function == "result";
  return file.ends_with("/multiprocessing/pool.py") && (function == "get" || function == "apply");
}

}  // namespace

const Language python{wire::language_modules[0],
                      python_owner,
                      is_python,
                      python_meaning,
                      python_task,
                      starts_python,
                      is_python_root,
                      pickles,
                      awaits_python_task};

bool is_interpreter_lock(std::string_view variable) { return variable.starts_with("_PyRuntime"); }

void recognise_interpreter_locks(Import& import) {
  trace::Trace& trace = import.trace;
  // A launched program is seen to wait on two conditions, and looks at an attached one make a mutex of them.
  const auto part = import.manifest.is_attached ? trace::ObjectType::mutex : trace::ObjectType::condition;
  std::map<trace::ProcessId, trace::ObjectId> locks;
  std::map<trace::ObjectId, trace::ObjectId> wholes;
  for (const trace::LocationId id : trace.locations.ids()) {
    // The mutexes inside the lock are held only while it changes hands.
    std::erase_if(import.calls[id], [&](const trace::Call& call) {
      return call.object && part != trace::ObjectType::mutex &&
             trace.objects[call.object].type == trace::ObjectType::mutex &&
             is_interpreter_lock(trace.objects[call.object].name);
    });
    for (trace::Call& call : import.calls[id]) {
      if (!call.object) continue;
      const auto [whole, is_new] = wholes.try_emplace(call.object, call.object);
      if (is_new && trace.objects[call.object].type == part && is_interpreter_lock(trace.objects[call.object].name)) {
        trace::ObjectId& lock = locks[trace.locations[id].process];
        if (!lock) {
          lock = trace.objects.add({trace::ObjectKind::lock, "Python's global interpreter lock (GIL)", true,
                                    trace::ObjectType::interpreter_lock});
        }
        whole->second = lock;
      }
      if (std::exchange(call.object, whole->second) == whole->second || call.action <= trace::Action::release) continue;
      call.contended = true;
      call.action = call.action == trace::Action::await ? trace::Action::acquire : trace::Action::release;
    }
  }
}

void warn_of_unread_python(const Import& import, std::vector<diagnosis::Warning>& warnings) {
  if (std::ranges::count(languages_of(import.rows), &python) > 0 ||
      std::ranges::none_of(import.rows.modules, is_python, &wire::ModuleRow::path))
    return;
  const trace::Code& code = import.trace.code;
  const auto is_interpreted = [&](const wire::SampleRow& row) {
    return is_python(code.function(code.function_of(import.stack(row.stack))).module);
  };
  const auto has_stack = [&](const wire::SampleRow& row) { return import.stack(row.stack) && is_interpreted(row); };
  if (ratio(std::ranges::count_if(import.rows.samples, has_stack), std::ssize(import.rows.samples)) >
      least_interpreted_share)
    warnings.push_back(
        {"python-frames",
         "Python's own functions are not named, since Culprit reads the frames only of CPython 3.8 to 3.15."});
}

}  // namespace culprit::formats::languages
