// libgomp's tasks. Each is given a header in front of its data, and runs through a function of ours.

#include <algorithm>
#include <cstring>

#include "runtime/openmp/wrapper.hpp"

namespace culprit::runtime::openmp {
namespace {

using Body = void (*)(void*);
using Copier = void (*)(void*, void*);

constexpr unsigned has_dependences = 1U << 3U;
constexpr unsigned has_no_group = 1U << 11U;
constexpr unsigned has_reductions = 1U << 12U;
constexpr unsigned is_detached = 1U << 13U;
/// Larger data is not copied on the stack, but by a copier that libgomp calls.
constexpr std::size_t most_copied = 2048;

struct Header {
  /// libgomp puts a detached task's event, and a loop's bounds, at the start of the data, and finds reductions there.
  std::array<Word, 3> words;
  Body body;
  Number task;
  std::uint32_t offset;   ///< Of the real data.
  std::uint32_t written;  ///< How many of `words` libgomp sets.
};

/// What the copier starts from.
struct Source {
  Header header;
  Copier copier;
  void* data;
  std::size_t bytes;
  bool has_event;
};

void run_task(void* block) {
  const auto& header = *static_cast<const Header*>(block);
  void* data = static_cast<char*>(block) + header.offset;
  for (std::uint32_t i = 0; i < header.written; ++i) static_cast<Word*>(data)[i] = header.words[i];
  Thread* thread = recorder();
  if (thread == nullptr) return header.body(data);
  const Number interrupted = thread->openmp.task;
  const Stretch stretch = start_task(*thread, header.task);
  header.body(data);
  if ((thread = recorder()) != nullptr) finish_task(*thread, interrupted, stretch);
}

void copy_task(void* block, void* from) {
  const auto& source = *static_cast<const Source*>(from);
  *static_cast<Header*>(block) = source.header;
  void* data = static_cast<char*>(block) + source.header.offset;
  if (source.has_event) *static_cast<Word*>(source.data) = source.header.words[0];
  if (source.copier != nullptr) return source.copier(data, source.data);
  std::memcpy(data, source.data, source.bytes);
}

/// The list is a count, the number of writes and the addresses, or since GCC 9 may start with 0 and have more kinds.
void add_dependences(Thread& thread, Number task, void* const* list) {
  const auto count_at = [&](int position) { return address_of(list[position]); };
  const bool is_long = count_at(0) == 0;
  const Word count = count_at(is_long ? 1 : 0);
  if (count == 0) return;
  const Word writes = is_long ? count_at(2) + count_at(3) : count_at(1);
  const Word plain = is_long ? writes + count_at(4) : count;
  for (Word i = 0; i < count; ++i) {
    void* const item = list[(is_long ? 5 : 2) + i];
    const auto* object = static_cast<void* const*>(item);  // A depobj is an address and a kind, where 1 is `in`.
    add_dependence(thread, task, i < plain ? item : object[0], i < plain ? i < writes : address_of(object[1]) != 1);
  }
}

/// Calls `create(body, data, copier, bytes, alignment)` with our stand-ins for those.
template <class Create>
[[gnu::always_inline]] inline void create_with(Source source, std::size_t alignment, std::size_t read_words,
                                               Create create) {
  alignment = std::max(alignment, alignof(Header));
  Header& header = source.header;
  header.offset = (sizeof header + alignment - 1) / alignment * alignment;
  for (std::size_t i = 0; i < read_words; ++i) header.words[i] = static_cast<const Word*>(source.data)[i];
  const std::size_t bytes = header.offset + source.bytes;
  if (source.copier != nullptr || bytes + alignment > most_copied)
    return create(run_task, &source, copy_task, bytes, alignment);
  const std::uint64_t room = address_of(__builtin_alloca(bytes + alignment));
  auto* block = reinterpret_cast<char*>((room + alignment - 1) & ~(alignment - 1));
  *reinterpret_cast<Header*>(block) = header;
  if (source.bytes > 0) std::memcpy(block + header.offset, source.data, source.bytes);
  create(run_task, block, nullptr, bytes, alignment);
}

[[gnu::always_inline]] inline Word create_one(const Entry& entry, Body body, void* data, Copier copier, Word bytes,
                                              Word alignment, Word condition, Word flags, void** dependences,
                                              Word priority, Word event) {
  const auto create = [&](Body run, void* block, Copier copy, Word size, Word align) {
    entry(run, block, copy, size, align, condition, flags, dependences, priority, event);
  };
  Thread* thread = entry.thread();
  // With a false if clause and nothing to wait for, a task is only a function call.
  if (thread == nullptr || ((condition & 0xFFU) == 0 && (flags & (has_dependences | is_detached)) == 0)) {
    create(body, data, copier, bytes, alignment);
    return 0;
  }
  const Number task = create_task(*thread, entry.at(body), entry.origin.caller);
  if ((flags & has_dependences) != 0) add_dependences(*thread, task, dependences);
  const bool has_event = (flags & is_detached) != 0 && data != nullptr;
  const bool waits = (condition & 0xFFU) == 0;
  if (waits) begin_task_wait(*thread, entry.origin, entry.origin.caller);
  const Header header{{}, body, task, 0, has_event && copier == nullptr ? 1U : 0U};
  create_with({header, copier, data, bytes, has_event}, alignment, has_event ? 1 : 0, create);
  if (waits && (thread = recorder()) != nullptr) end_task_wait(*thread, entry.origin);
  return 0;
}

[[gnu::always_inline]] inline Word create_loop(const Entry& entry, Body body, void* data, Copier copier, Word bytes,
                                               Word alignment, Word flags, Word a, Word b, Word c, Word d, Word e) {
  const auto create = [&](Body run, void* block, Copier copy, Word size, Word align) {
    entry(run, block, copy, size, align, flags, a, b, c, d, e);
  };
  Thread* thread = entry.thread();
  // With a copier, libgomp may put all the tasks' data on the stack, so a loop that had none is not given one.
  if (thread == nullptr || (copier == nullptr && bytes + 2 * alignment + sizeof(Header) + 16 > most_copied)) {
    create(body, data, copier, bytes, alignment);
    return 0;
  }
  const Header header{{}, body, create_task(*thread, entry.at(body), entry.origin.caller), 0, 2};
  const bool waits = (flags & has_no_group) == 0;
  if (waits) begin_task_wait(*thread, entry.origin, entry.origin.caller);
  create_with({header, copier, data, bytes, false}, alignment, waits && (flags & has_reductions) != 0 ? 3 : 0, create);
  if (waits && (thread = recorder()) != nullptr) end_task_wait(*thread, entry.origin);
  return 0;
}

[[gnu::always_inline]] inline Word wait_for_tasks(const Entry& entry, Word argument) {
  if (Thread* thread = entry.thread()) begin_task_wait(*thread, entry.origin, entry.origin.caller);
  entry(argument);
  if (Thread* thread = entry.thread()) end_task_wait(*thread, entry.origin);
  return 0;
}

}  // namespace

#define TASK_PARAMETERS Body body, void *data, Copier copier, Word bytes, Word alignment
#define WRAP_TASK_LOOP(name)                                                                       \
  CULPRIT_WRAP_OPENMP(name, (TASK_PARAMETERS, Word flags, Word a, Word b, Word c, Word d, Word e), \
                      create_loop(entry, body, data, copier, bytes, alignment, flags, a, b, c, d, e))

CULPRIT_WRAP_OPENMP(GOMP_task,
                    (TASK_PARAMETERS, Word condition, Word flags, void** dependences, Word priority, Word event),
                    create_one(entry, body, data, copier, bytes, alignment, condition, flags, dependences, priority,
                               event))
WRAP_TASK_LOOP(GOMP_taskloop)
WRAP_TASK_LOOP(GOMP_taskloop_ull)
CULPRIT_WRAP_OPENMP(GOMP_taskwait, (), wait_for_tasks(entry, 0))
CULPRIT_WRAP_OPENMP(GOMP_taskwait_depend, (Word list), wait_for_tasks(entry, list))
CULPRIT_WRAP_OPENMP(GOMP_taskgroup_end, (), wait_for_tasks(entry, 0))

}  // namespace culprit::runtime::openmp
