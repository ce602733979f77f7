#pragma once

// The account of each GPU's time. A device is busy while any of its streams is. use.cpp finds the gaps, starving.hpp
// says what the host was doing in each, and overview.hpp words the result. The fixes are in fixes/devices.cpp.

#include "analysis/partition.hpp"

namespace culprit::analysis {

using trace::DeviceId;

/// Why a device has nothing to do. Those up to `launches` are the host's.
enum class Idleness : std::uint8_t {
  loading,
  sync,      ///< The host is behind because it has waited for the device.
  pageable,  ///< The same, in a copy.
  host,      ///< A long stretch of other host code.
  launches,  ///< The host launches all the time, and cannot keep up.
  latency,
  other_device,
  unknown,
  warm_up,
};

struct IdleTime {
  DeviceId device;
  Idleness cause = Idleness::unknown;
  LocationId thread;
  StackId stack;
  bool is_in_span = true;  ///< Otherwise it is before the device's first operation.
  Ns time = 0;
};

/// Host time that a fix would remove: `removed` of what lies between the thread's calls from `from` to `to`.
struct HostCut {
  Idleness cause = Idleness::host;
  LocationId thread;
  StackId stack;
  Ns from = 0;
  Ns to = 0;
  Ns removed = 0;
};

/// One device's operations of one name, in the trace's focus.
struct OperationTime {
  DeviceId device;
  StackId stack;
  StackId launched_at;  ///< The first.
  ObjectId object;      ///< For a copy from or to the host.
  bool is_collective = false;
  std::int64_t count = 0;
  Ns time = 0;
};

struct DeviceTimes {
  DeviceId id;
  Ns busy = 0;
  Ns span = 0;
  // The rest is of the focus. Each of the next five is the time that it adds to those before it.
  Ns computing = 0;
  Ns pinned = 0;
  Ns pageable = 0;
  Ns transferring = 0;  ///< In collectives that all have reached.
  Ns waiting = 0;       ///< In those that they have not.
  Ns kernels = 0;       ///< The sum of the operations that are no collectives.

  [[nodiscard]] Ns working() const { return computing + pinned + pageable; }
};

/// One device's wait for another in their collectives.
struct LateDevice {
  DeviceId waiter, latecomer;
  ObjectId object;
  StackId stack;
  Ns time = 0;
};

struct DeviceUse {
  std::vector<DeviceTimes> times;  ///< In order of id.
  std::vector<IdleTime> idle;
  std::vector<HostCut> cuts;  ///< Those of one thread and cause are in order of time.
  std::vector<OperationTime> operations;
  std::vector<LateDevice> late;
};

/// The result is on the first partition.
DeviceUse gather_device_use(Partition& partition);

/// Those of one call.
std::span<const Dependency> dependencies_of(const trace::Timeline& timeline, std::size_t call);

}  // namespace culprit::analysis
