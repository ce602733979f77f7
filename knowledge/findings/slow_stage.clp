; A stage with a thread for every core is the program's parallel work, not a fault. Nor does a stage set the pace if
; nearly all the waiting for it passes on to something that it waits for itself.
(defrule slow-stage
  (declare (salience 30))
  (run (cores ?cores) (span ?span))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "stage") (seats ?seats&:(< ?seats ?cores)) (who ?who) (unit ?unit) (function ?function)
                   (load ?load) (next-load ?next) (blocking-share ?blocking) (fault-share ?faults) (gain ?gain)
                   (lost ?lost) (waited ?waited&:(< ?waited (* ?*waiting-over-own* ?lost))))
  (test (> ?load (* ?*notable-share* ?span)))
  (test (< ?next (* ?load (- 1 ?*core-speed-noise*))))
  (not (and (finding (kind "blocking_call"|"lock_contention")) (test (> ?blocking ?*mostly*))))
  (not (and (finding (kind "page_faults")) (test (> ?faults ?*mostly*))))
  (not (and (finding (candidate ?other) (kind "fine_granularity"|"lock_contention"))
            (candidate (id ?other) (gain ?more&:(> ?more ?gain)))))
  (not (and (finding (candidate ?small) (rule "small-io"))
            (candidate (id ?small) (gain ?part&:(> (* ?*comparable-gain* ?part) ?gain)))))
  ; Work under a contended lock comes first, and a lock that is nearly always held has all the work under it.
  (not (and (finding (candidate ?lock) (kind "lock_contention"))
            (candidate (id ?lock) (gain ?some&:(> (* ?*comparable-gain* ?some) ?gain)) (function ?held) (held-share ?share))
            (test (or (eq ?held ?function) (> ?share ?*always-held*)))))
  =>
  (bind ?times (/ ?load (max ?next 1e-6)))
  (bind ?needed (integer (+ (* ?seats ?times) (- 1 ?*thread-to-spare*))))
  (assert (finding (candidate ?id) (kind "slow_stage") (rule "slow-stage")
    (summary (str-cat "The stage on " ?who " is slower than the rest of its pipeline."))
    (remedy (either (= (slot-of ?c only-spreads) 1) (str-cat "Running it on " (all-of ?cores "cores")) "Making it keep pace with the next slowest"))
    (explanation (str-cat (who-waits ?c) ". The stage is busy for " (seconds ?load) (plural ?seats "" (str-cat " on each " ?unit))
                          ", and the next slowest for " (seconds ?next) "."))
    (lead-in "Its time goes to:")
    (advice (if (<= ?needed ?cores)
              then (str-cat "keeping pace means making this stage " (format nil "%.1f" ?times) " times as fast, or running it on " ?needed " " ?unit "s.")
              else (str-cat "run this stage on " (count ?cores) " " ?unit "s, one for each core, which makes it up to "
                            (format nil "%.1f" (/ ?cores ?seats)) " times as fast. To keep pace it must be " (format nil "%.1f" ?times)
                            " times as fast, so the rest must come from doing less in " ?function "."))))))

; As a server's main thread does, which starts it up and then hands little to anybody.
(defrule mostly-idle-stage-is-not-hidden
  (declare (salience 31))
  (run (span ?span))
  ?worthwhile <- (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "stage") (is-hidden 1.0) (load ?load&:(< ?load (* ?*mostly* ?span))))
  (partner (candidate ?id) (other ?other&~?id))
  (candidate (id ?other) (shape ~"stage"))
  =>
  (dismiss ?worthwhile "That stage is idle for most of the run, and gains nothing by itself."))

; A pool's workers can look like stages that hide each other.
(defrule stages-with-one-work-fill-the-cores
  (declare (salience 31))
  (run (cores ?cores))
  ?worthwhile <- (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "stage") (is-hidden 1.0) (function ?function) (seats ?seats))
  (partner (candidate ?id) (other ?other&~?id))
  (candidate (id ?other) (shape "stage") (function ?function) (seats ?more&:(>= (+ ?seats ?more) ?cores)))
  =>
  (dismiss ?worthwhile "Every core runs that work already, so it is the program's parallel work."))

(defrule stage-is-no-finding
  (declare (salience -3))
  (run (cores ?cores) (wall ?wall))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "stage") (gain ?gain) (seats ?seats) (load ?load) (next-load ?next) (lost ?lost) (waited ?waited))
  =>
  (if (not (is-undecided ?id)) then (return))
  (if (<= ?load (* ?*notable-share* ?wall)) then
    (return (assert (dismissed (candidate ?id) (claims 0) (reason "That stage works for too little of the run to set its pace.")))))
  ; A gain that is much larger than such a difference is of something else, so the waste is left to the account.
  (if (>= ?next (* ?load (- 1 ?*core-speed-noise*))) then
    (return (assert (dismissed (candidate ?id) (claims (either (< ?gain (* ?*mostly* ?wall)) 1 0))
                               (reason "The next stage is nearly as slow, so a slower core would look the same.")))))
  (assert (dismissed (candidate ?id) (claims 0)
    (reason (if (>= ?seats ?cores) then "That stage has a thread for every core, so it is the program's parallel work."
             else (either (>= ?waited (* ?*waiting-over-own* ?lost)) "It mostly waits for something else itself." "It is part of a larger finding."))))))
