#include "record/recover.hpp"

#include <set>

#include "base/error.hpp"
#include "base/private_files.hpp"
#include "record/blocks.hpp"
#include "record/clocks.hpp"
#include "record/namer.hpp"
#include "record/sealer.hpp"

namespace culprit::record {
namespace {

std::unique_ptr<Arena> leftover_arena(const Path& folder, const Manifest& manifest) {
  // Until it moved into memory, the arena was a file of the recording.
  if (manifest.arena.empty()) return Arena::open_leftover(folder / wire::arena_file);
  return manifest.boot == boot_identity() ? Arena::open_leftover(manifest.arena) : nullptr;
}

/// A launcher writes the tail less often than the events, so a call in it may have returned since. One that has not
/// lasted until `last_ns`.
wire::Rows read_tail(const Path& folder, const wire::Rows& sealed, Ns last_ns) {
  wire::Rows tail;
  read_blocks(folder / wire::tail_file, tail);
  if (row_count(tail) == 0) return tail;
  const auto is_unfinished = [](const wire::CallRow& call) { return (call.flags & wire::unfinished) != 0; };
  std::map<std::uint32_t, const wire::CallRow*> last_calls;
  for (const wire::CallRow& call : tail.calls) {
    if (is_unfinished(call)) last_calls[call.thread] = &call;
  }
  std::set<std::uint32_t> went_on;
  for (const wire::CallRow& call : sealed.calls) {
    const auto last = last_calls.find(call.thread);
    if (last == last_calls.end()) continue;
    const Ns since_ns = call.time_ns - last->second->time_ns;
    if (since_ns == 0 || since_ns > last->second->duration_ns) went_on.insert(call.thread);
  }
  std::erase_if(tail.calls,
                [&](const wire::CallRow& call) { return is_unfinished(call) && went_on.contains(call.thread); });
  for (wire::CallRow& call : tail.calls) {
    if (is_unfinished(call)) call.duration_ns = std::max(call.duration_ns, last_ns - call.time_ns);
  }
  std::map<std::uint32_t, Ns> sealed_until;
  for (const wire::BurstRow& burst : sealed.bursts)
    sealed_until[burst.thread] = std::max(sealed_until[burst.thread], burst.time_ns + burst.duration_ns);
  std::erase_if(tail.bursts, [&](const wire::BurstRow& burst) {
    return burst.order.size() == 1 && burst.time_ns < sealed_until[burst.thread];
  });
  return tail;
}

}  // namespace

wire::Rows recover(const Path& folder, const Manifest& manifest, const wire::Rows& sealed, std::int64_t last_ns) {
  Sealer sealer(sealed);
  const std::unique_ptr<Arena> arena = leftover_arena(folder, manifest);
  if (arena) {
    const std::vector<ChunkView> chunks = arena->read(true);
    sealer.survey(chunks);
    sealer.seal(chunks, std::max(last_ns, arena->header().heartbeat_ns.load()));
  }
  wire::Rows rows = arena ? std::move(sealer.rows()) : read_tail(folder, sealed, last_ns);
  rows.totals.clear();
  Namer namer(sealer.modules());
  namer.ask({.symbols = rows.symbols, .variables = rows.variables});
  namer.ask(sealed);
  namer.ask(rows);
  namer.collect(rows, true);
  return rows;
}

void close_leftover(const Path& folder, const Path& arena) {
  Manifest manifest;
  try {
    manifest = read_manifest(folder);
  } catch (const Error&) {
    return;
  }
  if (manifest.ending != Ending::running || (!arena.empty() && manifest.arena != arena)) return;
  // Only the tables are needed, and the events could be too many to hold.
  wire::Rows tables;
  for_each_block(folder / wire::events_file, [&](Windows windows, std::string_view block) {
    wire::Rows more;
    if (windows != Windows()) return true;
    if (!decode_block(block, more)) return false;
    append_rows(tables, more);
    return true;
  });
  if (leftover_arena(folder, manifest))
    replace_private_file(folder / wire::tail_file, encode_block(recover(folder, manifest, tables, manifest.begin_ns)));
  manifest.arena.clear();
  write_manifest(folder, manifest);
  std::error_code problem;
  std::filesystem::remove_all(folder / wire::mailbox_folder, problem);
}

}  // namespace culprit::record
