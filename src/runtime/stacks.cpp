#include "runtime/stacks.hpp"

#include <algorithm>

#include "runtime/chunks.hpp"
#include "runtime/languages/managed.hpp"
#include "runtime/process.hpp"

namespace culprit::runtime {
namespace {

constexpr std::size_t copied_bytes = 6144;
constexpr std::size_t hashed_bytes = 1024;
constexpr std::size_t call_room = room_for(sizeof(wire::CallRecord)) + room_for(sizeof(wire::StackRecord));
constexpr unsigned granule_bits = 16;
constexpr std::uint64_t mixer = 0x9E3779B97F4A7C15;

/// A filter for "this word may be a return address". A false yes only costs another copy of the stack.
constinit std::array<std::atomic<std::uint64_t>, 512> code_granules{};

std::atomic<std::uint64_t>& granule_word(std::uint64_t granule) {
  return code_granules[(granule >> 6U ^ granule >> 21U) % code_granules.size()];
}

bool may_be_code(std::uint64_t word) {
  const std::uint64_t granule = word >> granule_bits;
  return word >> 47U == 0 && granule != 0 &&
         (granule_word(granule).load(std::memory_order_relaxed) >> granule % 64 & 1U) != 0;
}

std::uint64_t sum_of(const KnownPath& path) {
  const auto* words = reinterpret_cast<const std::uint64_t*>(path.stack);
  std::uint64_t sum = 0;
  for (std::uint8_t i = 0; i < path.count; ++i) sum = sum * 3 + words[path.words[i]];
  return sum;
}

/// Never 0.
std::uint32_t stack_key(const Thread& thread, const Origin& origin) {
  constexpr std::uint64_t nearby = 1U << 19U;  // A library loaded since start-up is known only by its calls.
  if (!may_be_code(origin.caller)) mark_code(origin.caller - std::min(nearby, origin.caller), origin.caller + nearby);
  std::uint64_t hash = ((origin.wrapper * mixer ^ origin.caller) * mixer ^ origin.stack) * mixer;
  const auto* words = reinterpret_cast<const std::uint64_t*>(origin.stack);
  const std::size_t count = readable_stack(thread, origin.stack, hashed_bytes) / 8;
  for (std::size_t i = 0; i < count; ++i) {
    if (may_be_code(words[i])) hash = (hash ^ hash >> 29U ^ words[i]) * mixer;
  }
  return static_cast<std::uint32_t>(hash >> 32U) | 1U << 31U;
}

/// Stale words can make one path look like very many, and each would cost a copy of the stack and its unwinding. So
/// past a budget, the last stack of the same caller at the same depth stands in. A call with no stack has just its
/// caller.
bool can_afford_copy(Thread& thread, bool can_do_without) {
  constexpr std::int64_t price_ns = 4'000'000;
  constexpr std::int64_t copies_at_once = 128;
  if (runtime.arena->is_running_out()) return false;
  if (!can_do_without) return true;
  const std::int64_t time_ns = now();
  if (thread.stack_debt_until_ns - time_ns > copies_at_once * price_ns) return false;
  thread.stack_debt_until_ns = std::max(thread.stack_debt_until_ns, time_ns) + price_ns;
  return true;
}

std::uint32_t define_native_stack(Thread& thread, const Origin& origin, Need need) {
  const bool in_this_chunk = need == Need::in_this_chunk;
  const std::uint32_t key = stack_key(thread, origin);
  if (!make_room(thread, call_room)) return key;
  auto& known = thread.stacks_defined[key % thread.stacks_defined.size()];
  std::uint32_t& in_chunk = thread.stacks_in_chunk[key % thread.stacks_in_chunk.size()];
  const std::uint64_t site = ((origin.wrapper * mixer ^ origin.caller) * mixer ^ origin.stack) * mixer;
  SiteStack& last = thread.site_stacks[(site >> 48U) % thread.site_stacks.size()];
  const bool is_known = known[0] == key || known[1] == key;
  if (in_this_chunk ? in_chunk != key : !is_known) {
    const bool has_stand_in = is_known || last.site == static_cast<std::uint32_t>(site >> 16U);
    if (!can_afford_copy(thread, has_stand_in || need == Need::slight))
      return has_stand_in && !is_known ? last.key : is_known || need != Need::slight ? key : 0;
    const std::size_t bytes = readable_stack(thread, origin.stack, copied_bytes);
    if (!make_room(thread, room_for(sizeof(wire::StackRecord) + bytes) + call_room)) return key;
    append(thread, wire::StackRecord{key, 0, now(), origin.wrapper, origin.caller, origin.stack, origin.frame},
           reinterpret_cast<const void*>(origin.stack), bytes);
    if (!is_known) known = {key, known[0]};
    if (in_this_chunk) in_chunk = key;
  }
  last = {static_cast<std::uint32_t>(site >> 16U), key};
  return key;
}

std::uint32_t with_managed_frames(Thread& thread, const Origin& origin, std::uint32_t key, Need need) {
  if (key == 0 || !languages::has_engine()) [[likely]]
    return key;
  key = languages::add_to_stack(thread, origin, key, need);
  make_room(thread, call_room);
  return key;
}

[[gnu::noinline]] void learn_path(Thread& thread, const Origin& origin, KnownPath& path) {
  const std::uint32_t key = define_native_stack(thread, origin, Need::usual);
  path = {.caller = origin.caller, .stack = origin.stack, .key = key};
  const auto* words = reinterpret_cast<const std::uint64_t*>(origin.stack);
  const std::size_t count = readable_stack(thread, origin.stack, hashed_bytes) / 8;
  for (std::size_t i = 0; i < count && path.count < path.words.size(); ++i) {
    if (may_be_code(words[i])) path.words[path.count++] = i;
  }
  path.sum = sum_of(path);
}

}  // namespace

// With the same caller and stack pointer, the next return address is in the same place, and so on outward.
std::uint32_t known_stack(Thread& thread, const Origin& origin) {
  KnownPath& path = path_for(thread, origin);
  if (path.caller != origin.caller || path.stack != origin.stack || sum_of(path) != path.sum)
    learn_path(thread, origin, path);
  return path.last_whole_key = with_managed_frames(thread, origin, path.key, Need::usual);
}

void mark_code(std::uint64_t begin, std::uint64_t end) {
  for (std::uint64_t granule = begin >> granule_bits; granule <= end >> granule_bits; ++granule) {
    granule_word(granule).fetch_or(std::uint64_t{1} << granule % 64, std::memory_order_relaxed);
  }
}

std::size_t readable_stack(const Thread& thread, std::uint64_t stack, std::size_t most) {
  // On a coroutine's or a signal handler's stack, only the page in use is known to be mapped.
  const bool own = stack >= thread.stack_low && stack < thread.stack_high;
  return std::min<std::size_t>(most, own ? thread.stack_high - stack : -stack % 4096) / 8 * 8;
}

std::uint32_t define_stack(Thread& thread, const Origin& origin, Need need) {
  return with_managed_frames(thread, origin, define_native_stack(thread, origin, need), need);
}

}  // namespace culprit::runtime
