; Hercule's model, with its causes c1 to c6. The lost time is that of the least-used worker.

(defglobal
  ; With fewer tasks than this for each worker, work is dealt out once and not farmed.
  ?*tasks-per-worker* = 2
  ; A farm describes a run only if its parts hold this share of the work.
  ?*farm-covers* = 0.7
  ; Groups of unlike sizes may be stages, so it takes this many of them to be a farm,
  ?*unlike-workers* = 3
  ; with this many tasks for each.
  ?*tasks-per-unlike-worker* = 6
  ; A master leads, or answers, for more than this share of the hand-outs.
  ?*master-leads* = 0.7
  ; One that does this share of its work alongside the others may be a peer that also coordinates.
  ?*works-along* = 0.5
  ; Such a one is taking a step with them if it serves this share of them in one go,
  ?*served-in-step* = 0.75
  ; or if both sides give before they take for this share of what is given,
  ?*farm-crossing* = 0.7
  ; and it serves this many at a time.
  ?*served-singly* = 1.5
  ; A master that is idle for this share of its time could keep up if requests came evenly.
  ?*master-rests* = 0.2
  ; With more workers than this in the queue, their number is the fault and not the master's speed.
  ?*many-stuck* = 3
  ; Of two fixes, the advice names the lesser only if it saves this share of what the other does.
  ?*worth-naming* = 0.5
  ; Counts of workers are tried up to this, which is a large host,
  ?*workers-tried* = 64
  ; or up to this many times those of the run.
  ?*workers-tried-factor* = 4)

