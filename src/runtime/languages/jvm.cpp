// HotSpot gives a thread's frames, compiled, inlined or interpreted, through AsyncGetCallTrace. Their names need JVMTI,
// which a signal handler may not call, so frames queue for them until the JVM next calls us. We join it after it has
// been created, and so add no option that it would report.

#include <jvmti.h>

#include <algorithm>
#include <string_view>

#include "runtime/binding/libraries.hpp"
#include "runtime/chunks.hpp"
#include "runtime/languages/managed.hpp"
#include "runtime/process.hpp"

namespace culprit::runtime::languages {
namespace {

// HotSpot exports the function, and has no header for it.
struct JavaFrame {
  jint bytecode_index;
  jmethodID method;
};
struct JavaTrace {
  JNIEnv* environment;
  jint count;  ///< Negative if it could not tell.
  JavaFrame* frames;
};
using GetCallTrace = void (*)(JavaTrace*, jint, const void*);
constinit GetCallTrace get_call_trace = nullptr;

struct Unnamed {
  std::atomic<bool> is_taken;
  std::atomic<bool> is_ready;
  JavaFrame frame;
};
constinit std::array<Unnamed, 4096> unnamed{};
constinit std::atomic<int> unnamed_count{0};

std::uint64_t key_of(const JavaFrame& frame) {
  return wire::frame_key({runtime.process->id, reinterpret_cast<std::uint64_t>(frame.method),
                          static_cast<std::uint64_t>(frame.bytecode_index)});
}

std::size_t walk_java(Sink& sink, const ucontext_t* context, Keys keys) {
  static constexpr ucontext_t no_context{};
  std::array<JavaFrame, wire::most_managed_frames> frames;
  JavaTrace trace{static_cast<JNIEnv*>(sink.thread.managed.environment), 0, frames.data()};
  if (trace.environment == nullptr) return 0;
  get_call_trace(&trace, frames.size(), context != nullptr ? context : &no_context);
  std::size_t count = 0;
  for (const JavaFrame& frame : std::span(frames).first(std::max(trace.count, 0))) {
    if (frame.method == nullptr) continue;
    const std::uint64_t key = keys[count++] = key_of(frame);
    Unnamed& place = unnamed[key / 4 % unnamed.size()];
    if (is_named(key) || place.is_taken.exchange(true)) continue;
    place.frame = frame;
    place.is_ready = true;
    ++unnamed_count;
    note_named(key);
  }
  return count;
}

/// What JVMTI has allocated for us.
template <class Value>
struct Owned {
  jvmtiEnv& tools;
  Value* value = nullptr;

