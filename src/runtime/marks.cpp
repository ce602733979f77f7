// The other side of the public header.

#include "runtime/marks.hpp"

#include <cstring>

#include "runtime/chunks.hpp"
#include "runtime/clock.hpp"
#include "runtime/transactions/attempts.hpp"

namespace culprit::runtime {
namespace {

void flush(Thread& thread, Progress& progress, std::int64_t time_ns) {
  if (progress.count > 0) {
    append(thread, wire::MarkRecord{time_ns, progress.count, wire::Mark::progress}, progress.name.data(),
           std::strlen(progress.name.data()) + 1);
  }
  progress.count = 0;
  progress.recorded_ns = time_ns;
}

void mark_transaction(const Origin& origin, wire::Mark mark, const char* name) {
  using namespace transactions;
  Thread* thread = recorder_for(wire::transactions);
  if (thread == nullptr) return;
  const std::uint64_t object = object_named(*thread, name);
  if (mark == wire::Mark::transaction_begin) {
    add_open(*thread, {object, object, is_timed(*thread) ? quick_now(*thread) : 0});
    return;
  }
  Open unseen{object};
  Open* found = find_open(*thread, object);
  Open& open = found != nullptr ? *found : unseen;
  const std::int64_t now_ns = open.begin_ns != 0 || mark == wire::Mark::abort ? quick_now(*thread) : 0;
  if (mark == wire::Mark::commit) {
    if (now_ns != 0) announce(*thread, object);
    return commit(*thread, origin, System::marks, open, now_ns);
  }
  const std::int64_t from_ns = open.begin_ns != 0 ? open.begin_ns : now_ns;
  open = {};
  lose(*thread, origin, {System::marks, object, from_ns, now_ns, {1, 0}, now_ns - from_ns});
}

}  // namespace

void flush_progress(Thread& thread) {
  for (Progress& progress : thread.progress) flush(thread, progress, now());
}

CULPRIT_EXPORT void culprit_mark_v1(int kind, const char* text) {
  const auto mark = static_cast<wire::Mark>(kind);
  if (text != nullptr && kind >= static_cast<int>(wire::Mark::transaction_begin) &&
      kind <= static_cast<int>(wire::Mark::abort))
    return mark_transaction(CULPRIT_HERE, mark, text);
  Thread* thread = recorder_for(wire::marks);
  if (thread == nullptr || text == nullptr || kind < 0 || mark > wire::Mark::progress) return;
  const Bookkeeping guard(*thread);
  const std::int64_t time_ns = quick_now(*thread);
  decltype(Progress::name) name{};
  std::size_t length = 0;
  for (; length + 1 < name.size() && text[length] != '\0'; ++length) name[length] = text[length];
  if (phase() != wire::Phase::recording) return;
  if (mark != wire::Mark::progress) return append(*thread, wire::MarkRecord{time_ns, 1, mark}, name.data(), length + 1);

  const std::uint64_t hash = wire::hash_text(name.data(), length);
  Progress& progress = thread->progress[hash % thread->progress.size()];
  if (progress.hash != hash) {
    flush(*thread, progress, time_ns);
    progress = {.hash = hash, .name = name};
  }
  ++progress.count;
  if (time_ns - progress.recorded_ns >= runtime.arena->plan.fold_ns) flush(*thread, progress, time_ns);
}

}  // namespace culprit::runtime