(deffacts master-worker
  (model (name "master_worker") (structure "farm") (order 20)
    (fits (str-cat
      "workers >= 2 && handouts >= " ?*tasks-per-worker* " * workers && covered > " ?*farm-covers*
      " && (like_groups || (workers >= " ?*unlike-workers*
      " && handouts >= " ?*tasks-per-unlike-worker* " * workers))"
      " && (led > " ?*master-leads* " || (ranks && answering > " ?*master-leads* " && (workers > 2"
      " || stagger < " ?*staggered-start* ")))"
      " && (along < " ?*works-along* " || served_together < " ?*served-in-step* " * workers)"
      " && (along < " ?*works-along* " || meetings < " ?*rare-meetings* " * bursts)"
      " && (crossing < " ?*farm-crossing* " || along < " ?*works-along*
      " || served_together < " ?*served-singly* ")"))
    (title "a master ({master:who}) with {workers:n} workers")
    (cost "serial + tasks x max(set-up, (set-up + task) / workers) + uneven finish + the rest")
    (cost-values "{serial.focus:s} + {task.count:n} x max({setup_each:s}, ({setup_each:s} + {task.mean:s}) / {workers:n}) + {tail:s} + {span - serial.focus - flowing - tail:s}")
    (most-gain "span - task.total / workers"))

  (event (model "master_worker") (name "task") (role "worker") (steps "task"))
  (event (model "master_worker") (name "serial") (role "worker") (steps "serial"))
  (event (model "master_worker") (name "own_setup") (role "worker") (steps "setup"))
  (event (model "master_worker") (name "queued") (role "worker") (steps "queued"))
  (event (model "master_worker") (name "finish") (role "worker") (steps "finish|held"))
  (event (model "master_worker") (name "master_serial") (role "master") (steps "serial"))
  (event (model "master_worker") (name "setup") (role "master") (steps "setup"))
  (event (model "master_worker") (name "master_idle") (role "master") (steps "idle"))
  (event (model "master_worker") (name "late_task") (role "worker") (steps "task") (during "finish"))

  (model-metric (model "master_worker") (name "efficiency") (is "over(task.focus, span)"))
  (model-metric (model "master_worker") (name "setup_each") (is "over(setup.total, task.count)"))
  (model-metric (model "master_worker") (name "feeds") (is "max(1, rint(on_demand + over(task.mean + latency, setup_each)))"))
  (model-metric (model "master_worker") (name "idle_share") (is "over(master_idle.total, master_idle.total + setup.total)"))
  (model-metric (model "master_worker") (name "stuck") (is "over(queued.total, queued.cover)"))
  (model-metric (model "master_worker") (name "flowing") (is "task.count * max(setup_each, (setup_each + task.mean) / workers)"))
  (model-metric (model "master_worker") (name "tail") (is "max(0, min(finish.total / workers, span - serial.focus - flowing))"))

  (what-if (model "master_worker") (name "count") (parameter "workers") (always 1)
           (sweep "workers") (to (str-cat "min(task.count, max(" ?*workers-tried* ", " ?*workers-tried-factor* " * workers))")))
  (what-if (model "master_worker") (name "size") (parameter "task_size") (sweep "task_size") (doubles 1) (from "1/16") (to "1024"))
  (what-if (model "master_worker") (name "sorted") (parameter "longest_first") (set "longest_first = 1"))
  (what-if (model "master_worker") (name "in_turn"))
  (what-if (model "master_worker") (name "no_setup") (set "setup = 0"))
  (what-if (model "master_worker") (name "shared_serial") (set "serial = 1 / workers"))

  (branch (model "master_worker") (name "low_efficiency") (when "efficiency < 1") (lost "span - task.focus"))

  (branch (model "master_worker") (name "c1") (parent "low_efficiency") (when (str-cat "folded <= " ?*summed-share*)) (lost "serial.focus") (kind "master_serial")
    (says "The master works alone for {serial.focus:s}, before, between or after the tasks, while its {workers:n} workers have none.")
    (advice "make that work into tasks too, or hand out the first tasks before it is complete.")
    (remedy "Sharing that among the workers") (gain "shared_serial.gain")
    (cause "master_serial") (symptom "serial") (joins "serial_section" "blocking_call" "slow_stage" "load_imbalance")
    (finding "serial_section"))
  (branch (model "master_worker") (name "waiting") (parent "low_efficiency") (when (str-cat "folded <= " ?*summed-share*))
    (lost "span - task.focus - serial.focus"))
  ; Tasks this many are recorded only as sums, and that they are so many is the cause.
  (branch (model "master_worker") (name "c2_summed") (parent "low_efficiency") (when (str-cat "folded > " ?*summed-share*)) (kind "task_setup")
    (says "The master hands out so many small tasks that handing out takes {in_calls:s} in all.")
    (advice "put many of them into one.") (gain "in_calls / workers") (frees-cores 1) (leads 0) (joins "fine_granularity"))

  (branch (model "master_worker") (name "c2") (parent "waiting") (lost "own_setup.focus") (kind "task_setup")
    (says "The master spends {setup_each:s} preparing each {task.mean:s} task, and its worker waits {over(own_setup.total, task.count):s} for it.")
    (advice "prepare each task before it is asked for{size.best > 1:if}, or hand out {size.best} times as much at once, which would save about {size.gain:s} if the set-up stays the same{end}.")
    (remedy "Not having to wait for each task") (gain "no_setup.gain") (frees-cores 1)
    (cause "setup") (symptom "own_setup") (blames "master") (joins "blocking_call" "slow_stage" "fine_granularity")
    (finding "fine_granularity"))
  (branch (model "master_worker") (name "queueing") (parent "waiting") (lost "queued.focus"))
  (branch (model "master_worker") (name "c6") (parent "waiting") (lost "finish.focus") (kind "uneven_finish")
    (says "The workers finish unevenly: {focus:who} has no task for {finish.focus:s} while others are still at theirs. The longest task takes {task.max:s}, and the mean is {task.mean:s}.")
    (advice (str-cat "{works_singly:if}only one works at a time. Hand out several tasks of like size before waiting for any, and {end}"
      "{sorting_helps:if}give each task to the first free worker, longest first{end}{sorting_helps && size.best < 1:if}, or {end}{size.best < 1:if}make tasks {size.best} times their size{end}."))
    (remedy "Letting them finish together") (gain "min(span - min(sorted.time, size.best < 1 ? size.time : span), finish.total / workers)")
    (cause "late_task") (symptom "finish") (blames "worker") (joins "load_imbalance" "serial_section" "blocking_call")
    (finding "load_imbalance") (stands-alone "works_singly == 0"))

  (model-metric (model "master_worker") (name "works_singly") (is (str-cat "concurrency < " (+ 1 ?*no-share*))))
  (model-metric (model "master_worker") (name "sorting_helps")
    (is (str-cat "size.best >= 1 || span - sorted.time >= " ?*worth-naming* " * (span - size.time)")))
  (model-metric (model "master_worker") (name "master_rests") (is (str-cat "idle_share > " ?*master-rests*)))
  (model-metric (model "master_worker") (name "many_stuck") (is (str-cat "stuck > " ?*many-stuck* " && setup_each < task.mean")))

  (branch (model "master_worker") (name "c3") (parent "queueing") (when "master_rests == 0 && many_stuck == 0") (kind "slow_master")
    (says "The master spends {setup_each:s} preparing each {task.mean:s} task, so it can feed only {feeds:n} of its {workers:n} workers.")
    (advice "move the set-up into the tasks{size.best > 1:if}, or hand out {size.best} times as much at once, which would save about {size.gain:s} if the set-up stays the same{end}. As it is, workers past {count.best:n} do not help.")
    (remedy "Taking the set-up off the master") (gain "no_setup.gain") (frees-cores 1)
    (cause "setup") (symptom "queued") (blames "master") (joins "blocking_call" "slow_stage" "fine_granularity")
    (finding "slow_stage"))
  (branch (model "master_worker") (name "c4") (parent "queueing") (when "master_rests == 0 && many_stuck") (kind "too_many_workers")
    (says "The master spends {setup_each:s} preparing each {task.mean:s} task, so it can feed only {feeds:n} workers. There are {workers:n}, and {stuck:n} of them queue at a time.")
    (advice "use {count.best:n} workers, which is as fast.{size.best > 1:if} To use all {workers:n}, hand out {size.best} times as much at once, which would save about {size.gain:s} if the set-up stays the same.{end}")
    (remedy "Taking the set-up off the master") (gain "no_setup.gain") (frees-cores 1)
    (cause "setup") (symptom "queued") (blames "master") (joins "blocking_call" "slow_stage" "fine_granularity")
    (finding "slow_stage"))
  (branch (model "master_worker") (name "c5") (parent "queueing") (when "master_rests") (kind "request_bursts")
    (says "Requests reach the master in bursts: it is idle {idle_share:%} of the time, and then workers queue, about {stuck} at a time, for {setup_each:s} each.")
    (advice "mix long and short tasks so that workers ask at different times, or send each its next task ahead.")
    (remedy "Spreading the requests out") (gain "max(span - in_turn.time, queued.total / workers)")
    (cause "setup") (symptom "queued") (blames "master") (joins "blocking_call" "slow_stage")
    (finding "slow_stage") (stands-alone "works_singly == 0")))
