#include "formats/recording/languages/languages.hpp"

#include <fmt/format.h>

#include <set>

#include "base/text.hpp"

namespace culprit::formats::languages {
namespace {

using trace::LocationId;
using trace::StackId;

constexpr std::array all_languages{&python, &java, &javascript, &onetbb};

/// What the thread does for its runtime, or null if it is the program's.
const char* task_of(const Language& language, const trace::Code& code, const std::string& name,
                    const std::set<StackId>& stacks) {
  const auto is_programs = [&](StackId stack) {
    return stack && code.function(code.function_of(code.site(stack))).is_managed &&
           !code.function(code.function_of(code.site(stack))).is_runtime;
  };
  const char* task = language.helper_task(name);
  for (const StackId stack : stacks) {
    for (StackId at = stack; at && task == nullptr; at = code.caller(at)) {
      if (code.function(code.function_of(at)).is_runtime) task = language.helper_task(code.name_of(at));
    }
  }
  // Pickling a task may call the program's own code.
  return task == relaying || std::ranges::none_of(stacks, is_programs) ? task : nullptr;
}

bool collects(const trace::Trace& trace, LocationId id) {
  const Column<trace::Sample>& samples = trace.timelines[id].samples;
  return trace.locations[id].is_helper && !samples.empty() && trace.code.name_of(samples.front().stack) == collecting;
}

}  // namespace

std::vector<const Language*> languages_of(const wire::Rows& rows) {
  std::vector<const Language*> found;
  for (const Language* language : all_languages) {
    if (language->owner_of == nullptr || std::ranges::count(rows.modules, language->module, &wire::ModuleRow::path) > 0)
      found.push_back(language);
  }
  return found;
}

bool is_standard(std::string_view module, std::string_view function, std::string_view file) {
  return std::ranges::any_of(all_languages, [&](const Language* language) {
    return language->module == module && language->owner_of(function, file) == Owner::standard;
  });
}

StackId managed_frame(const trace::Code& code, StackId stack) {
  while (stack && !code.function(code.function_of(stack)).is_managed) stack = code.caller(stack);
  return stack;
}

bool calls_any(const trace::Code& code, StackId stack, std::initializer_list<std::string_view> parts) {
  for (; stack && code.function(code.function_of(stack)).is_runtime; stack = code.caller(stack)) {
    if (contains_any(code.function(code.function_of(stack)).name, parts)) return true;
  }
  return false;
}

void mark_helpers(Import& import) {
  std::vector<const Language*> languages = languages_of(import.rows);
  std::erase_if(languages, [](const Language* language) { return language->helper_task == nullptr; });
  if (languages.empty()) return;
  trace::Trace& trace = import.trace;
  Table<LocationId, std::set<StackId>> stacks(trace.locations.size());
  Table<LocationId, std::string> names(trace.locations.size());
  for (const wire::CallRow& row : import.rows.calls) {
    if (const LocationId id = import.threads.find(row.thread, row.time_ns)) stacks[id].insert(import.stack(row.stack));
  }
  for (const wire::NameRow& row : import.rows.names) {
    if (const LocationId id = import.threads.find(row.thread, import.clock.end)) names[id] = row.name;
  }
  for (const LocationId id : trace.locations.ids()) {
    Column<trace::Sample>& samples = trace.timelines[id].samples;
    for (const trace::Sample& sample : samples) stacks[id].insert(sample.stack);
    for (const Language* language : languages) {
      const char* task = trace.locations[id].is_main ? nullptr : task_of(*language, trace.code, names[id], stacks[id]);
      if (task == nullptr) continue;
      trace.locations[id].is_helper = true;
      if (task == relaying) continue;
      const StackId stack =
          trace.code.push({}, trace.code.intern(trace::Frame{trace.code.intern(trace::Function{task})}));
      for (trace::Sample& sample : samples) {
        sample.stack = stack;
        if (sample.kind == trace::SampleKind::spin) sample.kind = trace::SampleKind::work;
      }
    }
  }
}

Meaning Meanings::of(StackId stack) {
  const auto [entry, is_new] = known_.try_emplace(stack);
  Meaning& meaning = entry->second;
  for (const Language* language : languages_) {
    if (is_new && language->meaning_of != nullptr && !meaning.is_handoff && meaning.lock == nullptr)
      meaning = language->meaning_of(code_, stack);
  }
  return meaning;
}

void enlist_workers(Import& import, Meanings& meanings) {
  trace::Trace& trace = import.trace;
  std::map<trace::ProcessId, trace::ObjectId> schedulers;
  for (const LocationId id : trace.locations.ids()) {
    std::vector<trace::Call>& calls = import.calls[id];
    const auto first = std::ranges::find_if(calls, [&](const trace::Call& call) {
      return call.action <= trace::Action::notify && call.object && meanings.of(call.stack).joins_workers;
    });
    if (first == calls.end()) continue;
    trace::ObjectId& scheduler = schedulers[trace.locations[id].process];
    if (!scheduler)
      scheduler = trace.objects.add({trace::ObjectKind::barrier, "the scheduler", false, trace::ObjectType::barrier});
    // Each passes the barrier in a generation of its own, and so waits for nobody.
    trace::Call& meeting = *calls.insert(first, {.begin = first->begin,
                                                 .end = first->begin,
                                                 .action = trace::Action::meet,
                                                 .object = scheduler,
                                                 .implied = true});
    meeting.generation = id.index + 1;
  }
}

void recognise_parking(Import& import, Meanings& meanings) {
  trace::Trace& trace = import.trace;
  std::map<std::tuple<trace::ProcessId, const char*, trace::FunctionId>, trace::ObjectId> locks;
  for (const LocationId id : trace.locations.ids()) {
    std::map<const char*, StackId> known;
    for (const trace::Call& call : import.calls[id]) {
      if (call.action == trace::Action::await && managed_frame(trace.code, call.stack))
        known.try_emplace(meanings.of(call.stack).lock, call.stack);
    }
    for (trace::Call& call : import.calls[id]) {
      if (call.action == trace::Action::await && call.peer && !trace.locations[id].is_helper &&
          collects(trace, call.peer)) {
        call.stack = trace.timelines[std::exchange(call.peer, {})].samples.front().stack;
        std::tie(call.action, call.object, call.lag) = std::tuple(trace::Action::io, trace::ObjectId(), 0);
        continue;
      }
      const char* kind = call.action == trace::Action::await && call.peer ? meanings.of(call.stack).lock : nullptr;
      if (kind == nullptr) continue;
      // A wait whose managed frames are missing is most likely where the thread's other such waits are.
      if (!managed_frame(trace.code, call.stack) && known.contains(kind)) call.stack = known[kind];
      const StackId site = trace.code.site(call.stack);
      trace::ObjectId& lock = locks[{trace.locations[id].process, kind, trace.code.function_of(site)}];
      if (!lock) {
        lock = trace.objects.add({.kind = trace::ObjectKind::lock,
                                  .name = fmt::format("the {} that {} takes", kind, trace.code.name_of(site)),
                                  .type = trace::ObjectType::library_lock});
      }
      std::tie(call.action, call.object, call.contended) = std::tuple(trace::Action::acquire, lock, true);
    }
  }
}

}  // namespace culprit::formats::languages
