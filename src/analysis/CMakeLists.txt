culprit_layer(analysis
  SOURCES analyse.cpp overview.cpp partition.cpp tables.cpp
          timing/spans.cpp timing/tally.cpp
          waits/sync_points.cpp waits/match.cpp waits/match_handoffs.cpp waits/match_locks.cpp
          waits/shares.cpp waits/waits.cpp
          teams/summaries.cpp teams/ranks.cpp teams/teams.cpp
          causes/chains.cpp causes/delay_costs.cpp causes/explain.cpp causes/groups.cpp causes/holds.cpp
          critical_path/critical_path.cpp efficiency/efficiency.cpp focus/costs.cpp
          hangs/hangs.cpp hangs/holders.cpp
          effects/aborts.cpp effects/effect.cpp effects/faults.cpp effects/sharing.cpp effects/waits.cpp
          replay/replay.cpp replay/simulation.cpp replay/steps.cpp replay/windows.cpp
          candidates/calls.cpp candidates/cores.cpp candidates/excess.cpp candidates/locks.cpp
          candidates/overheads.cpp candidates/scene.cpp candidates/speed_up.cpp
          patterns/farm_roles.cpp patterns/events.cpp patterns/farm.cpp patterns/flow.cpp patterns/graph.cpp
          patterns/layout.cpp patterns/pipeline.cpp patterns/room.cpp patterns/schedule.cpp patterns/supersteps.cpp patterns/tasks.cpp
          patterns/tree.cpp patterns/wavefront.cpp
          picture/framing.cpp picture/listings.cpp picture/picture.cpp picture/plots.cpp picture/sketch.cpp
  USES culprit_trace)
