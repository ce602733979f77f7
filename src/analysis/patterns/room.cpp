#include "analysis/patterns/flow.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// One signal leads to another if that follows this share of its waits. Some waits end with nothing to take.
constexpr double least_following_share = 0.6;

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
    for (const Burst& burst : actor.bursts) {
      if (burst.is_long) awaited = lock = {};
      if (burst.sync == SyncKind::queue) lock = burst.object;
      if (!burst.object || (burst.sync != SyncKind::give && burst.sync != SyncKind::take)) continue;
      const ObjectKind kind = flow.trace->objects[burst.object].kind;
      if (kind != ObjectKind::condition && kind != ObjectKind::semaphore) continue;
      Signal& signal = signals[burst.object];
      if (kind == ObjectKind::condition && lock) signal.lock = lock;
      if (burst.sync == SyncKind::take) {
        signal.waits += std::exchange(awaited, burst.object) == burst.object ? 0 : 1;
        continue;
      }
      signal.first = std::min(signal.first, burst.end);
      if (awaited) ++signals[std::exchange(awaited, {})].followers[burst.object];
    }
  }
  return signals;
}

bool leads_to(const Signal& signal, ObjectId other) {
  return signal.waits == 0 || ratio(value_at(signal.followers, other), signal.waits) >= least_following_share;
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
    for (Burst& burst : actor.bursts) burst.sync = rooms.contains(burst.object) ? SyncKind::room : burst.sync;
  }
  for (Handoff& one : flow.handoffs)
    one.kind = flow.at(one.to).sync == SyncKind::room ? Handoff::Kind::consent : one.kind;
}

}  // namespace culprit::analysis
