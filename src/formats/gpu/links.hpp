#pragma once

// Who waits for whom within one process: streams for launches and events, threads for streams, and the thread that
// calls backward() for the autograd engine's.

#include "formats/gpu/wiring.hpp"

namespace culprit::formats::gpu {

/// What is known of one process once its ranges are nested. Its main thread, if it has threads, is the first.
struct NestedProcess {
  Process given;
  std::vector<HostThread> threads;
};

/// An operation's kind, by its region.
using WorkKinds = std::vector<Work>;

ObjectId device_object(events::Catalogue& catalogue, trace::ObjectType type, trace::WaitKind wait,
                       std::uint64_t id = 0);

void link_process(const NestedProcess& process, const Queues& queues, const WorkKinds& kinds, events::Shard& shard,
                  Wiring& wiring);

/// Whether the thread launches nothing, and so holds no device up.
bool is_bystander(const HostThread& thread, const Queues& queues);

}  // namespace culprit::formats::gpu
