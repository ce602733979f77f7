#include "base/text.hpp"
#include "formats/recording/languages/languages.hpp"
#include "wire/managed.hpp"

namespace culprit::formats::languages {
namespace {

Owner java_owner(std::string_view function, std::string_view file) {
  // A class with no source file is generated, as a lambda's is.
  const bool is_standard =
      starts_with_any(function, {"java.", "javax.", "jdk.", "sun.", "com.sun.", "kotlin.", "scala."});
  return is_standard || (file.empty() && contains(function, "$$Lambda")) ? Owner::standard : Owner::user;
}

bool is_jvm(std::string_view path) {
  return starts_with_any(base_name(path), {"libjvm.", "libjli.", "libjava.", "libjimage.", "libnio.", "libnet."}) ||
         base_name(path) == "java";
}

Meaning java_meaning(const trace::Code& code, trace::StackId stack) {
  if (calls_any(code, stack, {"ObjectMonitor::wait", "ConditionObject.await"})) return {.is_handoff = true};
  if (calls_any(code, stack, {"ObjectMonitor::enter", "ObjectMonitor::Enter"})) return {.lock = "monitor"};
  if (calls_any(code, stack, {"locks.ReentrantLock", "locks.ReentrantReadWriteLock", "locks.StampedLock"}))
    return {.lock = "lock"};
  return {};
}

const char* java_task(std::string_view name) {
  if (contains_any(name, {"CompilerThre", "CompileBroker::"})) return compiling;
  if (starts_with_any(name, {"GC Thread", "G1 ", "ZWorker", "ZDriver", "Shenandoah", "VM Thread",
                             "VMThread::", "GangWorker::", "WorkerThread::run", "ConcurrentGCThread::"}))
    return collecting;
  return starts_with_any(name, {"VM Periodic", "Service Thread", "Monitor Deflati", "Sweeper thread", "Signal Dispatch",
                                "Reference Handl", "Finalizer", "Notification Th", "Common-Cleaner", "ArchiveWorker"})
             ? helping
             : nullptr;
}

}  // namespace

const Language java{wire::language_modules[1], java_owner, is_jvm, java_meaning, java_task};

}  // namespace culprit::formats::languages
