culprit_layer(analysis
  SOURCES analyse.cpp partition.cpp
          graph/graph.cpp graph/locks.cpp graph/match.cpp
          waits/shares.cpp waits/sync_points.cpp waits/waits.cpp
          accounting/cores.cpp accounting/gaps.cpp accounting/split.cpp accounting/tally.cpp accounting/totals.cpp
          accounting/waste.cpp
          teams/ranks.cpp teams/sleeps.cpp teams/summaries.cpp teams/teams.cpp teams/uses.cpp
          causes/chains.cpp causes/delay_costs.cpp causes/explain.cpp causes/groups.cpp causes/sections.cpp
          critical_path/critical_path.cpp
          predict/idle_waits.cpp predict/model.cpp predict/predict.cpp predict/resolve.cpp predict/schedule.cpp
          predict/simulation.cpp predict/steps.cpp predict/windows.cpp
  WARM overview.cpp tables.cpp
       devices/overview.cpp devices/starving.cpp devices/use.cpp
       fixes/calls.cpp fixes/candidate.cpp fixes/cores.cpp fixes/devices.cpp fixes/excess.cpp fixes/inflation.cpp
       fixes/locks.cpp fixes/overheads.cpp fixes/overlap.cpp fixes/peers.cpp fixes/small_io.cpp fixes/speed_up.cpp
       fixes/stages.cpp fixes/starts.cpp fixes/avoidable.cpp fixes/writers.cpp
       efficiency/efficiency.cpp
       focus/costs.cpp
       latency/latency.cpp
       hangs/hangs.cpp hangs/holders.cpp
       effects/aborts.cpp effects/effect.cpp effects/faults.cpp effects/sharing.cpp effects/waits.cpp
       patterns/events.cpp patterns/farm.cpp patterns/farm_roles.cpp patterns/flow.cpp patterns/graph.cpp
       patterns/layout.cpp patterns/pipeline.cpp patterns/reschedule.cpp patterns/room.cpp patterns/supersteps.cpp
       patterns/tasks.cpp patterns/tree.cpp patterns/wavefront.cpp
       picture/framing.cpp picture/listings.cpp picture/picture.cpp picture/plots.cpp picture/sketch.cpp
  USES culprit_symbols culprit_trace)
