; Culprit's own model. The lost time is the run's, less the mean of the members' work. The general analysis finds all of
; these causes by itself, so they only join its findings.

(defglobal
  ; Threads are in step if about every other burst of work ends in an exchange.
  ?*exchanges-per-burst* = 0.45
  ; In a halo exchange both sides give before they take, for more than this share of what is given.
  ?*halo-crossing* = 0.5)

(deffacts bulk-synchronous
  (model (name "bulk_synchronous") (structure "supersteps") (order 50)
    (fits (str-cat
      "covered > " ?*pattern-covers* " && (meetings >= " ?*repeated-steps* " || forks >= " ?*repeated-steps* " ||"
      " (exchanges >= " ?*repeated-steps* " && (ranks || exchanges > " ?*exchanges-per-burst* " * bursts)"
      " && streaming > " ?*streaming-share*
       " && (crossing > " ?*halo-crossing* " || (stagger < " ?*staggered-start*
       " && (answered > " ?*answered-share* " || feedback > 0) && concurrency > " ?*overlapping-work* "))))"))
    (title "bulk-synchronous, with {members:n} {units} that work in steps")
    (cost "steps x (mean work + extra work of the busiest + extra work that moves around + exchange) + serial work")
    (cost-values "{steps:n} x ({mean_load / steps:s} + {(load - mean_load) / steps:s} + {moving / steps:s} + {free.gain / steps:s}) + {alone:s}"))

  (event (model "bulk_synchronous") (name "compute") (steps "compute"))
  (event (model "bulk_synchronous") (name "serial") (steps "serial"))
  (event (model "bulk_synchronous") (name "wait") (role "member") (steps "wait"))
  (event (model "bulk_synchronous") (name "exchange") (role "member") (steps "overhead"))

  (what-if (model "bulk_synchronous") (name "free") (set "calls = 0"))
  (what-if (model "bulk_synchronous") (name "parallel") (set "calls = 0" "serial = 0"))

  (model-metric (model "bulk_synchronous") (name "steps") (is "max(max(meetings, exchanges) + 1, forks)"))
  (model-metric (model "bulk_synchronous") (name "alone") (is "max(free.time - parallel.time, 0)"))
  (model-metric (model "bulk_synchronous") (name "moving") (is "max(min(parallel.time, free.time) - load, 0)"))

  (branch (model "bulk_synchronous") (name "low_efficiency") (lost "span - mean_load"))
  (branch (model "bulk_synchronous") (name "calls") (parent "low_efficiency") (lost "free.gain") (kind "exchange_cost")
    (says "Exchanging and synchronising take {over(free.gain, span):%} of the steps' time, not counting the wait for the last {unit}.")
    (advice "exchange less or less often, or overlap it with work.") (frees-cores 1) (leads 0)
    (cause "exchange") (at-call 1) (joins "communication" "fine_granularity"))
  (branch (model "bulk_synchronous") (name "one_works") (parent "low_efficiency") (lost "alone") (kind "serial_part")
    (says "For {alone:s}, between or around the steps, only one {unit} works.")
    (advice "share that work among the {members:n} {units}.") (gain "alone * (1 - 1 / members)") (leads 0)
    (cause "serial") (symptom "wait") (joins "serial_section" "blocking_call"))
  (branch (model "bulk_synchronous") (name "imbalance") (parent "low_efficiency") (lost "min(parallel.time, free.time) - mean_load"))

  (branch (model "bulk_synchronous") (name "static") (parent "imbalance") (lost "load - mean_load") (kind "static_imbalance")
    (says "Step after step {heaviest:who} has the most work: {load / steps:s}, against a mean of {mean_load / steps:s}.")
    (advice "move {over(load - mean_load, load):%} of its work to the others.") (leads 0)
    (cause "compute") (symptom "wait") (joins "load_imbalance" "serial_section" "blocking_call"))
  (branch (model "bulk_synchronous") (name "moving") (parent "imbalance") (lost "moving") (kind "moving_imbalance")
    (says "The {unit} with the most work changes from step to step, which costs {over(moving, span):%} of the steps' time even if their totals are equal.")
    (advice "balance each step as it comes, or let {units} run ahead by a step.") (leads 0)
    (cause "compute") (symptom "wait") (joins "load_imbalance" "serial_section" "blocking_call")))
