#include "runtime/languages/managed.hpp"

#include <algorithm>
#include <utility>

#include "runtime/chunks.hpp"
#include "runtime/process.hpp"
#include "runtime/timer.hpp"

namespace culprit::runtime::languages {
namespace {

/// Of a sample's chunk. The rest is for its stack.
constexpr std::uint32_t most_name_bytes = 12U << 10U;
/// Walks for the calls of one site take at most one part in this many of a thread's time,
constexpr std::int64_t time_over_walks = 400;
/// over about this long.
constexpr std::int64_t longest_debt_ns = 200'000'000;
/// Each new thread would start free of debt. So those that are younger than that also share one part in this many of
/// the process's time.
constexpr std::int64_t time_over_young_walks = 40;

std::atomic<std::uint64_t>& entry_for(std::uint64_t key) {
  auto& table = runtime.process->named_frames;
  return table[key / 4 % table.size()];
}

std::uint32_t walk_engine(Sink& sink, const ucontext_t* context, Keys keys) {
  const Walk walk = engine.walk;
  return walk != nullptr ? static_cast<std::uint32_t>(walk(sink, context, keys)) : 0;
}

}  // namespace

constinit Engine engine{};

bool Sink::add(const wire::FrameNameRecord& record, std::span<const char> texts) {
  if (chunk == nullptr) {
    append(thread, record, texts.data(), texts.size());
    return thread.chunk != nullptr;
  }
  if (offset + room_for(sizeof record + texts.size()) > most_name_bytes) return false;
  offset = commit(*chunk, offset, wire::FrameNameRecord::kind, &record, sizeof record, texts.data(), texts.size());
  return true;
}

void start_engine(wire::Language language, Walk walk) {
  if (has_engine()) return;
  engine.language = language;
  engine.walk = walk;
  switch_to_timer();
}

Walk pause_engine() { return engine.code != nullptr ? engine.walk.exchange(nullptr) : nullptr; }

void resume_engine(Walk walk) {
  if (walk == nullptr) return;
  for_each_module(0, [&](const Module& module, unsigned /*place*/) {
    if (module.holds(engine.code)) engine.walk = walk;
  });
}

bool is_named(std::uint64_t key) { return entry_for(key).load(std::memory_order_relaxed) == key; }
void note_named(std::uint64_t key) { entry_for(key).store(key, std::memory_order_relaxed); }

std::uint32_t add_to_sample(Thread& thread, wire::Chunk& chunk, const ucontext_t& context) {
  Sink sink{thread, &chunk};
  std::array<std::uint64_t, wire::most_managed_frames> keys;
  const std::uint32_t count = walk_engine(sink, &context, keys);
  const wire::ManagedStackRecord record{0, 0, engine.language, count};
  return count == 0 ? sink.offset
                    : commit(chunk, sink.offset, wire::ManagedStackRecord::kind, &record, sizeof record, keys.data(),
                             count * sizeof keys[0]);
}

std::uint32_t add_to_stack(Thread& thread, const Origin& origin, std::uint32_t native_key, Need need) {
  // Past the budget, the last stack of the same native caller stands in.
  const std::uint64_t site = wire::frame_key({origin.wrapper, origin.caller});
  ManagedSite& last = thread.managed.sites[(site >> 32U) % thread.managed.sites.size()];
  const std::int64_t begin_ns = now();
  const bool has_stand_in = last.site == static_cast<std::uint32_t>(site);
  const bool is_young = thread.ticket != 0 && begin_ns - thread.started_ns < longest_debt_ns;
  std::atomic<std::int64_t>& young_debt_until_ns = runtime.process->young_walks_debt_until_ns;
  if (need != Need::exact &&
      std::max(last.debt_until_ns, is_young ? young_debt_until_ns.load() : 0) - begin_ns > longest_debt_ns)
    return has_stand_in ? last.key : native_key;
  Sink sink{thread};
  std::array<std::uint64_t, wire::most_managed_frames> keys;
  const std::uint32_t count = walk_engine(sink, nullptr, keys);
  // The JVM cannot always say, as during a collection.
  if (count == 0 && engine.language == wire::Language::java && has_stand_in) return last.key;
  std::uint64_t hash = native_key;
  for (std::uint32_t i = 0; i < count; ++i) hash = wire::frame_key({hash, keys[i]});
  const std::uint32_t key = count > 0 ? static_cast<std::uint32_t>(hash >> 8U) | 1U << 31U : native_key;
  std::uint32_t& defined = thread.managed.defined[key % thread.managed.defined.size()];
  if (count > 0 && (std::exchange(defined, key) != key || need == Need::in_this_chunk))
    append(thread, wire::ManagedStackRecord{key, native_key, engine.language, count}, keys.data(),
           count * sizeof keys[0]);
  const std::int64_t cost_ns = need == Need::exact ? 0 : now() - begin_ns;
  last = {static_cast<std::uint32_t>(site), key, std::max(last.debt_until_ns, begin_ns) + cost_ns * time_over_walks};
  if (is_young) young_debt_until_ns = std::max(young_debt_until_ns.load(), begin_ns) + cost_ns * time_over_young_walks;
  return key;
}

}  // namespace culprit::runtime::languages
