; A server's clients show that there is more work for more workers.
(defrule saturated-server
  (declare (salience -1))
  (run (wall ?wall) (one-thread 0.0) (busy-cores ?busy))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "cores") (serves 1.0) (gain ?gain) (who ?who) (function ?function&~"") (seats ?cores)
                   (load ?load) (serving-share ?share) (from ?from) (to ?to) (waiter-count ?clients)
                   (lost ?idle&:(>= ?idle (* ?*least-idle-cores* ?wall))))
  (test (and (>= ?share ?*saturated-server*) (>= ?load (* ?*saturated-server* (- ?to ?from)))))
  (not (and (finding (candidate ?other)) (candidate (id ?other) (gain ?more&:(> (* ?*comparable-gain* ?more) ?gain)))))
  =>
  (bind ?workers (count (+ 1 (max 1 (round (/ ?idle ?wall))))))
  (assert (finding (candidate ?id) (kind "idle_cores") (rule "saturated-server")
    (summary (str-cat (capital ?who) " serves the requests alone and is always busy, while " (format nil "%.1f" (- ?cores ?busy)) " of "
                      (cores ?cores) " are idle."))
    (remedy (str-cat "Serving them on " ?workers " cores"))
    (explanation (str-cat (either (> ?clients 0) (str-cat (who-waits ?c) ".") "Requests are nearly always waiting.")
                          " The server is busy for " (seconds ?load) "."))
    (lead-in "Its time goes to:")
    (advice (str-cat "run " ?workers " workers or threads, if the server has an option for that. Otherwise run " ?function
                     " for several requests at once, or make it cheaper.")))))

; One thread is saturated, and nobody is seen to wait for it. It comes after the other kinds, since each of those says more.
(defrule idle-cores
  (declare (salience -2))
  (run (wall ?wall) (one-thread 0.0))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "cores") (gain ?gain) (who ?who) (how-many ?threads) (function ?function&~"") (seats ?cores)
             (load ?load&:(>= ?load (* ?*saturated* ?wall))) (next-load ?others&:(< ?others (* ?*alone-share* ?load))))
  (not (finding (candidate ?id)))
  (not (and (finding (candidate ?other)) (candidate (id ?other) (gain ?more&:(> (* ?*comparable-gain* ?more) ?gain)))))
  =>
  (assert (finding (candidate ?id) (kind "idle_cores") (rule "idle-cores")
    (summary (str-cat (either (= ?threads 1) (str-cat (capital ?who) " does all the work") (str-cat (capital ?who) " work one after another"))
                      ", while " (either (= ?cores 2) "the other core is" (str-cat "the other " (count (- ?cores 1)) " cores are")) " idle."))
    (remedy (str-cat "At most, using " (all-of ?cores "cores")))
    (explanation (str-cat "That keeps one core busy for " (seconds ?load) ". Nothing shows whether the work can be divided."))
    (lead-in "The time goes to:")
    (advice (str-cat "look for the program's option for threads, workers or jobs, and try " (count ?cores) ". If it has none, run "
                     ?function " on separate parts of the input at once.")))))

; Threads whose waits are unseen, as a static program's are, may take turns so that none of them is saturated.
(defrule one-at-a-time
  (declare (salience -1))
  (run (wall ?wall) (locations ?threads&:(> ?threads 1)))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "turns") (waits-seen 0.0) (function ?function&~"") (seats ?cores) (load ?alone&:(>= ?alone (* ?*saturated* ?wall))))
  =>
  (assert (finding (candidate ?id) (kind "idle_cores") (rule "one-at-a-time")
    (summary (str-cat ?function " runs on one thread at a time, while "
                      (either (= ?cores 2) "the other core is" (str-cat "the other " (count (- ?cores 1)) " cores are")) " idle."))
    (remedy (str-cat "At most, using " (all-of ?cores "cores")))
    (explanation (str-cat "Only one of " (count ?threads) " threads runs for " (seconds ?alone) ". What the others wait for is not seen."))
    (lead-in "The time goes to:")
    (advice (str-cat "if " ?function " runs under a lock, or behind a channel that lets one through, move its work outside that. "
                     "Otherwise start it for several parts of the input at once.")))))

(defglobal
  ; Another finding with this share of the gain says why the threads take turns.
  ?*least-rival-gain* = 0.33)

; The last resort, as for a pool that is given one job at a time, or a script's serial step.
(defrule work-comes-singly
  (declare (salience -3))
  (run (wall ?wall) (ranks 0.0) (requests-at-once 0.0) (callback-cores ?callbacks&:(< ?callbacks ?*alone-share*)))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "turns") (waits-seen 1.0) (function ?function&~"") (seats ?cores) (gain ?gain) (is-hidden 0.0)
             (load ?alone&:(>= ?alone (* ?*saturated* ?wall))))
  (not (and (finding (candidate ?other)) (candidate (id ?other) (gain ?more&:(> ?more (* ?*least-rival-gain* ?gain))))))
  =>
  (assert (finding (candidate ?id) (kind "idle_cores") (rule "work-comes-singly")
    (summary (str-cat "Only one thread works at a time, while "
                      (either (= ?cores 2) "the other core is" (str-cat "the other " (count (- ?cores 1)) " cores are")) " idle."))
    (remedy (str-cat "At most, using " (all-of ?cores "cores")))
    (explanation (str-cat "That is so for " (seconds ?alone) ". Nothing shows whether the work can be divided."))
    (lead-in "The time goes to:")
    (advice (str-cat "start " ?function " for several parts of the input before waiting for any, or look for an option for threads or jobs.")))))

(defrule cores-are-not-idle-for-one-thread
  (declare (salience -3))
  (candidate (id ?id) (shape "cores"|"turns") (waits-seen 0.0))
  (not (finding (candidate ?id)))
  (not (dismissed (candidate ?id)))
  =>
  (assert (dismissed (candidate ?id) (claims 0) (reason "It is not saturated, or other threads have a fair part, or another finding says more."))))
