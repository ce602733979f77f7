#pragma once

// What the passes have brought together on the first partition. All that follows them reads only this.

#include "analysis/accounting/cores.hpp"
#include "analysis/devices/use.hpp"
#include "analysis/result.hpp"

namespace culprit::analysis {

struct RunSummary {
  const Trace& trace;
  const Settings& settings;
  Teams teams;
  DelayCosts delay_costs;
  Table<LocationId, Profile> profiles;
  Profile profile;  ///< Of all locations.
  Profile critical_path;
  std::map<std::pair<WaitKind, StackId>, Ns> waits;
  Totals totals;
  CoreUse core_use;
  DeviceUse device_use;
  Table<LocationId, std::vector<Hold>> holds{trace.locations.size()};  ///< Of the objects with failed attempts.
  Table<LocationId, Ns> on_critical_path{trace.locations.size()};
  Table<LocationId, Ns> waiting{trace.locations.size()};
  std::shared_ptr<const Model> model;

  /// What losses are judged against. Another tool's own start is part of MPI_Init, so in its trace that is the focus.
  [[nodiscard]] Ns judged_time() const {
    return trace.has_cpu_times ? trace.duration : trace.end_of_focus() - trace.focus_begin;
  }
  /// Whether a cost is too small to be worth a replay.
  [[nodiscard]] bool is_negligible(Ns cost) const {
    return cost <= 0 || ratio(cost, judged_time()) < settings.least_cost;
  }
  /// From the trace's time to the whole run's.
  /// Of the trace's time for measuring, what the run really paid.
  [[nodiscard]] Ns paid_part_of(Ns measuring) const {
    return std::max<Ns>(measuring - portion(trace.rests.unpaid, trace.duration, trace.wall), 0);
  }
  [[nodiscard]] Ns for_run(Ns time) const { return portion(time, trace.wall, trace.duration); }
  [[nodiscard]] FunctionId site_function(StackId stack) const { return trace.code.function_of(trace.code.site(stack)); }
  [[nodiscard]] bool is_working_sleep(Activity activity, StackId stack) const {
    return activity == Activity::sleep && teams.working_sleeps.contains(site_function(stack));
  }
};

}  // namespace culprit::analysis