  explicit Owned(jvmtiEnv& owner) : tools(owner) {}
  ~Owned() { tools.Deallocate(reinterpret_cast<unsigned char*>(value)); }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
};

jint line_of(jvmtiEnv& tools, const JavaFrame& frame) {
  Owned<jvmtiLineNumberEntry> table(tools);
  jint count = 0;
  if (tools.GetLineNumberTable(frame.method, &count, &table.value) != JVMTI_ERROR_NONE) return 0;
  jvmtiLineNumberEntry best{-1, 0};
  for (const jvmtiLineNumberEntry& entry : std::span(table.value, count)) {
    if (entry.start_location <= std::max(frame.bytecode_index, 0) && entry.start_location > best.start_location)
      best = entry;
  }
  return best.line_number;
}

/// A class "Lcom/shop/Cart;" gives "com.shop.Cart.add", in "com/shop/Cart.java".
void record_name(jvmtiEnv& tools, Thread& thread, const JavaFrame& frame) {
  Owned<char> method(tools);
  Owned<char> signature(tools);
  Owned<char> source(tools);
  jclass type = nullptr;
  if (tools.GetMethodName(frame.method, &method.value, nullptr, nullptr) != JVMTI_ERROR_NONE ||
      tools.GetMethodDeclaringClass(frame.method, &type) != JVMTI_ERROR_NONE ||
      tools.GetClassSignature(type, &signature.value, nullptr) != JVMTI_ERROR_NONE)
    return;
  const bool has_source = tools.GetSourceFileName(type, &source.value) == JVMTI_ERROR_NONE;
  const jint line = line_of(tools, frame);
  const std::string_view path(signature.value + 1,
                              std::max<std::size_t>(std::string_view(signature.value).size(), 2) - 2);
  std::array<char, wire::longest_function_name + 1 + wire::longest_file_name> texts;
  char* end = texts.data();
  const auto add = [&](std::string_view text, std::size_t limit) {
    end = std::copy_n(text.begin(), std::min<std::size_t>(text.size(), texts.data() + limit - end), end);
  };
  for (const std::string_view part : {path, std::string_view("."), std::string_view(method.value)})
    add(part, wire::longest_function_name);
  std::replace(texts.data(), end, '/', '.');
  *end++ = '\0';
  if (has_source) {
    add(std::string_view(path.begin(), path.begin() + (path.rfind('/') + 1)), texts.size() - 1);
    add(source.value, texts.size() - 1);
  }
  *end++ = '\0';
  const Bookkeeping guard(thread);
  Sink{thread}.add({key_of(frame), wire::Language::java, line}, {texts.data(), end});
}

void name_frames(jvmtiEnv* tools) {
  Thread* thread = unnamed_count > 0 ? recorder_for(wire::all_families) : nullptr;
  if (thread == nullptr) return;
  for (Unnamed& place : unnamed) {
    if (!place.is_ready || !place.is_ready.exchange(false)) continue;
    const JavaFrame frame = place.frame;
    place.is_taken = false;
    --unnamed_count;
    record_name(*tools, *thread, frame);
  }
}

/// A frame is reported only if its method has an id by then.
void make_method_ids(jvmtiEnv* tools, jclass type) {
  Owned<jmethodID> methods(*tools);
  jint count = 0;
  tools->GetClassMethods(type, &count, &methods.value);
}

void set_environment(JNIEnv* environment) {
  if (Thread* thread = recorder_for(wire::all_families)) thread->managed.environment = environment;
}

jvmtiEventCallbacks callbacks() {
  jvmtiEventCallbacks all{};
  // AsyncGetCallTrace works only while this event is asked for.
  all.ClassLoad = [](jvmtiEnv*, JNIEnv*, jthread, jclass) {};
  all.ClassPrepare = [](jvmtiEnv* tools, JNIEnv*, jthread, jclass type) {
    make_method_ids(tools, type);
    name_frames(tools);
  };
  // This one makes the compilers keep the lines between safepoints.
  all.CompiledMethodLoad = [](jvmtiEnv* tools, jmethodID, jint, const void*, jint, const jvmtiAddrLocationMap*,
                              const void*) { name_frames(tools); };
  all.ThreadStart = [](jvmtiEnv*, JNIEnv* environment, jthread) { set_environment(environment); };
  all.ThreadEnd = [](jvmtiEnv* tools, JNIEnv*, jthread) {
    if (this_thread != nullptr) this_thread->managed.environment = nullptr;
    name_frames(tools);
  };
  all.VMDeath = [](jvmtiEnv* tools, JNIEnv*) {
    engine.walk = nullptr;
    name_frames(tools);
  };
  return all;
}

void join(JavaVM& machine, JNIEnv& environment) {
  jvmtiEnv* tools = nullptr;
  if (machine.GetEnv(reinterpret_cast<void**>(&tools), JVMTI_VERSION_1_0) != JNI_OK) return;
  jvmtiCapabilities wanted{};
  wanted.can_get_line_numbers = wanted.can_get_source_file_name = wanted.can_generate_compiled_method_load_events = 1;
  const jvmtiEventCallbacks all = callbacks();
  if (tools->AddCapabilities(&wanted) != JVMTI_ERROR_NONE ||
      tools->SetEventCallbacks(&all, sizeof all) != JVMTI_ERROR_NONE)
    return;
  for (const jvmtiEvent event : {JVMTI_EVENT_CLASS_LOAD, JVMTI_EVENT_CLASS_PREPARE, JVMTI_EVENT_COMPILED_METHOD_LOAD,
                                 JVMTI_EVENT_THREAD_START, JVMTI_EVENT_THREAD_END, JVMTI_EVENT_VM_DEATH})
    tools->SetEventNotificationMode(JVMTI_ENABLE, event, nullptr);
  Owned<jclass> loaded(*tools);
  jint count = 0;
  if (tools->GetLoadedClasses(&count, &loaded.value) != JVMTI_ERROR_NONE) return;
  for (jclass type : std::span(loaded.value, count)) {
    make_method_ids(tools, type);
    environment.DeleteLocalRef(type);
  }
  set_environment(&environment);
  start_engine(wire::Language::java, walk_java);
}

}  // namespace

CULPRIT_WRAP_LIBRARY(jvm, jint, JNI_CreateJavaVM, (JavaVM * *machine, void** environment, void* arguments)) {
  const Redirection& function = *entered;
  const jint result =
      reinterpret_cast<decltype(&wrap_JNI_CreateJavaVM)>(function.real)(machine, environment, arguments);
  if (result == JNI_OK && following() && !has_engine()) {
    get_call_trace = reinterpret_cast<GetCallTrace>(function.library->helpers[0]);
    join(**machine, *static_cast<JNIEnv*>(*environment));
  }
  return result;
}

CULPRIT_WRAPPERS_OF(jvm)

void notice_jvm(const Module& module) {
  // Other machines define these too, for tools' sake, and may behave in another way.
  if (!module.defines("gHotSpotVMStructs") || !module.defines("AsyncGetCallTrace")) return;
  Redirector redirector(module);
  if (redirector.library() == nullptr) return;
  redirector.library()->helpers[0] = real_definition(module, "AsyncGetCallTrace");
  redirector.redirect(wrappers());
}

}  // namespace culprit::runtime::languages
