; Culprit's own model. The lost time is the run's, less what a typical stage needs. Two ranks that answer each
; other, or take turns, are exchanging, and a few messages among many collectives are no stream.

(defglobal
  ; Stages form a line if this share of the streams lead from one to the next.
  ?*in-line-share* = 0.85
  ; Fewer items than this are no stream.
  ?*least-items* = 4
  ; A line may return buffers or credits, but on less than this share of its streams.
  ?*pipeline-feedback* = 0.4
  ; The direction is plain if nothing comes back on this share of the streams,
  ?*one-way-streams* = 0.7
  ; or if on this share the taker did no work until it was given some.
  ?*ordered-streams* = 0.6
  ; A stage that the cores do not limit is tried with up to this many times its workers.
  ?*widest-stage* = 16
  ; With this many items, filling and draining cost too little to try smaller ones.
  ?*ample-items* = 2000
  ; A stage alone sets the pace if the next slowest has less than this share of its load.
  ?*clearly-slowest* = 0.75
  ; Stages that are on a core for less than this share of their work can widen past the cores.
  ?*sleeping-stages* = 0.1
  ; Longer queues pay by feeding stages that starve, so those must do so for this share of the gain.
  ?*least-starving* = 0.25
  ; With this many items for each stage, filling and draining are an ordinary cost.
  ?*items-per-stage* = 8)

(deffacts pipeline
  (model (name "pipeline") (structure "stages") (order 40)
    (fits (str-cat
      "in_line > " ?*in-line-share* " && items >= " ?*least-items* " && (openmp_tasks ||"
      ; The thread that makes OpenMP's tasks runs them too, so it is no stage before the others.
      " ((openmp == 0 || stages > 2 || most_room > 0) && streaming > " ?*streaming-share* " && crossing < " ?*rare-crossing*
      " && meetings < " ?*rare-meetings* " * bursts && meetings < max(exchanges, " ?*repeated-steps* ")"
       " && feedback < " ?*pipeline-feedback* " && (feedback == 0 || stagger >= " ?*staggered-start*
       " || ranks == 0) && (stages > 2 || ranks == 0 || one_way > " ?*one-way-streams*
       " || (answered < " ?*answered-share* " && concurrency > " ?*overlapping-work* "))"
       " && ((one_way > " ?*one-way-streams* " && feedback == 0) || ((stagger >= " ?*staggered-start*
       " || (ranks == 0 && ordered > " ?*ordered-streams* ") || (pooled && meetings < " ?*repeated-steps* "))"
       " && (concurrency > " ?*overlapping-work* " || most_room > 1)))))"))
    (title "a pipeline of {stages:n} stages")
    (cost "items x slowest stage + filling and draining + full queues + hand-overs")
    (cost-values "{items:n} x {over(load, items):s} + {unbounded.time - load:s} + {unbounded.gain:s} + {span - as_run.time:s}")
    (most-gain "load - min(next_load, usual_load) + outside"))

  (event (model "pipeline") (name "slow_item") (role "slowest") (steps "item"))
  (event (model "pipeline") (name "item") (steps "item"))
  (event (model "pipeline") (name "starved") (steps "starved"))
  (event (model "pipeline") (name "blocked") (steps "blocked"))
  (event (model "pipeline") (name "waiting") (role "stage") (steps "starved|blocked"))
  (event (model "pipeline") (name "handover") (steps "overhead"))

  (what-if (model "pipeline") (name "as_run"))
  (what-if (model "pipeline") (name "unbounded") (set "more_room = 1e6"))
  (what-if (model "pipeline") (name "in_step") (set "slowest = over(next_load, load)"))
  (what-if (model "pipeline") (name "width") (parameter "slowest_stage_workers") (sweep "seats") (from "seats")
           (to (str-cat
      "ranks == 0"
      " && cpu > " ?*computing-share* " * work ? max(ceil(cores), seats + 1) : " ?*widest-stage* " * seats")))
  (what-if (model "pipeline") (name "queue") (parameter "more_queue_slots") (sweep "more_room") (doubles 1) (from "0") (to "items"))
  (what-if (model "pipeline") (name "finer") (parameter "parts_of_an_item") (sweep "parts") (doubles 1) (to (str-cat "items > " ?*ample-items* " ? 1 : 16")))

  (branch (model "pipeline") (name "slower_than_a_stage") (lost "span - usual_load"))
  (branch (model "pipeline") (name "pace") (parent "slower_than_a_stage") (lost "load - usual_load") (kind "slow_stage")
    (says "Stage {slowest_stage:n} of {stages:n} ({slowest:who}) sets the pace: it needs {over(load, items):s} for an item, and the next slowest {over(next_load, items):s}.")
    (advice "{width.best > seats:if}run that stage on {width.best:n} workers in place of {seats:n}.{end}{width.best <= seats:if}make that stage faster, since more workers would not help.{end}")
    (remedy "Making it keep pace with the next slowest") (gain "in_step.gain")
    (cause "slow_item") (symptom "waiting") (blames "slowest") (joins "slow_stage" "blocking_call" "load_imbalance" "serial_section") (leads 0)
    (finding "slow_stage") (stands-alone (str-cat "next_load < " ?*clearly-slowest* " * load && (seats < cores || cpu < " ?*sleeping-stages* " * work)")))
  (branch (model "pipeline") (name "stalls") (parent "slower_than_a_stage") (lost "span - load"))

  (branch (model "pipeline") (name "full_queue") (parent "stalls") (lost "unbounded.gain") (kind "queue_too_small")
    (says "The queues are too small for items whose times vary: stages wait {blocked.total:s} for room, and then {starved.total:s} for items.")
    (advice "{queue.best > 0:if}let each queue hold {queue.best:n} more items.{end}")
    (remedy "Lengthening the queues") (gain "queue.gain")
    (cause "blocked") (at-call 1) (symptom "starved") (finding "communication")
    (stands-alone (str-cat "starved.total > " ?*least-starving* " * queue.gain")))
  (branch (model "pipeline") (name "ends") (parent "stalls") (lost "unbounded.time - load") (kind "fill_and_drain")
    (says "With only {items:n} items for {stages:n} stages, the pipeline spends {unbounded.time - load:s} filling and draining.")
    (advice "{finer.best > 1:if}cut each item into {finer.best:n}.{end}")
    (remedy "Passing on smaller items") (gain "finer.gain")
    (cause "item") (symptom "starved") (joins "load_imbalance" "serial_section") (finding "serial_section")
    (stands-alone (str-cat "items < " ?*items-per-stage* " * stages")))
  (branch (model "pipeline") (name "calls") (parent "stalls") (lost "span - as_run.time") (kind "handover_cost")
    (says "Handing items from stage to stage takes {over(span - as_run.time, span):%} of the pipeline's time.")
    (advice "pass several items at once.") (frees-cores 1) (leads 0)
    (cause "handover") (at-call 1) (joins "fine_granularity" "communication")))
