#include "record/recover.hpp"

#include "record/namer.hpp"
#include "record/sealer.hpp"

namespace culprit::record {

wire::Rows recover(const Path& folder, const wire::Rows& tables, std::int64_t last_ns) {
  Sealer sealer(tables);
  if (const auto arena = Arena::open_leftover(folder / wire::arena_file)) {
    const std::vector<ChunkView> chunks = arena->read(true);
    sealer.survey(chunks);
    sealer.seal(chunks, std::max(last_ns, arena->header().heartbeat_ns.load()));
  }
  sealer.rows().totals.clear();
  Namer namer(sealer.modules());
  namer.ask(tables);
  namer.ask(sealer.rows());
  namer.collect(sealer.rows(), true);
  return std::move(sealer.rows());
}

}  // namespace culprit::record
