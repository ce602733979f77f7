#include "analysis/patterns/flow.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

struct Signal {
  Ns first = std::numeric_limits<Ns>::max();  ///< Its earliest notify.
  std::int64_t waits = 0;
  std::map<ObjectId, std::int64_t> followers;  ///< What is notified after a wait for it, with no work in between.
  ObjectId lock;
};

std::map<ObjectId, Signal> survey(const Flow& flow) {
  std::map<ObjectId, Signal> signals;
  for (const Actor& actor : flow.actors) {
    ObjectId lock;
    ObjectId awaited;
    for (const Strand& strand : actor.strands) {
      if (strand.is_burst) awaited = lock = {};
      if (strand.touch == Touch::queue) lock = strand.object;
      if (!strand.object || (strand.touch != Touch::give && strand.touch != Touch::take)) continue;
      const ObjectKind kind = flow.trace->objects[strand.object].kind;
      if (kind != ObjectKind::condition && kind != ObjectKind::semaphore) continue;
      Signal& signal = signals[strand.object];
      if (kind == ObjectKind::condition && lock) signal.lock = lock;
      if (strand.touch == Touch::take) {
        signal.waits += std::exchange(awaited, strand.object) == strand.object ? 0 : 1;
        continue;
      }
      signal.first = std::min(signal.first, strand.end);
      if (awaited) ++signals[std::exchange(awaited, {})].followers[strand.object];
    }
  }
  return signals;
}

bool leads_to(const Signal& signal, ObjectId other) {
  return value_at(signal.followers, other) * 10 >= signal.waits * 6;
}

}  // namespace

void find_room(Flow& flow) {
  const std::map<ObjectId, Signal> signals = survey(flow);
  std::map<ObjectId, std::vector<ObjectId>> by_lock;
  for (const auto& [id, signal] : signals) by_lock[signal.lock].push_back(id);
  std::set<ObjectId> rooms;
  for (const auto& [id, signal] : signals) {
    const std::vector<ObjectId>& beside = by_lock[signal.lock];
    const ObjectId other =
        signal.lock && beside.size() == 2 ? beside[beside[0] == id ? 1 : 0] : heaviest(signal.followers);
    if (!other || other == id) continue;
    const Signal& partner = signals.at(other);
    // Nothing can be taken before something was put.
    if (leads_to(signal, other) && leads_to(partner, id) &&
        (signal.lock ? signal.lock == partner.lock : partner.waits > 0))
      rooms.insert(signal.first > partner.first ? id : other);
  }
  for (Actor& actor : flow.actors) {
    for (Strand& strand : actor.strands) strand.touch = rooms.contains(strand.object) ? Touch::room : strand.touch;
  }
  for (Handoff& one : flow.handoffs)
    one.kind = flow.at(one.to).touch == Touch::room ? Handoff::Kind::consent : one.kind;
}

}  // namespace culprit::analysis
