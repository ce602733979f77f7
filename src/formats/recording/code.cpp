// Stacks, their names, and samples.

#include <set>

#include "base/text.hpp"
#include "formats/recording/import.hpp"
#include "symbols/symbolizer.hpp"

namespace culprit::formats {
namespace {

bool is_runtime_name(std::string_view name, bool is_rust) {
  // Rust writes a trait's method as "<Type as Trait>::method", which is the user's if the type is.
  while (starts_with_any(name, {"<", "&"})) name.remove_prefix(1);
  if (is_rust && starts_with_any(name, {"core::", "alloc::", "rayon::", "rayon_core::", "crossbeam_", "parking_lot",
                                        "hashbrown::", "__rust"}))
    return true;
  return name == "_start" || name == "_init" || name == "_fini" ||
         starts_with_any(name, {"std::", "__gnu_cxx::", "__gthread_", "__libc_", "__cxxabiv1::", "tbb::", "__asan",
                                "__tsan", "__sanitizer", "__interceptor_", "runtime."});
}

/// A C++ program may well have a namespace called core.
std::set<std::uint32_t> find_rust_modules(const wire::Rows& rows) {
  std::set<std::uint32_t> modules;
  for (const wire::SymbolRow& row : rows.symbols) {
    if (row.file.ends_with(".rs") || contains_any(row.function, {"std::rt::", "std::sys::", "core::ops::function::"}))
      modules.insert(row.module);
  }
  return modules;
}

bool is_runtime_file(std::string_view file) {
  return starts_with_any(file, {"/rustc/", "/rust/deps/", "/usr/src/rustc-"}) ||
         contains_any(file, {"/include/c++/", "/lib/gcc/", "/lib/clang/", "/rustlib/src/", "/include/oneapi/tbb/"}) ||
         (contains(file, "/include/") && contains(file, "/bits/"));
}

}  // namespace

bool is_synchronising(const trace::Code& code, trace::StackId stack) {
  for (trace::StackId at = stack; at && code.function(code.function_of(at)).is_runtime; at = code.caller(at)) {
    if (contains_any(code.function(code.function_of(at)).name,
                     {"pthread_mutex_", "pthread_cond_", "pthread_rwlock_", "pthread_spin_", "sem_post", "sem_wait",
                      "mtx_", "cnd_", "std::barrier", "std::latch", "_semaphore", "__atomic_wait", "__atomic_notify",
                      "lock_contended"})) {
      return true;
    }
  }
  return false;
}

void import_code(Import& import) {
  const wire::Rows& rows = import.rows;
  trace::Code& code = import.trace.code;
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::vector<const wire::SymbolRow*>> names;
  for (const wire::SymbolRow& row : rows.symbols) names[{row.module, row.address}].push_back(&row);

  std::map<std::pair<std::uint32_t, std::uint64_t>, std::vector<trace::FrameId>> frames;
  const std::set<std::uint32_t> rust_modules = find_rust_modules(rows);
  import.stacks.assign(1, {});
  for (const wire::StackRow& row : rows.stacks) {
    const auto [entry, is_new] = frames.try_emplace({row.module, row.address});
    if (is_new) {
      const bool is_known = row.module >= 1 && row.module <= rows.modules.size();
      const std::string module = is_known ? printable(base_name(rows.modules[row.module - 1].path)) : "";
      const wire::SymbolRow nameless{0, 0, is_known ? symbols::offset_name(module, row.address) : "(generated code)"};
      std::vector<const wire::SymbolRow*>& inlined = names[entry->first];
      for (const wire::SymbolRow* symbol : inlined.empty() ? std::vector{&nameless} : inlined) {
        const std::string name = printable(symbol->function);
        const bool is_runtime = symbols::is_runtime_library(module) ||
                                is_runtime_name(name, rust_modules.contains(row.module)) ||
                                is_runtime_file(symbol->file);
        const trace::FunctionId function = code.intern(
            trace::Function{name, module, is_runtime, !name.starts_with(module + "+0x"), contains(module, ".so")});
        const int line = static_cast<int>(symbol->line & 0x7FFFFFFFU);
        entry->second.insert(entry->second.begin(), code.intern(trace::Frame{function, printable(symbol->file), line,
                                                                             printable(symbol->source),
                                                                             line > 0 ? symbol->column : row.address}));
      }
    }
    trace::StackId stack = import.stack(row.parent);
    for (const trace::FrameId frame : entry->second) stack = code.push(stack, frame);
    import.stacks.push_back(stack);
  }
}

void import_samples(Import& import) {
  // The first sight of a spinning thread's state looks like work, so each place is judged by most of its samples.
  std::vector<std::int64_t> spin_lead(import.stacks.size());
  for (const wire::SampleRow& row : import.rows.samples) {
    if (row.stack >= spin_lead.size()) continue;
    if (row.kind == wire::SampleKind::spinning) spin_lead[row.stack] += 2;
    if (row.kind == wire::SampleKind::running) spin_lead[row.stack] -= 1;
  }
  std::unordered_map<std::uint32_t, trace::SampleKind> kinds;
  for (const wire::SampleRow& row : import.rows.samples) {
    const trace::LocationId location = import.threads.find(row.thread, row.time_ns);
    if (!location || !import.clock.keeps(row.time_ns) || row.kind == wire::SampleKind::in_call) continue;
    const trace::StackId stack = import.stack(row.stack);
    const auto [kind, is_new] = kinds.try_emplace(row.stack, trace::SampleKind::work);
    if (is_new && stack && spin_lead[row.stack] > 0) kind->second = trace::SampleKind::spin;
    if (is_new && is_synchronising(import.trace.code, stack)) kind->second = trace::SampleKind::synchronising;
    import.trace.timelines[location].samples.push_back(
        {import.clock(row.time_ns), row.weight, stack,
         row.kind == wire::SampleKind::faults ? trace::SampleKind::faults : kind->second});
  }
  for (trace::Timeline& timeline : import.trace.timelines)
    std::ranges::stable_sort(timeline.samples, {}, &trace::Sample::time);
}

}  // namespace culprit::formats
