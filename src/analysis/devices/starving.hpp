#pragma once

// Explains the gaps of one process's devices by what its threads did until they launched the operation that ends each.

#include "analysis/devices/use.hpp"

namespace culprit::analysis {

class Starving {
 public:
  Starving(const Trace& trace, const Settings& settings, LocationId host);

  /// A device's gaps follow, in order of time.
  void start(DeviceId device);
  /// `launch` may be null. `awaited` is all that the next operation waited for.
  void explain(Ns from, Ns to, const Dependency* launch, std::span<const Dependency> awaited, bool is_in_span);
  void finish(DeviceUse& use);

 private:
  /// A thread's wait for a device.
  struct Stall {
    Ns end = 0;
    Ns waited = 0;
    Idleness cause = Idleness::sync;
    LocationId thread;
    StackId stack;
  };
  /// A part of the time between two of a thread's calls.
  struct Stretch {
    LocationId thread;
    std::size_t next_call = 0;
    StackId stack;
    Ns time = 0;
    ObjectId object;  ///< If it is in fact the end of a call.
  };

  void list_stretches(LocationId thread, Ns from, Ns to, bool may_follow, std::vector<Stretch>& stretches) const;
  void blame_host(LocationId thread, Ns from, Ns to);
  [[nodiscard]] StackId range_around(const std::vector<Stretch>& stretches) const;
  [[nodiscard]] bool is_loading(StackId stack) const;
  [[nodiscard]] std::pair<Ns, Ns> gap_before(LocationId thread, std::size_t call) const;
  void cut_loading_and_launches(LocationId thread, DeviceUse& use) const;
  void add(Idleness cause, Ns time, LocationId thread = {}, StackId stack = {});

  const Trace& trace_;
  Ns long_gap_;
  std::vector<LocationId> threads_;
  std::vector<Stall> stalls_;  ///< In order of their ends.
  std::map<std::tuple<DeviceId, Idleness, LocationId, StackId, bool>, Ns> idle_;
  std::map<std::tuple<LocationId, std::size_t, StackId>, Ns> host_cuts_;

  DeviceId device_;
  bool is_in_span_ = true;
  std::size_t next_stall_ = 0;
  Stall lead_;  ///< How far ahead of the device the host would still be, had it not waited there.
};

}  // namespace culprit::analysis
