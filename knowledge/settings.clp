; Every threshold. Times are seconds and shares are 0 to 1.

; These give a trace its structure, and the analysis reads them before it starts.
(defglobal
  ; Waking a thread takes no longer than this. Any more is spent waiting for a core.
  ?*longest-wake* = 0.00015
  ; A team with less of all the work than this is not one of the program's workers.
  ?*working-share* = 0.03
  ; Waiters that did less than this share of the latecomer's work had no share in it.
  ?*no-share* = 0.04
  ; A cost below this share of the run is not worth a replay.
  ?*least-cost* = 0.01
  ; A thread that hands over fewer items than this is signalling, not feeding a queue.
  ?*queue-handoffs* = 4
  ; The most fixes of one shape to replay.
  ?*most-candidates* = 6
  ; In bytes. A smaller message costs mostly its latency, which batching saves.
  ?*small-message* = 4096
  ; Of a run with more calls than this, only a sample of windows is replayed.
  ?*most-replayed* = 300000
  ; A run with CPU times already keeps a record for each call, so it is still replayed whole up to this many.
  ?*most-replayed-whole* = 3000000
  ; Threads that have all been waiting for less than this may only be between a wake-up and the next time slice.
  ?*shortest-hang* = 0.2)

; These decide what is a finding.
(defglobal
  ; The noise floor: a gain must pass both.
  ?*least-gain-share* = 0.04
  ?*least-gain* = 0.01
  ; In place of that for another tool's trace, whose times are exact and which may be of a short part of a run.
  ?*least-traced-gain* = 0.00001
  ; One core can be this much slower than another for a while, through a busy sibling, frequency or a hypervisor.
  ; That looks like more of all the same work, so such an excess must be larger to count.
  ?*core-speed-noise* = 0.25
  ; Such a trace is usually from a cluster, whose cores are a job's own.
  ?*traced-speed-noise* = 0.1
  ?*same-work* = 0.8
  ; Every program touches its memory once, so faults must cost more than other losses to count.
  ?*least-fault-share* = 0.08
  ; Below this, a hold is about as short as taking the lock.
  ?*brief-hold* = 0.000005
  ; Synchronising is too frequent if it costs this share of the work in between.
  ?*fine-grain* = 0.2
  ; A step with this much work for each core is worth its barrier, if each thread has a core.
  ?*coarse-step* = 0.0003
  ; A run that is shorter is mostly start-up.
  ?*shortest-run* = 0.05
  ; A share of the time that is worth a note if it could not be seen or explained.
  ?*notable-share* = 0.15
  ; A run in which nothing works or sleeps for more than this share is about something that was not recorded.
  ?*mostly-outside* = 0.5)

; These relate a pattern's explanations to findings.
(defglobal
  ; A setting that takes this much longer than the best one is as good.
  ?*as-good* = 0.02
  ; An explanation with less of the lost time joins no finding.
  ?*least-joining-share* = 0.15
  ; One that no finding has seen must gain this share of the run to become one.
  ?*least-pattern-gain* = 0.06)

; Rough figures for what measuring costs a thread. They only feed the estimate at the foot of the report.
(defglobal
  ?*perf-sample-cost* = 0.000025
  ?*timer-sample-cost* = 0.00001
  ?*message-cost* = 0.00000005
  ?*record-cost* = 0.000001)

; These judge differences between runs.
(defglobal
  ; Two runs of one program differ by this share, however steady they look.
  ?*timing-noise* = 0.02
  ; The same, where there are no iterations to show how steady they are.
  ?*single-run-noise* = 0.1
  ; Commands whose times differ by less are the same. Single recordings get twice this.
  ?*same-within* = 0.03
  ; The interval is looked at after each pair of runs, so each look must miss far less often than 1 in 20.
  ?*comparing-miss* = 0.005
  ?*least-pairs* = 5
  ?*comparing-runs* = 80
  ?*comparing-time* = 60
  ; Measuring disturbs a run if it slows it, or its period, by this much, or moves this much of its periodogram.
  ?*tolerated-slowdown* = 0.1
  ?*tolerated-distance* = 0.5
  ; --verify aims at this slowdown, and accepts one within this factor of the prediction.
  ?*verifying-slowdown* = 0.4
  ?*verifying-tolerance* = 1.8
  ; Code is off the critical path if less than this share of a delay in it reaches the end of the run.
  ?*least-exposure* = 0.25
  ?*most-verified* = 3
  ?*verifying-runs* = 48)

; These steer a search.
(defglobal
  ; A hypothesis holds if it does so for this share of the run.
  ?*shortest-phase* = 0.125
  ; The equal intervals that a run is first divided into.
  ?*intervals* = 4
  ; The most resources on one axis that a hypothesis is refined into.
  ?*most-refinements* = 3
  ; A function that makes more calls a second than this is not traced, since that would change its timing.
  ?*most-traced-calls* = 200000
  ; Fixes interact if each gains this share of the run more with the others than alone.
  ?*least-joint-share* = 0.08
  ?*most-interacting* = 8
  ?*largest-fix-set* = 3
  ; A smaller share of a run is no loss of speed-up.
  ?*least-speedup-loss* = 0.02)

; These are for --tune.
(defglobal
  ; The least length of a trial. One that might be the best goes on, up to twice that, until its error is this share.
  ?*tuning-trial* = 0.08
  ?*tuning-precision* = 0.03
  ; The program is in a new phase once the objective stays this far from what it was.
  ?*phase-change* = 0.2)
